import { PerdureError } from '../agents/errors.ts';
import { safeMessage } from '../engine/secrets.ts';
import { orAbort } from '../util/abort.ts';
import type { ActivityResult, Batch } from '../workflows/contract.ts';
import { untilStopped } from './attempt.ts';
import { afterAppend, heldBy, type WorkerContext } from './context.ts';

/** Hands the step that has just ended to the `onStep` of the agent that took it. */
export function observe(worker: WorkerContext, batch: Batch): Promise<ActivityResult> {
  return afterAppend(worker, batch, async (context) => {
    const { formerHolders } = await context.conversation();
    const { info, agent } = formerHolders ? await heldBy(context, formerHolders) : context;
    const step = structuredClone((await context.conversation()).step!);
    const order = step.calls.map(({ id }) => id);
    step.results.sort((a, b) => order.indexOf(a.id) - order.indexOf(b.id));
    // The hook may have effects, so an eval calls it only if it is named as real.
    const isCalled = context.run.eval === null || worker.catalog.standIns?.(context.run)?.get('onStep') === 'real';
    const notify = async () => isCalled && agent.onStep?.(step, info);
    await untilStopped(context, (signal) => orAbort(notify(), signal)).catch((error: unknown) => {
      throw new PerdureError('hook_error', `onStep threw: ${safeMessage(error, agent)}`);
    });
    return [{ type: 'step_observed', step: step.step }];
  });
}
