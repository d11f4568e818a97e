// The clock behind `limits.time`. It counts only time spent working. A timer cannot tell work from an outage, so
// activities report how long they worked, and the timer only triggers a check of those still running.
import type { StampedEvent } from './events.ts';
import { UNLIMITED_TIME } from './limits.ts';
import type { State } from './state.ts';
import { isWorking } from './status.ts';

/** The least time between two checks. */
const RECHECK_MS = 1000;

/** The clock's fields after `event`. `before` and `after` are the state without and with that event. */
export function timed(before: State, after: State, event: StampedEvent): Pick<State, 'worked' | 'at' | 'checkAt'> {
  const { at } = event;
  if (after.rules === 1) return { at, worked: before.worked + (isWorking(before) ? at - before.at : 0) };

  const worked = Math.max(before.worked, event.worked ?? 0);
  if (!isWorking(after) || after.limits.time >= UNLIMITED_TIME) return { at, worked, checkAt: undefined };
  const left = after.limits.time - worked;
  // The next agent may have a lower limit.
  if (event.type === 'handed_off') return { at, worked, checkAt: Math.min(before.checkAt ?? Infinity, at + left) };
  // The timer is not moved while the run works, so one Temporal timer serves any number of steps.
  const checkAt = event.type === 'time_checked' ? at + Math.max(left, RECHECK_MS) : (before.checkAt ?? at + left);
  return { at, worked, checkAt };
}

/** When the timer of `limits.time` is due. */
export function checkTimeAt(state: State): number {
  if (state.rules > 1) return state.checkAt ?? Infinity;
  return isWorking(state) ? state.at + state.limits.time - state.worked : Infinity;
}

/** Under format 1 there were no reports, and all time counted in which the run was not waiting for a person. */
export function isOutOfTime(state: State, now: number): boolean {
  return state.rules > 1 ? state.worked >= state.limits.time : now >= checkTimeAt(state);
}
