// What Temporal says of a run's workflow.
import type { Client, WorkflowExecutionDescription, WorkflowHandle } from '@temporalio/client';
import type { Payload, SerializationContext } from '@temporalio/common';
import { decodeArrayFromPayloads } from '@temporalio/common/internal/internal-non-workflow';
import { CANCELLED, type Failure } from '../../core/failure.ts';
import { readSignal } from '../../core/signals.ts';

export function isNotFound(error: unknown): boolean {
  return error instanceof Error && error.name === 'WorkflowNotFoundError';
}

/** For a `catch` that expects only that the workflow does not exist. */
export function ignoreMissingWorkflow(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}

export function describeWorkflow(temporal: Client, id: string): Promise<WorkflowExecutionDescription | undefined> {
  return temporal.workflow.getHandle(id).describe().catch(ignoreMissingWorkflow);
}

/** It gives up soon if Temporal is down, since its caller holds a transaction of the store. */
export async function hasLaterExecution(temporal: Client, id: string, execution: string): Promise<boolean> {
  const latest = await temporal.withDeadline(Date.now() + 2000, () => describeWorkflow(temporal, id));
  return latest?.runId !== execution;
}

/** Whether a worker has taken a workflow task, and not answered it yet. */
export async function isInTask(temporal: Client, id: string): Promise<boolean> {
  return Boolean((await describeWorkflow(temporal, id))?.raw.pendingWorkflowTask?.startedTime);
}

/** What the SDK tells a codec about the payloads of a workflow. */
export function contextOf(temporal: Client, workflowId: string) {
  return { type: 'workflow', namespace: temporal.options.namespace, workflowId } as const;
}

/** Decodes the first of some payloads, such as a workflow's or a signal's arguments. */
export async function firstValueIn<T>(
  temporal: Client,
  context: SerializationContext,
  holder?: { payloads?: Payload[] | null } | null,
) {
  return (await decodeArrayFromPayloads(temporal.options.loadedDataConverter, holder?.payloads, context))[0] as
    | T
    | undefined;
}

type History = Awaited<ReturnType<WorkflowHandle['fetchHistory']>>;

/** The valid signals in a history, each with the time at which Temporal took it. Subagents' reports are left out. */
export async function* signalsIn(temporal: Client, id: string, history: History | undefined) {
  const context = contextOf(temporal, id);
  for (const { eventId, eventTime, workflowExecutionSignaledEventAttributes: sent } of history?.events ?? []) {
    if (!sent?.signalName || sent.signalName === 'report') continue;
    const signal = readSignal(
      sent.signalName,
      await firstValueIn(temporal, context, sent.input).catch(() => undefined),
    );
    const at = Number(eventTime?.seconds) * 1000 + Math.floor((eventTime?.nanos ?? 0) / 1e6);
    if (signal) yield { signal, at, eventId: Number(eventId) };
  }
}

/** Why a workflow failed, from the error that Temporal's client throws for it. */
export function failureIn(error: unknown): Failure {
  if (!(error instanceof Error) || error.name !== 'WorkflowFailedError') throw error;
  const cause = (error.cause ?? error) as Error & { type?: Failure['code'] };
  if (cause.name === 'CancelledFailure') return CANCELLED;
  if (cause.name === 'ApplicationFailure') return { code: cause.type ?? 'internal_error', message: cause.message };
  return { code: 'terminated', message: `The run was terminated: ${cause.message}` };
}
