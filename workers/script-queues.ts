// A script's task queues. Each running copy of a script locks its own queue, so that no copy takes another's tasks.
import { join } from 'node:path';
import type { Client as TemporalClient } from '@temporalio/client';
import { OPEN } from '../core/run.ts';
import { stateFolder } from '../engine/connection.ts';
import type { Engine } from '../engine/engine.ts';
import { isPrivateQueue } from '../engine/runs/abandoned.ts';
import { localPid, recentPollers, whoAnswers } from '../engine/temporal/pollers.ts';
import { describeWorkflow } from '../engine/temporal/workflow.ts';
import { tryLock } from '../util/file-lock.ts';
import { shortDigest } from '../util/hash.ts';
import { TASK_QUEUE, WORKFLOW_TYPE } from '../workflows/contract.ts';
import { scriptConfig } from './script-config.ts';

const ANY_SCRIPT = `${TASK_QUEUE}-script-`;
const THIS_SCRIPT = `${ANY_SCRIPT}${shortDigest(process.argv[1] ?? 'interactive')}-`;

/** A task queue that only this process serves, until it calls `unlock`. */
export type LockedQueue = { taskQueue: string; unlock: () => void };

/**
 * Locks the queue, unless another copy of the script has it. A copy in another folder or on another machine does not
 * share the lock file, so Temporal is also asked whether a worker polls the queue.
 */
export async function lockQueue(temporal: TemporalClient, taskQueue: string): Promise<LockedQueue | undefined> {
  const unlock = tryLock(join(stateFolder(scriptConfig), `${taskQueue}.lock`));
  if (!unlock) return undefined;
  const isServed = async () =>
    (await recentPollers(temporal, taskQueue)).some((poller) => localPid(poller) !== process.pid) &&
    (await whoAnswers(temporal, taskQueue)) !== undefined;
  if (!(await isServed().catch(() => false))) return { taskQueue, unlock };
  unlock();
  return undefined;
}

/**
 * Locks the first queue that has no open run. A queue with a killed copy's run is left for whoever resumes that run.
 */
export async function lockFreeQueue(temporal: TemporalClient): Promise<LockedQueue> {
  const used = await queuesWithRuns(temporal).catch(() => new Set<string>());
  for (let slot = 1; ; slot++) {
    const taskQueue = `${THIS_SCRIPT}${slot}`;
    const locked = used.has(taskQueue) ? undefined : await lockQueue(temporal, taskQueue);
    if (locked) return locked;
  }
}

async function queuesWithRuns(temporal: TemporalClient): Promise<Set<string>> {
  const query = `WorkflowType = '${WORKFLOW_TYPE}' AND ExecutionStatus = 'Running' AND TaskQueue STARTS_WITH '${THIS_SCRIPT}'`;
  const queues = new Set<string>();
  for await (const { taskQueue } of temporal.workflow.list({ query })) queues.add(taskQueue);
  return queues;
}

/** The open runs on other script queues that a lease must resume: the run `id`, and this script's runs in `session`. */
export async function runsLeftFor(
  { store, temporal, taskQueue: own }: Engine,
  agent: string,
  { id, session }: { id?: string; session?: string },
) {
  const asked = id === undefined ? undefined : await store.runs.get(id);
  const inSession = session === undefined ? [] : await store.runs.list({ session });
  const open = [asked ?? [], ...inSession].flat().filter((run) => run.agent === agent && OPEN.includes(run.status));
  const left: { id: string; taskQueue: string }[] = [];
  for (const run of open) {
    const { taskQueue = own } = (await describeWorkflow(temporal, run.id)) ?? {};
    const isOurs = isPrivateQueue(taskQueue) && taskQueue.startsWith(run.id === id ? ANY_SCRIPT : THIS_SCRIPT);
    if (isOurs && taskQueue !== own) left.push({ id: run.id, taskQueue });
  }
  return left;
}
