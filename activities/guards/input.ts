// The guards on a run's input and its attached text. They run before anything else of the agent's sees the input.
import { PerdureError } from '../../agents/errors.ts';
import type { Attachment } from '../../core/content.ts';
import { isText } from '../../core/conversation/attached.ts';
import { isUnchecked, type Sent } from '../../core/unchecked.ts';
import { type Filter, filterJson, filterOf } from '../../engine/guard-text.ts';
import { readUnchecked, settleUnchecked } from '../../store/unchecked.ts';
import type { Json } from '../../util/json.ts';
import type { RunContext } from '../context.ts';
import type { Checker, Outcome, VerdictEvent } from './checker.ts';

/**
 * Runs `check` on a value that a client sent, and erases the original if it came by an unchecked reference. What the
 * guards made of it is kept in its place, since Temporal may run the activity again.
 */
export async function checkOnce<Value extends Json, Kept = Value>(
  { worker: { store }, run }: RunContext,
  checker: Checker,
  sent: Json,
  check: (value: Kept) => Promise<Outcome<Value>>,
): Promise<Outcome<Value>> {
  if (!isUnchecked(sent)) return check((await store.blobs.load(run.scope, sent)) as Kept);
  const { value, outcome } = await readUnchecked<Kept, Outcome<Value> & { verdicts: VerdictEvent[] }>(
    store.sql,
    run,
    sent,
  );
  if (outcome) {
    checker.verdicts.push(...outcome.verdicts);
    return outcome;
  }
  if (value === undefined) throw new PerdureError('store_behind', `The store lacks the blob ${sent.$blob}.`);
  const checked = await check(value);
  const { verdicts, allPassed } = checker;
  if (verdicts.length > 0) await settleUnchecked(store.sql, run, sent, { ...checked, verdicts }, allPassed);
  return checked;
}

/** `about` is the id of the call that the input is for, if any. */
export function checkSent(checker: Checker, sent: Sent, about?: string): Promise<Outcome<Sent>> {
  return checker.check(
    'input',
    sent,
    async ({ input, files, screen }, guard, ask) => {
      const filter = filterOf(guard, 'input', ask);
      const checked: Sent = { input: await filterJson(filter, input), ...(files && { files: [] }) };
      if (screen) checked.screen = await filter(screen);
      for (const file of files ?? []) checked.files!.push(await filterFile(filter, file));
      return checked;
    },
    about,
  );
}

async function filterFile(filter: Filter, file: Attachment): Promise<Attachment> {
  const named = file.name ? { ...file, name: await filter(file.name) } : file;
  if (!isText(file)) return named;
  const text = await filter(Buffer.from(file.data as string, 'base64').toString());
  return { ...named, data: Buffer.from(text).toString('base64') };
}
