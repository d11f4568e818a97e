import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Config } from './agents/config.ts';
import type { DirectClient } from './client/direct/client.ts';

export { type ScriptedModel, scriptedModel, type ScriptedReply } from './agents/scripted.ts';

/** A client with a worker, a Temporal server and a store of its own. Closing it stops them, and deletes their files. */
export async function testClient(config: Config): Promise<DirectClient> {
  const { startWorker } = await import('./workers/worker.ts');
  const folder = await mkdtemp(join(tmpdir(), 'perdure-'));
  const own = { ...config, stateFolder: folder, store: join(folder, 'store.db'), temporal: { embedded: true } };
  const { client } = await startWorker(own);
  const stop = client.close.bind(client);
  client.close = () => stop().finally(() => rm(folder, { recursive: true, force: true }));
  return client;
}
