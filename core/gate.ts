// The gate: the approval that a whole run needs when its agent has `approval`. The run waits for a person before it
// starts, and again before its model reads a message that was sent to it.
import type { Json } from '../util/json.ts';
import type { Of, StampedEvent } from './events.ts';
import type { OpenCall, State } from './state.ts';
import { withUnread } from './status.ts';

/** Every approval request lists all the messages that wait, so their number and size are limited. */
export const MAX_HELD = { messages: 20, characters: 200_000 };

/** The messages and provided values that wait at the gate, as the approver is shown them. */
export function sentTo({ held = [], offered = [] }: State): Json[] {
  return [...held, ...offered.map(({ key, value }) => ({ provide: key, value }))];
}

export function canHold(state: State, more: Json): boolean {
  const sent = sentTo(state);
  return sent.length < MAX_HELD.messages && JSON.stringify([sent, more]).length <= MAX_HELD.characters;
}

/**
 * Whether a message, or a `provide` of `key`, has to wait for approval. A key that a tool waits for does not, since the
 * agent's own code asked for it. The same goes for a flow, which has no model to read either.
 */
export function needsGate({ traits, rules }: State, key?: string): boolean {
  if (traits.flow) return false;
  return rules > 1 && traits.gate !== undefined && !(key !== undefined && Object.hasOwn(traits.keys ?? {}, key));
}

/** How an event changes the state at the gate, or undefined if the event is not about the gate. */
export function gateChanges(state: State, event: StampedEvent): Partial<State> | undefined {
  const { gate, held = [], offered = [], unread, traits } = state;
  const nothingWaits = { gate: undefined, held: undefined, offered: undefined };
  switch (event.type) {
    case 'message_received':
      // The open approval request does not show this message, so it is dropped and `decide` makes a new one.
      return event.held ? { held: [...held, event.content], gate: gate && { ...gate, waiting: undefined } } : undefined;
    case 'memory_offered': {
      const { key, value, by } = event;
      return { offered: [...offered, { key, value, by }], gate: gate && { ...gate, waiting: undefined } };
    }
    case 'approval_requested':
      return gate && { gate: { ...gate, waiting: event.approval, asked: true } };
    case 'approval_granted':
      return gate && { ...nothingWaits, unread: held.reduce(withUnread, unread) };
    case 'approval_rejected':
      return gate && (gate.late ? nothingWaits : { gate: { ...gate, waiting: undefined } });
    case 'call_changed':
      if (event.call !== traits.gate) return undefined;
      return {
        gate: { ...gateOf(state), files: gate?.files, ...askedAgain(event) },
        ...(event.rule && { traits: { ...traits, rule: event.rule } }),
      };
    case 'run_upgraded': {
      if (!gate) return { upgraded: true, traits: { ...traits, gate: event.gate } };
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
  return { ...gateOf(state), late: true, reason: 'Something was sent to a run that needs approval.' };
}

function gateOf({ traits, path }: State): OpenCall {
  return { id: traits.gate!, name: path.at(-1)!, input: {}, approval: true, asked: true };
}

/** How a call, or the gate, changes when it has to be approved anew. */
export function askedAgain({ input, parsed, edited, rule }: Of<StampedEvent, 'call_changed'>): Partial<OpenCall> {
  const reason = edited
    ? 'The schema or a guard changes the edited input, so check what will run.'
    : 'The schema now makes something else of this input, so check what will run.';
  const why = rule ? { rule, reason: 'The edited input falls under another approval rule.' } : { reason };
  return { input, parsed, ...why, approval: true, asked: true, granted: false, running: false, waiting: undefined };
}
