// An eval has no people, so the case decides its runs' approvals and answers their questions.
import { isDeepStrictEqual } from 'node:util';
import { PerdureError } from '../../agents/errors.ts';
import { wireName } from '../../agents/tool.ts';
import { Run } from '../../client/run.ts';
import type { Pending } from '../../core/pending.ts';
import type { Store } from '../../store/index.ts';
import { isObject } from '../../util/json.ts';
import type { Job } from './job.ts';

function valueFor<Value>(values: Record<string, Value> = {}, name: string): Value | undefined {
  return Object.entries(values).find(([key]) => key === name || wireName(key) === name)?.[1];
}

/** Whether approval is asked because an earlier call may already have taken effect. */
async function isAboutDoubt({ runs }: Store, { run, id, call = id }: Pending): Promise<boolean> {
  const row = await runs.get(run);
  return row !== undefined && runs.stateOf(row).calls.some((open) => open.id === call && open.doubt);
}

/** Safe to repeat. Throws if the case has no answer, since the run would wait for ever. */
export async function answer({ backend, case: tried, standIns }: Job, pending: Pending): Promise<void> {
  const run = new Run(backend, pending.run);
  const { id, kind, tool, keys = [] } = pending;
  const { approve, answers, recorded } = tried;
  const input = await run.load(pending.input);
  const ofTool = recorded?.calls.filter(({ name }) => name === tool) ?? [];
  const same = ofTool.find((call) => isDeepStrictEqual(call.input, input));
  const lacking = (name: string) =>
    new PerdureError('invalid_input', `The run waits for "${name}". Give it in the case's answers.`);

  if (kind === 'approval') {
    const given = typeof approve === 'boolean' ? approve : valueFor(approve, tool);
    const byDefault = standIns.get(tool) !== 'real' && same?.outcome !== 'rejected';
    // The model is told who rejected a call, so the decision has a name only if the rule `notRequester` needs a name.
    const by = pending.notRequester ? 'An approver' : undefined;
    // Only a tool that really ran can be in doubt, and only a person can check whether running it again is safe.
    const isApproved = (given ?? byDefault) && !(await isAboutDoubt(backend.engine.store, pending));
    await (isApproved ? run.approve(id, { by }) : run.reject(id, { by }));
  } else if (kind === 'response') {
    // A flow asks again, with a reason, if an answer does not fit. The case has no other answer to give.
    if (pending.reason) throw new PerdureError('invalid_input', pending.reason);
    // A model rarely words a question in the same way twice, so any recorded answer to the tool will do.
    const earlier = same ?? ofTool.find(({ outcome }) => outcome === 'ok');
    // All of a flow's questions have the name `ask`, so an answer may also be given under its question.
    const question = isObject(input) && typeof input.question === 'string' ? input.question : tool;
    const given = valueFor(answers, question) ?? valueFor(answers, tool);
    if (given !== undefined) await run.respond(id, given);
    else if (earlier?.outcome === 'ok') await run.respond(id, earlier.output);
    else if (earlier) await run.reject(id, { kind });
    else throw lacking(tool === 'ask' ? question : tool);
  } else {
    for (const key of keys) {
      // A flow's `waitFor` is a call with the key as its name.
      const given = valueFor(answers, key) ?? (tool === key && same?.outcome === 'ok' ? same.output : undefined);
      if (given === undefined) throw lacking(key);
      await run.provide(key, given);
    }
  }
}
