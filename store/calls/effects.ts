// Works out from a run's events which of its tool calls changed something outside Perdure.
import type { Call } from '../../core/call-types.ts';
import { callsIn, type StampedEvent } from '../../core/events.ts';

/** An effect is not `sure` if its call is still running, or has an unknown outcome. `child` is a subagent's run. */
export type Effect = { call: Call; sure: boolean; child?: string };

/** The calls among one run's events that had an effect, or may have had one, in the order of their start. */
export function effectsIn(events: StampedEvent[]): Effect[] {
  const calls = new Map<string, Call>();
  const effects = new Map<string, Effect>();
  for (const event of events) {
    for (const call of callsIn(event)) if (!call.readOnly) calls.set(call.id, call);
    // The application may also change something when it answers a call.
    const asked = event.type === 'response_requested' && calls.get(event.request.id);
    if (asked) effects.set(asked.id, { call: asked, sure: false });
    const call = 'call' in event && calls.get(event.call);
    if (!call) continue;
    if (event.type === 'approval_granted' || event.type === 'call_changed') {
      calls.set(call.id, { ...call, input: event.input ?? call.input });
      effects.delete(call.id);
    }
    if (event.type === 'call_doubted') effects.delete(call.id);
    if (event.type === 'tool_started') effects.set(call.id, { call, sure: false, child: event.child });
    const effect = effects.get(call.id);
    if (event.type !== 'tool_finished' || !effect || effect.child || event.outcome === 'unknown') continue;
    // Event format 1 has no `acts`. By default only idempotent tools ran in parallel, so `parallel` stands in for it.
    if (event.outcome === 'ok' && (event.acts ?? (!call.parallel || call.via === 'caller'))) effect.sure = true;
    else effects.delete(call.id);
  }
  return [...effects.values()];
}
