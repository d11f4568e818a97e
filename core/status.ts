// Views of a run's state.
import { type Json, present } from '../util/json.ts';
import type { Call } from './call-types.ts';
import { isDue, isStopping } from './flow.ts';
import type { Pending, Report } from './pending.ts';
import { preview } from './ref.ts';
import type { RunResult, RunStatus } from './run.ts';
import type { OpenCall, State } from './state.ts';
import { addUsage, type Usage } from './usage.ts';

export function openCalls(state: State): OpenCall[] {
  return state.gate ? [state.gate] : state.calls;
}

/** What the run and its subagents wait for. */
export function pendingOf(state: State): Pending[] {
  if (isStopping(state)) return [];
  return openCalls(state).flatMap((call) => call.waiting ?? call.report?.pending ?? []);
}

/** Whether the call is one of the user's own Temporal workflows or activities, which their workers run. */
export function isExternal({ via }: Pick<Call, 'via'>): boolean {
  return via === 'workflow' || via === 'activity';
}

/** Whether the call does no work now: it has not started, or it only waits. */
function isIdle(call: OpenCall): boolean {
  return (
    !call.running || call.via === 'sleep' || isExternal(call) || Boolean(call.report?.waiting || call.report?.idle)
  );
}

const onlyWaits = (state: State) => state.calls.every(isIdle) && !isDue(state);

/** How the code of this flow, or of a flow below this run, differs from its log. */
export function divergenceOf(state: State): string | undefined {
  if (isStopping(state)) return undefined;
  return state.flow?.diverged ?? state.calls.find(({ report }) => report?.diverged)?.report?.diverged;
}

/** Whether the run and all its subagents can do nothing until someone outside acts. */
export function isWaiting(state: State): boolean {
  if (state.flow?.diverged && !isStopping(state)) return true;
  return (pendingOf(state).length > 0 || divergenceOf(state) !== undefined) && onlyWaits(state);
}

/** Whether the run has nothing pending, and yet does no work, because each call under way only waits. */
export function isResting(state: State): boolean {
  return !isStopping(state) && !isWaiting(state) && state.calls.some((call) => call.running) && onlyWaits(state);
}

export function isWorking(state: State): boolean {
  return state.phase !== 'queued' && !isStopping(state) && !state.ended && !isWaiting(state) && !isResting(state);
}

/** The run's own usage, with that of the subagents that have ended. */
export function spentBy({ usage, undone }: State): Usage {
  return undone ? addUsage(usage, undone) : usage;
}

/** The run's own usage, with that of all its subagents so far. */
export function usageOf(state: State): Usage {
  return state.calls.reduce((sum, call) => addUsage(sum, call.report?.usage), spentBy(state));
}

export function statusOf(state: State): RunStatus {
  const open = state.phase === 'queued' ? 'queued' : isWaiting(state) ? 'waiting' : 'running';
  const flow = present({ progress: state.flow?.progress, diverged: divergenceOf(state) });
  return { state: state.ended ?? open, steps: state.steps, usage: usageOf(state), pending: pendingOf(state), ...flow };
}

/** A subagent's report to its parent. `call` is the parent's call that started it. */
export function reportOf(state: State, call: string): Report {
  const waits = { pending: pendingOf(state), waiting: isWaiting(state), ...(isResting(state) && { idle: true }) };
  return {
    call,
    version: state.version,
    ...waits,
    ...present({ diverged: divergenceOf(state) }),
    usage: usageOf(state),
  };
}

/**
 * Adds to a list of unread messages. Temporal limits the size of a payload, so past 200,000 characters only previews
 * are added, and past 1,000 messages nothing. The log has them all in full.
 */
export function withUnread(unread: Json[], message: Json): Json[] {
  if (unread.length >= 1000) return unread;
  return [...unread, JSON.stringify([unread, message]).length > 200_000 ? preview(message) : message];
}

/** The messages that no reply has followed. */
export function unreadOf({ unanswered = [], unread, held = [] }: State): Json[] {
  return unanswered.length + held.length === 0 ? unread : [...unread, ...held].reduce(withUnread, unanswered);
}

/** The result of a completed run. `late` are the messages that came after its last event. */
export function resultOf(state: State, late: Json[] = []): RunResult {
  const { steps, sources, limits, traits } = state;
  const unread = late.reduce(withUnread, unreadOf(state));
  return {
    output: state.answer?.output ?? null,
    steps,
    usage: spentBy(state),
    ...(sources.length > 0 && { sources }),
    ...(unread.length > 0 && { unread }),
    ...(traits.lastAnswer && steps >= limits.steps && { stopped: 'step_limit' }),
  };
}
