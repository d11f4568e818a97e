// The activities for a run's caller that has only Temporal: a user's workflow, or a plain Temporal client.
import { ApplicationFailure, getClient } from '@temporalio/activity';
import { PerdureError } from '../agents/errors.ts';
import { OPEN, type RunResult, type RunStatus } from '../core/run.ts';
import { statusOf } from '../core/status.ts';
import { sealIfClosed } from '../engine/runs/seal.ts';
import { whyTooLarge } from '../engine/temporal/size.ts';
import { describeWorkflow, isNotFound } from '../engine/temporal/workflow.ts';
import { ANSWER_TOO_LARGE } from '../workflows/contract.ts';
import { type WorkerContext, writerFor } from './context.ts';

export async function wholeResult(worker: WorkerContext, result: RunResult): Promise<RunResult> {
  const { runs, blobs } = worker.store;
  const { run: id } = writerFor(worker);
  const run = await runs.get(id);
  if (!run) throw new PerdureError('unavailable', `This worker's store lacks run ${id}.`);
  await blobs.resolve(run.scope, result, 'all');
  const tooLarge = await whyTooLarge(getClient(), id, result);
  if (!tooLarge) return result;
  const advice = `Perdure's client can read it, and so can: perdure show ${id}`;
  throw ApplicationFailure.nonRetryable(`The run completed, but its answer ${tooLarge}. ${advice}`, ANSWER_TOO_LARGE);
}

export async function runStatus({ store }: WorkerContext, id: string): Promise<RunStatus> {
  // The query would be out of date for a run that was terminated.
  await sealIfClosed(store, getClient(), id);
  const run = await store.runs.get(id);
  if (run && !OPEN.includes(run.status)) return statusOf(store.runs.stateOf(run));
  try {
    return await getClient().workflow.getHandle(id).query<RunStatus>('status');
  } catch (error) {
    throw isNotFound(error) ? new PerdureError('not_found', `There is no run ${id}.`) : error;
  }
}

/** Fails until the workflow has closed. Temporal's retries add nothing to the caller's history. */
export async function runClosed(_: WorkerContext, id: string): Promise<void> {
  const described = await describeWorkflow(getClient(), id);
  if (described && !described.closeTime)
    throw ApplicationFailure.create({ message: `Run ${id} is still open.`, category: 'BENIGN' });
}
