// A subagent is a child workflow. It reports its waits up to its parent, and the parent passes decisions down.
import {
  CancellationScope,
  executeChild,
  getExternalWorkflowHandle,
  isCancellation,
  startChild,
} from '@temporalio/workflow';
import { finish, subagentResult } from '../core/calls.ts';
import type { NewEvent } from '../core/events.ts';
import { CANCELLED, type Failure } from '../core/failure.ts';
import type { Pending } from '../core/pending.ts';
import { preview } from '../core/ref.ts';
import type { RunArgs, RunResult, SubagentEnd } from '../core/run.ts';
import { awaitsBelow, type Signal } from '../core/signals.ts';
import type { OpenCall, State } from '../core/state.ts';
import { divergenceOf, isResting, isWaiting, pendingOf, reportOf } from '../core/status.ts';
import type { Json } from '../util/json.ts';
import { failureOf, followsCurrentRules, localActivities, longActivities } from './activities.ts';
import { type Finished, WORKFLOW_TYPE } from './contract.ts';
import { announceEnd, Detached } from './detached.ts';
import { summaryOf } from './display.ts';
import { checkResult } from './guards.ts';
import type { Journal } from './journal.ts';
import { signalRun } from './signal-run.ts';

export async function runSubagent(call: OpenCall, journal: Journal, args: RunArgs): Promise<NewEvent[]> {
  let result: Finished;
  try {
    const options = { ...childOptions(call, journal, args), parentClosePolicy: 'REQUEST_CANCEL' } as const;
    result = resultOfChild(call, await executeChild<(args: RunArgs) => Promise<RunResult>>(WORKFLOW_TYPE, options));
  } catch (error) {
    result = resultOfChild(call, isCancellation(error) ? CANCELLED : failureOf(error));
  }
  if (!followsCurrentRules()) return [result];

  // A subagent that was terminated could not report what it did or spent, so that is read from the store.
  const settle = () => localActivities(`settle ${call.name}`).settleSubagent(journal.batch(), call.child!);
  return endOfCall(call, result, await CancellationScope.nonCancellable(settle), journal);
}

/** A `map` may never have a moment without a subagent, so a flow's are left running when it continues as new. */
export async function runDetachedSubagent(
  call: OpenCall,
  journal: Journal,
  args: RunArgs,
  detached: Detached,
): Promise<NewEvent[]> {
  const child = call.child!;
  const { cancelRequested } = CancellationScope.current();
  return CancellationScope.nonCancellable(async () => {
    if (!detached.started.has(child)) {
      const options = { ...childOptions(call, journal, args), parentClosePolicy: 'ABANDON' } as const;
      const handle = await startChild(WORKFLOW_TYPE, options).catch(ifAlreadyStarted);
      const wake = () => detached.wake(child);
      handle?.result().then(wake, wake);
    }
    cancelRequested
      .catch(() => CancellationScope.nonCancellable(() => getExternalWorkflowHandle(child).cancel()))
      .catch(() => {});
    await detached.wait(child);

    const activities = longActivities(`result of ${call.name}`, journal.state.limits.time);
    const { result, failure, end } = await journal.send((batch) => activities.collectSubagent(batch, child), false);
    detached.forget(child);
    return endOfCall(call, resultOfChild(call, result ?? failure!), end, journal);
  });
}

/** After a reset in Temporal, the subagent may still be running. */
function ifAlreadyStarted(error: Error): undefined {
  if (error.name !== 'WorkflowExecutionAlreadyStartedError') throw error;
}

function childOptions(call: OpenCall, journal: Journal, { user, session }: RunArgs) {
  const { state, store } = journal.position;
  const parent: RunArgs['parent'] = {
    run: state.run,
    call: call.id,
    caps: { ...call.budget, depth: state.limits.depth - 1, wait: state.limits.wait },
    ...(call.checked && !call.granted && { checked: true }),
    ...(state.flow ? { flow: 'is' } : state.traits.belowFlow && { flow: 'below' }),
  };
  const args: [RunArgs] = [{ agent: call.agent ?? call.name, input: call.input, user, session, store, parent }];
  return { workflowId: call.child, args, staticSummary: summaryOf(state, call) };
}

function resultOfChild(call: OpenCall, end: RunResult | Failure): Finished {
  if ('output' in end) return { ...finish(call, 'ok', end.output), usage: end.usage, sources: end.sources };
  const why = end.code === 'cancelled' ? 'was cancelled' : `failed with ${end.code}: ${end.message}`;
  return finish(call, 'error', `The subagent ${why}`);
}

/** The events that end a subagent's call: its result, after any guards, with what it did and spent. */
async function endOfCall(call: OpenCall, result: Finished, end: SubagentEnd | undefined, journal: Journal) {
  if (!journal.state.traits.guards?.result) return [subagentResult(call, result, end)];
  const checked = await checkResult(result, journal);
  return checked.map((event) => (event.type === 'tool_finished' ? subagentResult(call, event, end) : event));
}

/**
 * Makes a function to call with each new state. It reports to the parent when the run's waits change, and when it
 * fails. A flow is told of any end.
 */
export function reporter({ parent }: RunArgs, from: State): (state: State) => Promise<void> {
  const toFlow = parent?.flow === 'is';
  const gist = (state: State) =>
    JSON.stringify([
      pendingOf(state).map(keyOf),
      isWaiting(state),
      isResting(state),
      divergenceOf(state),
      (toFlow || state.stop) && state.ended,
    ]);
  let last = parent && gist(from);
  let known = toFlow ? brief(pendingOf(from)) : pendingOf(from);
  let told = Promise.resolve();
  return (state) => {
    if (!parent || gist(state) === last) return told;
    last = gist(state);
    if (toFlow && state.ended) return (told = announceEnd(parent.run));
    const report = reportOf(state, parent.call);
    if (toFlow) report.pending = brief(report.pending);
    const before = known;
    known = report.pending;
    if (state.rules === 1) return (told = signalRun(parent.run, 'report', report));
    // Each report holds only the changes since the last, and Temporal may reorder signals, so they go one at a time.
    return (told = told.then(() => signalRun(parent.run, 'report', { ...report, ...changed(before, report.pending) })));
  };
}

/**
 * A flow keeps the reports of hundreds of subagents in its state, so it gets only the start of their waits. Perdure's
 * clients read the whole from the store.
 */
function brief(pending: Pending[]): Pending[] {
  const short = (value: Json) => (JSON.stringify(value).length > 500 ? preview(value, 500) : value);
  return pending.slice(0, 100).map(({ files: _files, messages: _messages, schema: _schema, ...one }) => {
    return { ...one, input: short(one.input), ...(one.parsed !== undefined && { parsed: short(one.parsed) }) };
  });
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
    // A flow has too many for that, and its `status` query shows only the waits that have been reported.
    const mayWait = (id: string) => !state.flow || call.report?.pending.some((one) => one.id === id);
    const isDecision =
      payload && 'id' in payload && mayWait(payload.id) && !state.calls.some(({ id }) => id === payload.id);
    const isAwaited = name === 'provide' && awaitsBelow(call, payload.key);
    if (isDecision || isAwaited) void signalRun(call.child!, name, payload);
  }
}
