// What Temporal lists. A namespace may hold other projects, with other keys, so their payloads must not be decoded.
import type { Payload } from '@temporalio/common';
import { WORKFLOW_TYPE } from '../../workflows/contract.ts';
import type { Engine } from '../engine.ts';

const NOT_FOUND = 5;

/** For the `catch` of a call to Temporal's service. */
export function ignoreNotFound(error: { code?: number }): undefined {
  if (error.code !== NOT_FOUND) throw error;
}

/** Like all of Temporal's lists, this lags a little. */
export async function idsWhere({ temporal }: Engine, query: string): Promise<string[]> {
  const ids = [];
  for await (const { workflowId } of temporal.workflow.list({ query })) ids.push(workflowId);
  return ids;
}

export function runningIds(engine: Engine): Promise<string[]> {
  return idsWhere(engine, `TaskQueue = ${JSON.stringify(engine.taskQueue)} AND ExecutionStatus = "Running"`);
}

/** Runs in the whole namespace that ended with no chance to write their last event, or only those since a time. */
export function terminatedIds(engine: Engine, since?: number): Promise<string[]> {
  const recent = since === undefined ? '' : ` AND CloseTime > "${new Date(since).toISOString()}"`;
  return idsWhere(
    engine,
    `WorkflowType = "${WORKFLOW_TYPE}" AND ExecutionStatus IN ("Terminated", "TimedOut")${recent}`,
  );
}

export type RawSchedule = { id: string; taskQueue: string; workflowId: string; args: Payload[] };

/** Gives nothing unless the schedule starts an agent. */
export async function rawSchedule({ temporal, namespace }: Engine, id: string): Promise<RawSchedule | undefined> {
  const described = await temporal.workflowService
    .describeSchedule({ namespace, scheduleId: id })
    .catch(ignoreNotFound);
  const start = described?.schedule?.action?.startWorkflow;
  if (start?.workflowType?.name !== WORKFLOW_TYPE) return undefined;
  return {
    id,
    taskQueue: start.taskQueue?.name ?? '',
    workflowId: start.workflowId ?? '',
    args: start.input?.payloads ?? [],
  };
}

/** The schedules of agents in the whole namespace. */
export async function rawSchedules(engine: Engine): Promise<RawSchedule[]> {
  const { temporal, namespace } = engine;
  const found = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await temporal.workflowService.listSchedules({ namespace, nextPageToken });
    for (const { scheduleId, info } of page.schedules) {
      if (scheduleId && info?.workflowType?.name === WORKFLOW_TYPE) found.push(await rawSchedule(engine, scheduleId));
    }
    ({ nextPageToken } = page);
  } while (nextPageToken.length > 0);
  return found.filter((schedule) => schedule !== undefined);
}
