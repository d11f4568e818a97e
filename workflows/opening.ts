// A run opens when the runs before it in its session have ended.
import { condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { fail, local } from './activities.ts';
import type { Opening, RunArgs } from './contract.ts';
import { tell } from './family.ts';
import { isTooDeep, MAX_DEPTH } from './json.ts';

/** Resolves once the run is open, or still queued if `giveUp` comes true first. */
export async function open(args: RunArgs, giveUp: () => boolean): Promise<Opening> {
  if (isTooDeep(args, MAX_DEPTH + 1)) {
    throw fail({ code: 'invalid_input', message: `The input is nested more than ${MAX_DEPTH} deep.` });
  }
  let woken = false;
  setHandler(defineSignal('wake'), () => void (woken = true), { description: 'Sent by the run before this one.' });

  // The timer is for a run ahead that was terminated, and so wakes nobody.
  for (let pause = 1000; ; pause = Math.min(pause * 2, 60_000)) {
    woken = false;
    const opening = await local('open').open(args, workflowInfo().firstExecutionRunId);
    if (opening.state !== 'queued') return opening;
    await condition(() => woken || giveUp(), pause, { summary: 'wait for the session' });
    if (giveUp()) return opening;
  }
}

export async function wake(run: string | undefined): Promise<void> {
  if (run) await tell(run, 'wake');
}
