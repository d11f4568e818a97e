// The results of early calls: read-only calls that ran inside the model's activity. They come back with the reply, and
// enter the log only once `decide` has started their calls, as if an activity had just run them.
import type { NewEvent } from './events.ts';
import type { State } from './state.ts';
import { addUsage, NO_USAGE, totalTokens, type Usage } from './usage.ts';

/**
 * The events that end each call, by the call's id. A call that was handed over has only an `output_discarded` with what
 * it had spent by then, in case the run stops before it starts.
 */
export type EarlyResults = Record<string, NewEvent[]>;

/** What the model calls behind these events have used. */
export function usageIn(events: NewEvent[]): Usage {
  return events.reduce((sum, event) => addUsage(sum, 'usage' in event ? event.usage : undefined), NO_USAGE);
}

/** Removes the result of a call that has started from `results`, and returns it. */
export function takeStarted(results: EarlyResults, { calls }: State): NewEvent[] {
  for (const { id, running } of calls) {
    if (!running || !results[id]) continue;
    const events = take(results, id);
    if (events[0]?.type !== 'output_discarded') return events;
  }
  return [];
}

/** Once the run is stopping, empties `results`. Returns an event for what those calls spent, if they spent anything. */
export function discardIfStopping(results: EarlyResults, { stop, steps }: State): NewEvent[] {
  if (!stop) return [];
  const usage = usageIn(Object.keys(results).flatMap((id) => take(results, id)));
  return totalTokens(usage) > 0 ? [{ type: 'output_discarded', step: steps, usage }] : [];
}

function take(results: EarlyResults, id: string): NewEvent[] {
  const events = results[id]!;
  delete results[id];
  return events;
}
