// Subagents: each is a child workflow. What it waits for travels up, and decisions travel down.
import { executeChild, getExternalWorkflowHandle, isCancellation } from '@temporalio/workflow';
import { failureOf } from './activities.ts';
import { childId, finish } from './calls.ts';
import { type RunArgs, type RunResult, WORKFLOW_TYPE } from './contract.ts';
import { summaryOf } from './display.ts';
import type { Fact } from './events.ts';
import type { Journal } from './journal.ts';
import type { Signal } from './signals.ts';
import type { OpenCall, State } from './state.ts';
import { isWaiting, pendingOf, reportOf } from './status.ts';

export async function runSubagent(call: OpenCall, journal: Journal, { user, session }: RunArgs): Promise<Fact[]> {
  const { state, store } = journal.position;
  const caps = { ...call.budget, depth: state.limits.depth - 1, wait: state.limits.wait };
  const parent = { run: state.run, call: call.id, caps };
  try {
    const { output, usage, sources } = await executeChild<(args: RunArgs) => Promise<RunResult>>(WORKFLOW_TYPE, {
      workflowId: childId(state, call),
      args: [{ agent: call.agent ?? call.name, input: call.input, user, session, store, parent }],
      parentClosePolicy: 'REQUEST_CANCEL',
      staticSummary: summaryOf(state, call),
    });
    return [{ ...finish(call, 'ok', output), usage, sources }];
  } catch (error) {
    const { code, message } = failureOf(error);
    const why = isCancellation(error) ? 'was cancelled' : `failed with ${code}: ${message}`;
    return [finish(call, 'error', `The subagent ${why}`)];
  }
}

/** A workflow that is gone no longer needs to be told. It never rejects, so nobody has to wait for it. */
export async function tell(run: string, name: string, payload?: unknown): Promise<void> {
  try {
    await getExternalWorkflowHandle(run).signal(name, payload);
  } catch {}
}

/** Returns a function that tells the parent when what the run waits for has changed, and what a failed run spent. */
export function reporter({ parent }: RunArgs, from: State): (state: State) => Promise<void> {
  const gist = (state: State) => JSON.stringify([pendingOf(state), isWaiting(state), state.stop && state.ended]);
  let last = parent && gist(from);
  let told = Promise.resolve();
  return (state) => {
    if (!parent || gist(state) === last) return told;
    last = gist(state);
    return (told = tell(parent.run, 'report', reportOf(state, parent.call)));
  };
}

export function passDown(state: State, { name, payload }: Signal): void {
  for (const call of state.calls.filter(({ via, running }) => via === 'agent' && running)) {
    // A decision goes to every subagent, because the report that says whose it is may still be on its way.
    const isDecision = payload && 'id' in payload && !state.calls.some(({ id }) => id === payload.id);
    const isAwaited = name === 'provide' && call.report?.pending.some(({ keys }) => keys?.includes(payload.key));
    if (isDecision || isAwaited) void tell(childId(state, call), name, payload);
  }
}
