// The `checkTime` activity. The timer of `limits.time` has fired, and this finds out how much of that time was work.
import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal, getClient } from '@temporalio/activity';
import { isWorking } from '../core/status.ts';
import { contextOf, describeWorkflow, firstValueIn } from '../engine/temporal/workflow.ts';
import type { Store } from '../store/index.ts';
import type { ActivityResult, Batch } from '../workflows/contract.ts';
import { HEARTBEAT_MS, type Heartbeat } from './attempt.ts';
import { append, type WorkerContext } from './context.ts';

/** How far the heartbeats can be behind the work. */
const LAG_MS = HEARTBEAT_MS + 1500;

export async function checkTime(worker: WorkerContext, batch: Batch): Promise<ActivityResult> {
  const { store } = worker;
  const { stored, run } = await append(worker, batch);
  const limit = store.runs.stateOf(run).limits.time;
  for (const until = Date.now() + LAG_MS; ; await sleep(100, undefined, { signal: cancellationSignal() })) {
    const { worked, working } = await workedBy(store, run.id);
    const nextBeatMayTell = working && worked < limit && worked + LAG_MS > limit && Date.now() < until;
    if (!nextBeatMayTell) return { ...stored, facts: [{ type: 'time_checked', worked }] };
  }
}

/** The highest working time in the run's log, in its activities' heartbeats, and in its subagents. */
async function workedBy(store: Store, id: string): Promise<{ worked: number; working: boolean }> {
  const temporal = getClient();
  const [run, described] = await Promise.all([store.runs.get(id), describeWorkflow(temporal, id)]);
  if (!run) return { worked: 0, working: false };
  const state = store.runs.stateOf(run);
  const beats = (described?.raw.pendingActivities ?? []).map(async ({ activityId, heartbeatDetails }) => {
    const activity = { type: 'activity', activityId: activityId ?? undefined, isLocal: false } as const;
    const context = { ...contextOf(temporal, id), ...activity };
    return (await firstValueIn<Heartbeat>(temporal, context, heartbeatDetails))?.worked ?? 0;
  });
  const subagents = state.calls.map(async ({ child, workedBefore = 0 }) => {
    return child ? workedBefore + (await workedBy(store, child)).worked : 0;
  });
  return {
    worked: Math.max(state.worked, ...(await Promise.all([...beats, ...subagents]))),
    working: isWorking(state),
  };
}
