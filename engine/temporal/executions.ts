// Finds and deletes what Temporal holds of runs and schedules.
import type { Payload } from '@temporalio/common';
import { isObject } from '../../util/json.ts';
import { TOOL_CALL, WORKFLOW_TYPE } from '../../workflows/contract.ts';
import { scrubEmbedded } from '../embedded/index.ts';
import type { Engine } from '../engine.ts';
import { idsWhere, ignoreNotFound, rawSchedules } from './listings.ts';
import { contextOf, describeWorkflow, firstValueIn, ignoreMissingWorkflow } from './workflow.ts';

/** Ends a run's workflow and deletes its executions. Temporal's list of them lags, so `known` ones are added. */
export async function deleteWorkflow(engine: Engine, id: string, known: string[] = []): Promise<void> {
  const executions = new Set(known);
  const latest = await describeWorkflow(engine.temporal, id);
  if (latest?.type === WORKFLOW_TYPE || latest?.type === TOOL_CALL) {
    if (!latest.closeTime)
      await engine.temporal.workflow.getHandle(id).terminate('deleted').catch(ignoreMissingWorkflow);
    executions.add(latest.runId);
  }
  // A long run has continued as new, and has many executions.
  if (executions.size > 1) await addListed(engine, id, `WorkflowType = '${WORKFLOW_TYPE}'`, executions);
  await deleteExecutions(engine, id, executions);
}

/**
 * Temporal runs a schedule as a workflow. Its history holds the input and the user, and outlives the schedule unless it
 * is deleted too.
 */
export async function deleteSchedule(engine: Engine, scheduleId: string): Promise<void> {
  const { temporal, namespace } = engine;
  const id = `temporal-sys-scheduler:${scheduleId}`;
  await temporal.workflowService.deleteSchedule({ namespace, scheduleId }).catch(ignoreNotFound);
  const latest = await describeWorkflow(temporal, id);
  const executions = new Set(latest ? [latest.runId] : []);
  await addListed(engine, id, `TemporalNamespaceDivision = 'TemporalScheduler'`, executions);
  await deleteExecutions(engine, id, executions);
}

/** A user, with their tenant if they have one. */
type Owner = { user: string; tenant?: string };

/** The schedules that run as the user, on any task queue of this store. */
export async function schedulesFor(engine: Engine, owner: Owner): Promise<string[]> {
  const ids = [];
  for (const { id, taskQueue, workflowId, args } of await rawSchedules(engine)) {
    if (await isFor(engine, owner, workflowId, args, taskQueue)) ids.push(id);
  }
  return ids;
}

/** The user's runs that the store lacks: no worker has taken them yet, or they failed before they opened. */
export async function unlistedRunsFor(engine: Engine, owner: Owner): Promise<string[]> {
  const { store, temporal, namespace, taskQueue } = engine;
  const isOwnFailure = `TaskQueue = ${JSON.stringify(taskQueue)} AND ExecutionStatus != "Completed"`;
  const query = `WorkflowType = "${WORKFLOW_TYPE}" AND (ExecutionStatus = "Running" OR (${isOwnFailure}))`;
  const ids = [];
  for (const workflowId of new Set(await idsWhere(engine, query))) {
    if (await store.runs.get(workflowId)) continue;
    const request = { namespace, execution: { workflowId }, maximumPageSize: 1 };
    const page = await temporal.workflowService.getWorkflowExecutionHistory(request).catch(ignoreNotFound);
    const start = page?.history?.events?.[0]?.workflowExecutionStartedEventAttributes;
    if (await isFor(engine, owner, workflowId, start?.input?.payloads ?? [], start?.taskQueue?.name))
      ids.push(workflowId);
  }
  return ids;
}

/** Whether a run's arguments name this user. Never for another project's run, which has another store. */
async function isFor(
  engine: Engine,
  owner: Owner,
  id: string,
  payloads: Payload[],
  taskQueue?: string | null,
): Promise<boolean> {
  const args = await firstValueIn(engine.temporal, contextOf(engine.temporal, id), { payloads }).catch(() => undefined);
  if (!isObject(args) || args.user !== owner.user) return false;
  if (args.store ? args.store !== engine.store.id : taskQueue !== engine.taskQueue) return false;
  // A subagent's arguments have no tenant. It has its parent's.
  const parent = isObject(args.parent) ? await engine.store.runs.get(args.parent.run as string) : undefined;
  return ((parent ?? args).tenant ?? '') === (owner.tenant ?? '');
}

async function addListed({ temporal }: Engine, id: string, kind: string, executions: Set<string>): Promise<void> {
  const query = `${kind} AND WorkflowId = ${JSON.stringify(id)}`;
  for await (const { runId } of temporal.workflow.list({ query })) executions.add(runId);
}

async function deleteExecutions(engine: Engine, workflowId: string, executions: Set<string>): Promise<void> {
  const { temporal, namespace, connection } = engine;
  for (const runId of executions) {
    await temporal.workflowService
      .deleteWorkflowExecution({ namespace, workflowExecution: { workflowId, runId } })
      .catch(ignoreNotFound);
  }
  scrubEmbedded(connection.address, [...executions]);
}
