import { CANCELLED } from '../../core/failure.ts';
import type { Engine } from '../../engine/engine.ts';
import { endAbandoned, isPrivateQueue } from '../../engine/runs/abandoned.ts';
import { sealIfClosed } from '../../engine/runs/seal.ts';
import { localPid, recentPollers, whoAnswers } from '../../engine/temporal/pollers.ts';
import { describeWorkflow, isNotFound } from '../../engine/temporal/workflow.ts';
import { findRun } from './find.ts';

export async function cancel(engine: Engine, id: string): Promise<void> {
  const { store, temporal } = engine;
  await findRun(engine, id);
  await temporal.workflow
    .getHandle(id)
    .cancel()
    .catch((error: unknown) => (isNotFound(error) ? sealIfClosed(store, temporal, id, true) : Promise.reject(error)));
  await store.runs.noteCancel(id);
  if (await isAbandoned(engine, id)) await endAbandoned(store, temporal, id, CANCELLED);
}

/** Whether the run belongs to a script that was killed. No worker will ever carry out its cancel. */
async function isAbandoned({ temporal, taskQueue: own, ownWorker }: Engine, id: string): Promise<boolean> {
  const described = await describeWorkflow(temporal, id);
  if (described?.status.name !== 'RUNNING') return false;
  const { taskQueue } = described;
  if (!isPrivateQueue(taskQueue) || (ownWorker && taskQueue === own)) return false;
  if ((await recentPollers(temporal, taskQueue)).some((poller) => localPid(poller) !== undefined)) return false;
  return (await whoAnswers(temporal, taskQueue)) === undefined;
}
