// A run opens when the runs before it in its session have ended.
import { CancellationScope, condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import type { RunArgs } from '../core/run.ts';
import { isTooDeep, MAX_DEPTH } from '../util/json.ts';
import { fail, followsCurrentRules, localActivities } from './activities.ts';
import type { Opening } from './contract.ts';
import { signalRun } from './signal-run.ts';

/**
 * Waits until the run may start. Resolves with it still queued if it is cancelled, or if `mustYield` says to continue
 * as new.
 */
export async function open(args: RunArgs, cancelled: () => boolean, mustYield: () => boolean): Promise<Opening> {
  const giveUp = () => cancelled() || mustYield();
  if (isTooDeep(args, MAX_DEPTH + 1)) {
    throw fail({ code: 'invalid_input', message: `The input is nested more than ${MAX_DEPTH} deep.` });
  }
  // Sets the format's marker before the activity runs, since an older worker could not handle its result.
  followsCurrentRules();
  let woken = false;
  setHandler(defineSignal('wake'), () => void (woken = true), { description: 'Sent by the run before this one.' });

  for (let pause = 1000; ; pause = Math.min(pause * 2, 60_000)) {
    woken = false;
    const opening = await tryToOpen(args, cancelled);
    if (opening.state === 'open') void wake(opening.next);
    if (opening.state !== 'queued') return opening;
    // The run ahead normally wakes this one. If it is terminated it cannot, so this one also checks on a timer: often
    // if it is next in line, and rarely otherwise.
    const { place = 1 } = opening;
    const timeout = place > 1 ? Math.min(place * 30_000, 3_600_000) : pause;
    await condition(() => woken || giveUp(), timeout, { summary: 'wait for the session' });
    if (giveUp()) return opening;
  }
}

/** Calls the `open` activity, and stops retrying it on a cancel. The run's log is then ended by the next reader. */
function tryToOpen(args: RunArgs, cancelled: () => boolean): Promise<Opening> {
  return CancellationScope.cancellable(async () => {
    const scope = CancellationScope.current();
    condition(cancelled).then(
      () => scope.cancel(),
      () => 'opened',
    );
    return localActivities('open')
      .open(args, workflowInfo().firstExecutionRunId, isScheduled())
      .finally(() => scope.cancel());
  });
}

export function isScheduled(): boolean {
  return workflowInfo().typedSearchAttributes.get({ name: 'TemporalScheduledById', type: 'KEYWORD' }) !== undefined;
}

export async function wake(run: string | undefined): Promise<void> {
  if (run) await signalRun(run, 'wake');
}
