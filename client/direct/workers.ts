import type { Engine } from './engine.ts';

const WAIT_MS = 3000;
/** Temporal lists a poller for minutes after it has gone, and a live one polls at least this often. */
const POLL_SECONDS = 70;

/** With `buildId`, only a worker of that build counts. */
export async function hasWorker({ temporal, namespace, taskQueue }: Engine, buildId?: string): Promise<boolean> {
  const { pollers } = await temporal.workflowService.describeTaskQueue({ namespace, taskQueue: { name: taskQueue } });
  return pollers
    .filter(({ deploymentOptions }) => buildId === undefined || deploymentOptions?.buildId === buildId)
    .some(({ lastAccessTime }) => Number(lastAccessTime?.seconds) > Date.now() / 1000 - POLL_SECONDS);
}

/** A run with no worker waits, as it should. This says why, once, so that it does not look like a hang. */
export function workerWatch(engine: Engine): (run: string) => string {
  let watching = engine.eager;
  async function check(id: string): Promise<void> {
    if ((await engine.store.runs.get(id))?.status !== 'queued' || (await hasWorker(engine)))
      return void (watching = false);
    const fix = 'Start one with `perdure dev` or `perdure worker`.';
    process.emitWarning(`Run ${id} waits: no worker polls the task queue "${engine.taskQueue}". ${fix}`, 'Perdure');
  }
  return (id) => {
    if (!watching) setTimeout(() => void check(id).catch(() => {}), WAIT_MS).unref();
    watching = true;
    return id;
  };
}
