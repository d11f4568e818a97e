import { type ReplayHistoriesIterable, Worker } from '@temporalio/worker';
import { bundleWith, workflowBundle } from './bundle.ts';
import { installRuntime } from './runtime.ts';

/**
 * Replays histories with today's workflow code, and lists the runs that it could not continue. Payloads must be
 * decrypted.
 */
export async function replayHistories(histories: ReplayHistoriesIterable, workflowModules: string[] = []) {
  installRuntime();
  const broken: { run: string; why: string }[] = [];
  const bundle = await (workflowModules.length > 0 ? bundleWith(workflowModules) : workflowBundle());
  const replayed = Worker.runReplayHistories({ workflowBundle: bundle }, histories);
  for await (const { workflowId, error } of replayed) {
    if (error) broken.push({ run: workflowId, why: reasonIn(error.message) });
  }
  return broken;
}

/** Temporal's core quotes the reason inside a dump of the whole failure. */
function reasonIn(message: string): string {
  return /message: "((?:[^"\\]|\\.)+)"/.exec(message)?.[1] ?? message;
}
