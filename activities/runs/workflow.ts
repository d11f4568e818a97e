// What Temporal says of a run's workflow.
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { decodeArrayFromPayloads } from '@temporalio/common/internal/internal-non-workflow';
import type { Failure } from '../../workflows/events.ts';

export function isNotFound(error: unknown): boolean {
  return error instanceof Error && error.name === 'WorkflowNotFoundError';
}

/** For a `catch`. */
export function unlessGone(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}

export function describeWorkflow(temporal: Client, id: string): Promise<WorkflowExecutionDescription | undefined> {
  return temporal.workflow.getHandle(id).describe().catch(unlessGone);
}

/** Whether a worker has taken a workflow task, and not answered it yet. */
export async function isInTask(temporal: Client, id: string): Promise<boolean> {
  return Boolean((await describeWorkflow(temporal, id))?.raw.pendingWorkflowTask?.startedTime);
}

/** Decodes the first of a signal's arguments, or of a heartbeat's details. */
export async function firstValueIn<T>(temporal: Client, holder?: { payloads?: Payload[] | null } | null) {
  return (await decodeArrayFromPayloads(temporal.options.loadedDataConverter, holder?.payloads))[0] as T | undefined;
}

/** Why a workflow failed, from the error that Temporal's client throws for it. */
export function failureIn(error: unknown): Failure {
  if (!(error instanceof Error) || error.name !== 'WorkflowFailedError') throw error;
  const cause = (error.cause ?? error) as Error & { type?: Failure['code'] };
  if (cause.name === 'CancelledFailure') return { code: 'cancelled', message: 'The run was cancelled.' };
  if (cause.name === 'ApplicationFailure') return { code: cause.type ?? 'internal_error', message: cause.message };
  return { code: 'terminated', message: `The run was terminated: ${cause.message}` };
}
