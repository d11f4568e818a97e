// An agent's own `approval`. The run waits for a person before it starts, and again before its model reads a message.
import type { Of, TimedFact } from './events.ts';
import type { Json } from './json.ts';
import type { OpenCall, State } from './state.ts';
import { withUnread } from './status.ts';

/** Each request repeats the messages that wait, so there is a limit to them. */
export const MAX_HELD = { messages: 20, characters: 200_000 };

export function canHold({ held = [] }: State, message: Json): boolean {
  return held.length < MAX_HELD.messages && JSON.stringify([held, message]).length <= MAX_HELD.characters;
}

/** Gives nothing for an event that is not about the gate. */
export function gateChanges(state: State, event: TimedFact): Partial<State> | undefined {
  const { gate, held = [], unread, traits } = state;
  switch (event.type) {
    case 'message_received':
      // The open request does not show this message, so a new one takes its place.
      return event.held ? { held: [...held, event.content], gate: gate && { ...gate, waiting: undefined } } : undefined;
    case 'approval_requested':
      return gate && { gate: { ...gate, waiting: event.approval, asked: true } };
    case 'approval_granted':
      return gate && { gate: undefined, held: undefined, unread: held.reduce(withUnread, unread) };
    case 'approval_rejected':
      return gate && (gate.late ? { gate: undefined, held: undefined } : { gate: { ...gate, waiting: undefined } });
    case 'call_changed':
      return event.call === traits.gate ? { gate: { ...gateOf(state), ...askedAgain(event) } } : undefined;
    case 'run_upgraded': {
      if (!gate) return { upgraded: true };
      const unseen = unread.length > 0 && {
        held: unread,
        unread: [],
        gate: { ...gate, waiting: undefined, asked: true },
      };
      return { upgraded: true, traits: { ...traits, gate: gate.id }, ...unseen };
    }
    default:
      return undefined;
  }
}

export function gateForMessages(state: State): State['gate'] {
  return { ...gateOf(state), late: true, reason: 'A message was sent to a run that needs approval.' };
}

function gateOf({ traits, path }: State): OpenCall {
  return { id: traits.gate!, name: path.at(-1)!, input: {}, approval: true, asked: true };
}

/** How a call, or the gate, changes when it has to be approved anew. */
export function askedAgain({ input, parsed, edited }: Of<TimedFact, 'call_changed'>): Partial<OpenCall> {
  const reason = edited
    ? 'The schema changes the edited input, so check what will run.'
    : 'The schema now makes something else of this input, so check what will run.';
  return { input, parsed, reason, approval: true, asked: true, granted: false, running: false, waiting: undefined };
}
