// Waiting for a run, for as long as a request may stay open.
import type { StreamItem } from '../client/backend.ts';
import type { RunSummary } from '../client/summaries.ts';
import { pendingIn } from '../core/events.ts';
import { OPEN, type RunResult, type RunState } from '../core/run.ts';
import type { Context } from './route.ts';
import type { View } from './tenant.ts';

/** Returns a check to call on each stream item. The check returns the run's summary once the run waits for input. */
export function waitWatch(backend: View, run: RunSummary) {
  return async (item: StreamItem): Promise<RunSummary | undefined> => {
    if (!('seq' in item)) return undefined;
    const mayWait = run.pending.length > 0 || run.diverged || pendingIn(item) || item.type === 'flow_diverged';
    if (item.seq > run.seq && mayWait) run = await backend.describe(run.id);
    return run.state === 'waiting' && run.seq === item.seq ? run : undefined;
  };
}

/** The run's result. Answers 202 instead if `seconds` pass first, or if the run reaches the state `orUntil`. */
export async function outcome(
  { backend, signal }: Context,
  id: string,
  seconds: number,
  orUntil?: 'waiting',
): Promise<Response | (RunResult & { id: string })> {
  const goesOn = (state: RunState) => OPEN.includes(state) && state !== orUntil;
  let run = await backend.open(id);
  if (seconds > 0 && goesOn(run.state)) {
    const timeUp = AbortSignal.timeout(seconds * 1000);
    const waits = orUntil && waitWatch(backend, run);
    const reading = { after: run.seq, deltas: false, signal: AbortSignal.any([signal, timeUp]) };
    for await (const event of backend.events(id, reading)) if (timeUp.aborted || (await waits?.(event))) break;
    run = await backend.describe(id);
  }
  if (OPEN.includes(run.state) || signal.aborted) {
    const { state, pending, progress, diverged } = run;
    return Response.json({ id, state, pending, progress, diverged }, { status: 202 });
  }
  return { id, ...(await backend.result(id, signal)) };
}
