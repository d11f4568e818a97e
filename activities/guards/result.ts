// The guards on a call's result. The call has run by now, so whatever they do, its outcome stands.
import type { Outcome as CallOutcome } from '../../core/call-types.ts';
import { withheldResult } from '../../core/unchecked.ts';
import { IN_DOUBT } from '../../engine/runs/outcome.ts';
import { INLINE } from '../../store/blobs.ts';
import { type Json, toJson } from '../../util/json.ts';
import type { ActivityResult, Batch, Finished } from '../../workflows/contract.ts';
import { untilStopped } from '../attempt.ts';
import { afterAppend, type WorkerContext } from '../context.ts';
import { Checker, type Outcome } from './checker.ts';
import { guardsOf } from './list.ts';

type Call = { id: string; name: string };

/** Never rejects. If the run stops before the guards have answered, the result counts as blocked. */
export function checkOutput(checker: Checker, { id, name }: Call, given: Json): Promise<Outcome<Json>> {
  const checking = checker.check(
    'result',
    given,
    async (output, guard, ask) => {
      const verdict = await ask(output, (run) => guard.result!({ name, output: structuredClone(output) }, run));
      return verdict === undefined ? output : toJson(verdict);
    },
    id,
  );
  return checking.catch(() => ({ blocked: 'The run stopped before it was checked.' }));
}

/** What the model is told of a blocked result. */
export function inPlaceOf(outcome: CallOutcome, blocked: string): string {
  return `${withheldResult(blocked)}${outcome === 'unknown' ? ` ${IN_DOUBT}` : ''}`;
}

/** The `checkResult` activity, for a subagent's result. */
export function checkResult(worker: WorkerContext, batch: Batch, result: Finished): Promise<ActivityResult> {
  return afterAppend(worker, batch, async (context) => {
    const guards = await guardsOf(context);
    const output = await worker.store.blobs.load(context.run.scope, result.output);
    return untilStopped(context, async (stopped) => {
      const checker = new Checker(context, guards, stopped);
      const checked = await checkOutput(checker, { id: result.call, name: result.name }, output);
      const changes =
        checked.blocked === undefined
          ? { output: context.stash.keep(checked.value, INLINE.public) }
          : { output: inPlaceOf(result.outcome, checked.blocked), withheld: true, sources: undefined };
      return [...checker.verdicts, { ...result, ...changes }];
    });
  });
}
