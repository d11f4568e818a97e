// The rules for a flow: a run whose next calls come from a function, and not from a model. The function runs in an
// activity, which is wanted whenever the log has a result that the function has not seen.
import type { NewEvent, StampedEvent } from './events.ts';
import type { Failure } from './failure.ts';
import type { Limits } from './limits.ts';
import type { FlowState, OpenCall, State } from './state.ts';

/** How long `catch` and `finally` may go on once a flow has been cancelled, or has reached a limit. */
const CLEAN_UP_MS = 5 * 60_000;

/** The most characters of keys that may have been provided before their `waitFor`. They are part of the state. */
export const MAX_PROVIDED = 200_000;

/** How an event changes what is particular to a flow. `state` has the event's other changes, and `before` has none. */
export function flowChanges(state: State, event: StampedEvent, before: State): Partial<State> {
  const flow = state.flow ?? { results: 1, seen: 0, provided: {} };
  const change = (more: Partial<FlowState>) => ({ flow: { ...flow, ...more } });
  switch (event.type) {
    case 'run_started':
      return { phase: 'flow', ...change({ provided: event.retry?.provided ?? {} }) };
    case 'flow_advanced': {
      // The function went on just as the flow was told to stop. What it asked for then must not start.
      if (isStopping(state)) return {};
      const { seen, calls, progress, end } = event;
      const answer = end && 'output' in end ? end : undefined;
      const cleanedUp = flow.cleanedUp ?? (flow.stop && calls.length > 0 ? true : undefined);
      return {
        calls: [...state.calls, ...calls],
        answer,
        ...change({ seen, progress, end, cleanedUp, diverged: undefined }),
      };
    }
    case 'flow_diverged':
      return change({ diverged: event.message });
    case 'flow_stopping':
      return change({ stop: { code: event.code, message: event.message } });
    case 'flow_interrupted': {
      const cleaningUp = { results: flow.results + 1, cleanUpBy: event.at + CLEAN_UP_MS, diverged: undefined };
      return { limits: limitsForCleanUp(state), ...change(cleaningUp) };
    }
    case 'memory_set':
      return event.queued ? change({ provided: counted(flow.provided, event.key, 1) }) : {};
    case 'tool_finished': {
      const call = before.calls.find(({ id }) => id === event.call);
      const took = call?.via === 'provide' && event.outcome === 'ok';
      return change({ results: flow.results + 1, ...(took && { provided: counted(flow.provided, call.name, -1) }) });
    }
    default:
      return {};
  }
}

/** The limit that stopped the flow must not stop its clean-up too. */
function limitsForCleanUp({ limits: { steps, depth, fanOut, wait }, worked }: State): Limits {
  return { steps, depth, fanOut, wait, time: worked + CLEAN_UP_MS };
}

export function providedCount({ flow }: State, key: string): number {
  return flow && Object.hasOwn(flow.provided, key) ? flow.provided[key]! : 0;
}

export function canProvide(state: State, key: string): boolean {
  return (
    !state.flow || providedCount(state, key) > 0 || JSON.stringify([state.flow?.provided, key]).length <= MAX_PROVIDED
  );
}

function counted(provided: Record<string, number>, key: string, more: number): Record<string, number> {
  const { [key]: _, ...others } = provided;
  const count = (Object.hasOwn(provided, key) ? provided[key]! : 0) + more;
  return count > 0 ? { ...others, [key]: count } : others;
}

/** Whether the run's calls are being stopped. For a flow, that comes before its clean-up, and again after it. */
export function isStopping({ stop, flow }: State): boolean {
  return stop !== undefined || (flow?.stop !== undefined && flow.cleanUpBy === undefined);
}

/** The event that stops a run. A flow whose function is still going first gets the chance to clean up. */
export function stopping({ flow }: State, { code, message }: Failure): NewEvent {
  if (flow && !flow.stop && !flow.end) return { type: 'flow_stopping', code, message };
  return { type: 'run_stopping', code, message, ...flow?.stop };
}

/** Whether the flow's function has to run. */
export function isDue({ flow }: State): boolean {
  return flow !== undefined && !flow.end && (flow.seen < flow.results || flow.diverged !== undefined);
}

/**
 * Whether the function may run in a local activity. Such an activity appends nothing, so it cannot tell the store that
 * the run has started, or is no longer stopping. It has no heartbeat either, which a slow guard needs.
 */
export function mayAdvanceQuickly({ flow, traits }: State): boolean {
  return flow!.seen > 0 && !flow!.stop && !flow!.diverged && !traits.guards;
}

/**
 * Whether the call is dropped because the flow's function has ended. A step or a tool still runs to its end, but nobody
 * would read the result of a wait or a subagent.
 */
export function isAbandoned({ flow }: State, call: OpenCall): boolean {
  const needsPerson = (call.approval || call.doubt) && !call.granted;
  return flow?.end !== undefined && Boolean(needsPerson || (call.via && call.via !== 'activity'));
}
