// Once a flow has continued as new, Temporal no longer brings it its subagents' results. They are read from the store.
import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal, getClient } from '@temporalio/activity';
import { CANCELLED, type Failure } from '../../core/failure.ts';
import { resultOf } from '../../core/status.ts';
import { isOpenIn, sealIfClosed } from '../../engine/runs/seal.ts';
import { subagentEnd } from '../../engine/runs/subagents.ts';
import { describeWorkflow, failureIn } from '../../engine/temporal/workflow.ts';
import type { Batch, Collected } from '../../workflows/contract.ts';
import { append, type WorkerContext } from '../context.ts';

/** Reads how a subagent ended. It has said that it is done, but its last events may still be on their way to the store. */
export async function collectSubagent(worker: WorkerContext, batch: Batch, child: string): Promise<Collected> {
  const { store } = worker;
  const { stored } = await append(worker, batch);
  while (!(await sealIfClosed(store, getClient(), child, true)))
    await sleep(20, undefined, { signal: cancellationSignal() });
  const run = await store.runs.get(child);
  if (!run) return { ...stored, failure: await whyNeverStored(child) };
  const state = store.runs.stateOf(run);
  const end = await subagentEnd(store, child);
  return { ...stored, end, ...(state.stop ? { failure: state.stop } : { result: resultOf(state) }) };
}

function whyNeverStored(child: string): Promise<Failure> {
  const result = getClient().workflow.getHandle(child).result();
  return result.then(() => CANCELLED, failureIn);
}

/** Which of these workflows have closed. One that was terminated could not say so. */
export async function closedAmong(_: WorkerContext, children: string[]): Promise<string[]> {
  const closed: string[] = [];
  for (const child of children) if (!isOpenIn(await describeWorkflow(getClient(), child))) closed.push(child);
  return closed;
}
