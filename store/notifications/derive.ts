// Which notifications a run's events give rise to.
import type { NotificationData, NotificationType } from '../../agents/notifications.ts';
import { isEnding } from '../../core/events.ts';
import { ENDINGS } from '../../core/evolve.ts';
import type { Pending } from '../../core/pending.ts';
import type { State } from '../../core/state.ts';
import { type Change, endOf, requestKey, waitsIn } from '../requests.ts';

/** `cause` is the index of the event that gave rise to it. `about` tells apart the requests that one event closes. */
export type Derived = { type: NotificationType; cause: number; about?: string; data: object };

/** `last` is the run's state after all the events. A subagent's waits are left out: they are in its own events. */
export function notificationsOf(changes: Change[], last: State): Derived[] {
  const all = changes.flatMap((change, cause) => {
    const found = [...requestsIn(change, changes[cause + 1]?.before ?? last), ...outcomesIn(change)];
    return found.map((one) => ({ ...one, cause }));
  });
  if (changes[0]?.event.type !== 'run_rewound') return all;

  // A reset closes a request, and the run may at once make it again. For the person who was asked, nothing has changed.
  const remade = all.flatMap((closed) => {
    const opened = closed.cause === 0 && all.find(({ about, cause }) => cause > 0 && about === closed.about);
    return opened && closed.type.endsWith('_closed') ? [closed, opened] : [];
  });
  return all.filter((one) => !remade.includes(one));
}

type Found = Omit<Derived, 'cause'>;

function requestsIn({ event, before }: Change, after: State): Found[] {
  const byKey = (state: State) => new Map([...waitsIn(state)].map((wait) => [requestKey(wait), wait]));
  const [was, now] = [byKey(before), byKey(after)];
  const about = (wait: Pending, stage: 'requested' | 'closed', more?: object): Found =>
    wait.kind === 'approval'
      ? { type: `approval_${stage}`, about: requestKey(wait), data: { approval: wait, ...more } }
      : { type: `response_${stage}`, about: requestKey(wait), data: { request: wait, ...more } };
  return [
    ...[...was].flatMap(([key, wait]) => (now.has(key) ? [] : about(wait, 'closed', endOf(wait, event)))),
    ...[...now].flatMap(([key, wait]) => (was.has(key) ? [] : about(wait, 'requested'))),
  ];
}

function outcomesIn({ event, before }: Change): Found[] {
  if (isEnding(event)) {
    const end =
      event.type === 'run_completed'
        ? { state: 'completed' as const, output: event.output }
        : { state: ENDINGS[event.type], failure: { code: event.code, message: event.message } };
    const data: NotificationData['run_ended'] = { ...end, steps: event.steps, usage: event.usage };
    return [{ type: 'run_ended', data }];
  }
  if (event.type === 'flow_diverged')
    return before.flow?.diverged ? [] : [{ type: 'flow_diverged', data: { message: event.message } }];
  if (event.type !== 'tool_finished' || event.outcome !== 'unknown') return [];
  const call = before.calls.find(({ id }) => id === event.call);
  // A subagent reports its own calls, and a read-only call has no effect to check.
  if (!call || call.via === 'agent' || call.readOnly) return [];
  const data = { call: call.id, tool: call.name, input: call.input, message: event.output };
  return [{ type: 'outcome_unknown', data: data satisfies NotificationData['outcome_unknown'] }];
}
