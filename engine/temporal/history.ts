// Reads a workflow's history.
import { defaultPayloadConverter, type Payload, type SerializationContext } from '@temporalio/common';
import { decode } from '@temporalio/common/internal/internal-non-workflow';
import type { History } from '@temporalio/common/proto-utils';
import type { RunArgs } from '../../core/run.ts';
import type { Engine } from '../engine.ts';
import { ignoreNotFound } from './listings.ts';
import { contextOf } from './workflow.ts';

type Event = NonNullable<History['events']>[number];

/** With its payloads decoded, or undefined if Temporal no longer has it. The default execution is the latest. */
export async function historyOf(
  { temporal, dataConverter }: Pick<Engine, 'temporal' | 'dataConverter'>,
  id: string,
  execution?: string,
): Promise<History | undefined> {
  const history = await temporal.workflow.getHandle(id, execution).fetchHistory().catch(ignoreNotFound);
  const codecs = dataConverter?.payloadCodecs;
  if (!history?.events || !codecs) return history;
  for (const event of history.events) {
    const context = contextIn(event, history.events, contextOf(temporal, id));
    for (const payload of payloadsIn(event)) {
      const [{ metadata, data } = payload] = await decode(codecs, [payload], context);
      Object.assign(payload, { metadata, data });
    }
  }
  return history;
}

export function startOf(history: History): Event['workflowExecutionStartedEventAttributes'] {
  return history.events?.[0]?.workflowExecutionStartedEventAttributes;
}

export function argsIn(history: History): RunArgs | undefined {
  const [payload] = startOf(history)?.input?.payloads ?? [];
  return payload && defaultPayloadConverter.fromPayload(payload);
}

/** The payloads that a codec has encoded. They can be anywhere in an event, so they are recognised by their shape. */
function* payloadsIn(node: object): Generator<Payload, void, void> {
  if ('metadata' in node && 'data' in node) return yield node as Payload;
  for (const [key, inner] of Object.entries(node) as [string, unknown][]) {
    if (!(inner instanceof Object) || ArrayBuffer.isView(inner) || key === 'header' || key === 'searchAttributes')
      continue;
    // Of a marker's details, only a local activity's result has been through the codecs.
    yield* payloadsIn('markerName' in node && key === 'details' ? [(inner as { result?: object }).result] : inner);
  }
}

/** What the SDK told the codecs when it encoded this event's payloads. A codec may derive its key from that. */
function contextIn(event: Event, events: Event[], own: ReturnType<typeof contextOf>): SerializationContext {
  const activity = (activityId: string | null | undefined, isLocal: boolean): SerializationContext => ({
    ...own,
    type: 'activity',
    activityId: activityId ?? undefined,
    isLocal,
  });
  const marked = event.markerRecordedEventAttributes?.details?.data?.payloads?.[0];
  if (marked) return activity(defaultPayloadConverter.fromPayload<{ activity_id?: string }>(marked).activity_id, true);

  const later =
    event.activityTaskStartedEventAttributes ??
    event.activityTaskCompletedEventAttributes ??
    event.activityTaskFailedEventAttributes ??
    event.activityTaskTimedOutEventAttributes ??
    event.activityTaskCanceledEventAttributes;
  const scheduled = (later ? events[Number(later.scheduledEventId) - 1] : event)?.activityTaskScheduledEventAttributes;
  if (scheduled) return activity(scheduled.activityId, false);

  const other =
    event.signalExternalWorkflowExecutionInitiatedEventAttributes ??
    event.childWorkflowExecutionCompletedEventAttributes ??
    event.childWorkflowExecutionFailedEventAttributes ??
    event.childWorkflowExecutionCanceledEventAttributes;
  const workflowId = (other?.workflowExecution ?? event.startChildWorkflowExecutionInitiatedEventAttributes)
    ?.workflowId;
  return workflowId ? { ...own, workflowId } : own;
}
