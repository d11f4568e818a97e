import type { Client as TemporalClient } from '@temporalio/client';
import type { Catalog } from '../../activities/catalog.ts';
import { checkName, MAX_RUN_ID } from '../../activities/runs/start.ts';
import { describeWorkflow } from '../../activities/runs/workflow.ts';
import { PerdureError } from '../../agents/errors.ts';
import type { RunRow } from '../../store/database.ts';
import { WORKFLOW_TYPE } from '../../workflows/contract.ts';
import type { Site } from '../site.ts';

/** What a client with direct access works with. */
export interface Engine extends Omit<Site, 'close'> {
  temporal: TemporalClient;
  catalog: Catalog;
  /** A worker shares the connection, and can be handed a new run's first task at once. */
  eager: boolean;
}

/** How long a run that a plain Temporal client has just started is given to reach the store. */
const ARRIVAL_MS = 5000;

export async function findRun({ store, temporal }: Engine, id: string): Promise<RunRow> {
  checkName('A run id', id, MAX_RUN_ID);
  const stored = await store.runs.get(id);
  if (stored) return stored;

  const described = await describeWorkflow(temporal, id);
  const isComing = described?.type === WORKFLOW_TYPE && !(await store.runs.wasDeleted(id));
  const isRunning = isComing && described.status.name === 'RUNNING';
  if (isRunning) await store.changes.wait({ root: id, seq: 0 }, ARRIVAL_MS);
  const arrived = await store.runs.get(id);
  if (arrived) return arrived;
  if (!isRunning) throw new PerdureError('not_found', `There is no run ${id}.`);
  const causes = `no worker polls the task queue "${described.taskQueue}", or its workers have another store`;
  throw new PerdureError('unavailable', `Temporal has run ${id} and this store does not: ${causes}.`);
}
