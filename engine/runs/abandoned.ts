// A script, an eval, or a command with --local or a prompt file, has a task queue of its own. Once its process is killed no
// worker serves its runs, so whoever cancels one, or needs its session, has to end it.
import type { Client } from '@temporalio/client';
import type { Failure } from '../../core/failure.ts';
import { OPEN } from '../../core/run.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { stopToolCalls } from '../temporal/tool-calls.ts';
import { describeWorkflow, ignoreMissingWorkflow } from '../temporal/workflow.ts';
import { seal, wakeNext } from './seal.ts';

/** As `workers/script-queues.ts`, `cli/project.ts` and `testing/evals/evaluate.ts` name them. */
export function isPrivateQueue(taskQueue: string): boolean {
  return /-(script-[\da-f]{8}-\d+|(local|file|eval)-[\da-f]{8})$/.test(taskQueue);
}

/** Ends a run and its subagents with no worker, and wakes the next run of its session. */
export async function endAbandoned(store: Store, temporal: Client, id: string, failure: Failure): Promise<void> {
  const run = await store.runs.get(id);
  if (!run) return;
  const tree = await store.runs.tree(run.root);
  async function end(member: RunRow): Promise<void> {
    for (const child of tree.filter(({ parent }) => parent === member.id)) await end(child);
    if (!OPEN.includes(member.status)) return;
    await stopToolCalls(temporal, store.runs.stateOf(member));
    // The log is ended first. Otherwise a reader could find the workflow terminated, and record that as the cause.
    await seal(store, member, (await describeWorkflow(temporal, member.id))?.runId ?? member.writer, failure);
    await temporal.workflow.getHandle(member.id).terminate(failure.code).catch(ignoreMissingWorkflow);
  }
  await end(run);
  await wakeNext(store, temporal, run);
}
