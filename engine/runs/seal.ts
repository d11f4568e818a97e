// Sealing: ending the log of a run whose workflow was terminated. Termination runs no workflow code, so this is done by
// whoever finds a run open in the store and closed in Temporal.
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { ignoring } from '../../agents/errors.ts';
import { finish, notStarted, subagentResult } from '../../core/calls.ts';
import { ending } from '../../core/decide.ts';
import { type NewEvent, stamp } from '../../core/events.ts';
import { evolve } from '../../core/evolve.ts';
import type { Failure } from '../../core/failure.ts';
import { OPEN } from '../../core/run.ts';
import type { OpenCall } from '../../core/state.ts';
import { isExternal } from '../../core/status.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { stopToolCalls } from '../temporal/tool-calls.ts';
import { describeWorkflow, failureIn, ignoreMissingWorkflow } from '../temporal/workflow.ts';
import { outcomeOf } from './outcome.ts';
import { subagentEnd } from './subagents.ts';

/**
 * Seals the run if its workflow has closed, and returns whether it has ended. A workflow that Temporal does not know
 * counts as closed only with `trustAbsence`, since a client may be connected to the wrong server.
 */
export async function sealIfClosed(store: Store, temporal: Client, id: string, trustAbsence = false): Promise<boolean> {
  const isOpen = (run?: RunRow): run is RunRow => run !== undefined && OPEN.includes(run.status);
  if (!isOpen(await store.runs.get(id))) return true;
  const described = await describeWorkflow(temporal, id);
  if (described ? isOpenIn(described) : !trustAbsence) return false;

  // It may have ended by itself since the first look.
  const run = await store.runs.get(id);
  if (!isOpen(run)) return true;
  // Temporal leaves a flow's subagents running. They are cancelled first, since the sealed state no longer lists them.
  for (const { child, flow } of store.runs.stateOf(run).calls) {
    if (child && flow) await temporal.workflow.getHandle(child).cancel().catch(ignoreMissingWorkflow);
  }
  await stopToolCalls(temporal, store.runs.stateOf(run));
  await seal(store, run, described?.runId ?? run.writer, await causeOfEnd(temporal, described));
  await wakeNext(store, temporal, run);
  return !isOpen(await store.runs.get(id));
}

export function isOpenIn(described: WorkflowExecutionDescription | undefined): boolean {
  return ['RUNNING', 'CONTINUED_AS_NEW', 'PAUSED'].includes(described?.status.name ?? '');
}

/** A failure is ignored, since the next run also checks on a timer. */
export async function wakeNext(store: Store, temporal: Client, run: RunRow): Promise<void> {
  const next = await store.sessions.next(run);
  if (next) await Promise.allSettled([temporal.workflow.getHandle(next).signal('wake')]);
}

async function causeOfEnd(temporal: Client, described?: WorkflowExecutionDescription): Promise<Failure> {
  if (!described) return { code: 'terminated', message: 'Temporal no longer has the run.' };
  const handle = temporal.workflow.getHandle(described.workflowId, described.runId);
  return handle
    .result()
    .then(() => ({ code: 'store_behind', message: 'The run completed, but the store lacks its end.' }), failureIn);
}

export async function seal(store: Store, run: RunRow, execution: string, failure: Failure): Promise<void> {
  const close = async (call: OpenCall): Promise<NewEvent[]> => {
    if (!call.running || call.via === 'handoff' || call.via === 'sleep') return [notStarted(call)];
    if (!call.via || isExternal(call)) return outcomeOf(store, run, call);
    const result = finish(call, 'unknown', 'The run ended before this call did.');
    return [call.child ? subagentResult(call, result, await subagentEnd(store, call.child)) : result];
  };
  const at = Date.now();
  const state = store.runs.stateOf(run);
  const results = (await Promise.all(state.calls.map(close))).flat().map((event) => stamp(event, at, state.rules));
  const events = [...results, stamp(ending(results.reduce(evolve, state), failure), at, state.rules)];
  const batch = { store: store.id, after: run.head, events };
  // Another process may have sealed it first.
  await store.log.seal({ run: run.id, execution }, batch).catch(ignoring('conflict'));
}
