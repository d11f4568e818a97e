// The first thing that a run does when it opens: its guards check its input, and the result replaces that in its arguments.
import { PerdureError } from '../../agents/errors.ts';
import type { RunArgs } from '../../core/run.ts';
import { isUnchecked, type Packed, type Sent, unpack, withSent } from '../../core/unchecked.ts';
import { takesObject } from '../../engine/toolset.ts';
import { attachAll } from '../../integrations/documents/attachments.ts';
import { Inline } from '../../store/blobs.ts';
import { isObject } from '../../util/json.ts';
import type { RunContext } from '../context.ts';
import { loadFiles } from '../open/files.ts';
import type { Checker, Outcome } from './checker.ts';
import { checkOnce, checkSent } from './input.ts';

/** The arguments with the input and files as the guards left them. Throws `blocked`. */
export async function checkArgs(context: RunContext, checker: Checker, args: RunArgs): Promise<RunArgs> {
  const { worker, run, stash } = context;
  const { input } = args;
  const isChecked = input === undefined || args.parent?.checked || !checker.has('input');
  if (isChecked && !isUnchecked(input)) {
    if (input !== undefined && worker.store.runs.titleOf(run) === '') await worker.store.runs.setTitle(run, args);
    return args;
  }
  // A quota's refusal is thrown, so that the input is kept and the run can be retried.
  const unlessRefused = (outcome: Outcome<Sent>) => (checker.quotaError ? Promise.reject(checker.quotaError) : outcome);
  const checked = isUnchecked(input)
    ? await checkOnce<Sent, Packed>(context, checker, input, (packed) =>
        checkSent(checker, unpack(packed)).then(unlessRefused),
      )
    : await checkPlain(context, checker, args).then(unlessRefused);
  if (checked.blocked !== undefined) {
    await worker.store.runs.setTitle(run, { input: '[blocked]' });
    throw new PerdureError('blocked', checked.blocked);
  }
  await worker.store.runs.setTitle(run, checked.value);
  // The rest of opening takes a value that looks like a reference for one, so such a value has to become a blob.
  const kept = stash.keep(checked.value.input, Infinity, 'The input');
  await worker.store.blobs.save(run.scope, stash);
  return withSent(args, { ...checked.value, input: kept });
}

/** For a subagent's or a schedule's input, or one from a plain Temporal client, which come in the arguments. */
async function checkPlain(context: RunContext, checker: Checker, args: RunArgs): Promise<Outcome<Sent>> {
  const { worker, run, agent } = context;
  const given = await loadFiles(context, args.files);
  const files = given.length > 0 && { files: await attachAll(given, new Inline()) };
  const input = await worker.store.blobs.load(run.scope, args.input ?? null);
  const screen = args.chat?.context;
  if (!args.parent || takesObject(agent) || !isObject(input))
    return checkSent(checker, { input, ...files, ...(screen && { screen }) });
  const checked = await checkSent(checker, { input: input.task ?? null });
  return checked.blocked === undefined ? { value: { input: { task: checked.value.input } } } : checked;
}
