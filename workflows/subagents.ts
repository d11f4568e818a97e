// A subagent is a child workflow. It reports its waits up to its parent, and the parent passes decisions down.
import { CancellationScope, executeChild, getExternalWorkflowHandle, isCancellation } from '@temporalio/workflow';
import { finish, subagentResult } from '../core/calls.ts';
import type { NewEvent, Of, Pending } from '../core/events.ts';
import type { RunArgs, RunResult } from '../core/run.ts';
import type { Signal } from '../core/signals.ts';
import type { OpenCall, State } from '../core/state.ts';
import { isResting, isWaiting, pendingOf, reportOf } from '../core/status.ts';
import { failureOf, followsCurrentRules, localActivities } from './activities.ts';
import { WORKFLOW_TYPE } from './contract.ts';
import { summaryOf } from './display.ts';
import { checkResult } from './guards.ts';
import type { Journal } from './journal.ts';

export async function runSubagent(call: OpenCall, journal: Journal, { user, session }: RunArgs): Promise<NewEvent[]> {
  const { state, store } = journal.position;
  const caps = { ...call.budget, depth: state.limits.depth - 1, wait: state.limits.wait };
  const parent = { run: state.run, call: call.id, caps, ...(call.checked && !call.granted && { checked: true }) };
  let result: Of<NewEvent, 'tool_finished'>;
  try {
    const { output, usage, sources } = await executeChild<(args: RunArgs) => Promise<RunResult>>(WORKFLOW_TYPE, {
      workflowId: call.child,
      args: [{ agent: call.agent ?? call.name, input: call.input, user, session, store, parent }],
      parentClosePolicy: 'REQUEST_CANCEL',
      staticSummary: summaryOf(state, call),
    });
    result = { ...finish(call, 'ok', output), usage, sources };
  } catch (error) {
    const { code, message } = failureOf(error);
    const why = isCancellation(error) ? 'was cancelled' : `failed with ${code}: ${message}`;
    result = finish(call, 'error', `The subagent ${why}`);
  }
  if (!followsCurrentRules()) return [result];

  // A subagent that was terminated could not report what it did or spent, so that is read from the store.
  const settle = () => localActivities(`settle ${call.name}`).settleSubagent(journal.batch(), call.child!);
  const end = await CancellationScope.nonCancellable(settle);
  if (!state.traits.guards?.result) return [subagentResult(call, result, end)];
  const checked = await checkResult(result, journal);
  return checked.map((event) => (event.type === 'tool_finished' ? subagentResult(call, event, end) : event));
}

/** Signals another run. It never rejects: a run that has ended no longer needs the signal. */
export async function signalRun(run: string, name: string, payload?: unknown): Promise<void> {
  try {
    await getExternalWorkflowHandle(run).signal(name, payload);
  } catch {}
}

/**
 * Makes a function to call with each new state. It reports to the parent when the run's waits change, and when it
 * fails.
 */
export function reporter({ parent }: RunArgs, from: State): (state: State) => Promise<void> {
  const gist = (state: State) =>
    JSON.stringify([pendingOf(state).map(keyOf), isWaiting(state), isResting(state), state.stop && state.ended]);
  let last = parent && gist(from);
  let known = pendingOf(from);
  let told = Promise.resolve();
  return (state) => {
    if (!parent || gist(state) === last) return told;
    last = gist(state);
    const report = reportOf(state, parent.call);
    const before = known;
    known = report.pending;
    if (state.rules === 1) return (told = signalRun(parent.run, 'report', report));
    // Each report holds only the changes since the last, and Temporal may reorder signals, so they go one at a time.
    return (told = told.then(() => signalRun(parent.run, 'report', { ...report, ...changed(before, report.pending) })));
  };
}

const keyOf = ({ id, kind, deadline, keys }: Pending) => [id, kind, deadline, keys].join();

function changed(before: Pending[], now: Pending[]): { pending: Pending[]; ended: string[] } {
  const without = (these: Pending[], those: Pending[]) => {
    const keys = new Set(those.map(keyOf));
    return these.filter((one) => !keys.has(keyOf(one)));
  };
  return { pending: without(now, before), ended: without(before, now).map(({ id }) => id) };
}

export function passDown(state: State, { name, payload }: Signal): void {
  for (const call of state.calls.filter(({ via, running }) => via === 'agent' && running)) {
    // A decision goes to every subagent, because the report that says which one waits for it may not have arrived yet.
    const isDecision = payload && 'id' in payload && !state.calls.some(({ id }) => id === payload.id);
    const isAwaited = name === 'provide' && call.report?.pending.some(({ keys }) => keys?.includes(payload.key));
    if (isDecision || isAwaited) void signalRun(call.child!, name, payload);
  }
}
