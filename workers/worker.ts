import type { WorkerOptions } from '@temporalio/worker';
import type { Catalog } from '../activities/catalog.ts';
import type { Config } from '../agents/config.ts';
import type { DirectClient } from '../client/direct/client.ts';
import { openSite } from '../client/site.ts';

export interface RunningWorker {
  /** Shares the worker's connection. Closing it stops the worker. */
  client: DirectClient;
  /** Takes no more work, lets claimed tools finish, and hands model calls to another worker. */
  stop(): Promise<void>;
  /** Settles when the worker has stopped, and rejects if it failed. */
  stopped: Promise<void>;
}

export interface StartWorkerOptions {
  /** Passed on to Temporal's `Worker.create`. */
  temporal?: Partial<WorkerOptions>;
  catalog?: Catalog;
  /** Makes it a worker of this build, which gets tasks only while the build is current. */
  buildId?: string;
}

export async function startWorker(config: Config, options: StartWorkerOptions = {}): Promise<RunningWorker> {
  // Loading the SDK takes as long as starting the embedded server, so the two go side by side.
  const [site, { wire }] = await Promise.all([openSite(config), import('./wiring.ts')]);
  return wire(site, config, options);
}
