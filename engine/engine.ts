import { join, resolve } from 'node:path';
import type { Client as TemporalClient, ConnectionLike } from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import { type Config, defineConfig, type TemporalSettings } from '../agents/config.ts';
import { typesIn } from '../agents/notifications.ts';
import type { Quotas, QuotaSubject } from '../agents/quotas.ts';
import { type Keyring, keyringOf } from '../store/encryption/keyring.ts';
import { openStore, type Store } from '../store/index.ts';
import { TASK_QUEUE } from '../workflows/contract.ts';
import { type Catalog, catalogOf } from './catalog.ts';
import { type Connect, connectTo, findServer, type Server, stateFolder } from './connection.ts';
import { loadEnv } from './dotenv.ts';
import { dataConverterOf } from './encryption/payloads.ts';

/** A project's Temporal server, store and agents. A direct client and a worker are both built on one. */
export interface Engine extends Server {
  temporal: TemporalClient;
  taskQueue: string;
  store: Store;
  catalog: Catalog;
  /** The config's `origins`, for an HTTP handler over this engine. */
  origins?: string[];
  /** The config's `quotas`. */
  quotas?: Quotas;
  /** Set while serving an HTTP request from a user of `authenticate`. Their starts count against `quotas.signedIn`. */
  signedIn?: QuotaSubject;
  /** Set if there is an encryption key. */
  keyring?: Keyring;
  /** Set if Temporal's payloads are encoded, by the config's codecs or with the keyring. */
  dataConverter?: DataConverter;
  /** The config's interceptors. */
  interceptors?: TemporalSettings['interceptors'];
  /** The absolute paths of the config's workflow interceptors. */
  workflowModules: string[];
  /** A worker in this process polls the task queue. */
  ownWorker?: boolean;
  /** Temporal hands a new run straight to that worker, which saves a poll. */
  eagerStart?: boolean;
  close(): Promise<void>;
}

export function workflowModulesOf({ root = '.', temporal }: Config): string[] {
  return (temporal?.interceptors?.workflowModules ?? []).map((path) => resolve(root, path));
}

/** `connect` may be a promise, so that the SDK behind it loads while the embedded server starts. */
export async function openEngine(
  config: Config,
  connect: Connect | Promise<Connect>,
  catalog?: Catalog,
): Promise<Engine> {
  // A config given straight to `connect` or `startWorker` has not been checked, and its typo may be in `encryptionKey`.
  defineConfig(config);
  const root = resolve(config.root ?? '.');
  loadEnv(root);
  const keyring = keyringOf(config);
  const { leave, ...server } = await findServer(config);
  let store: Store | undefined;
  let connection: ConnectionLike | undefined;
  const close = () =>
    Promise.resolve(connection?.close())
      .finally(() => store?.close())
      .finally(leave);
  try {
    const location = config.store || process.env.PERDURE_STORE || join(stateFolder(config), 'store.db');
    const [queue, types] = [config.taskQueue ?? TASK_QUEUE, typesIn(config.on)];
    const subscription = types.length > 0 ? { queue, types } : undefined;
    store = await openStore(location.includes('://') ? location : resolve(root, location), keyring, subscription);
    connection = await connectTo(server, await connect);
    const { Client } = await import('@temporalio/client');
    const dataConverter = dataConverterOf(config, keyring);
    const interceptors = config.temporal?.interceptors;
    const temporal = new Client({
      connection,
      namespace: server.namespace,
      dataConverter,
      interceptors: interceptors?.client ?? {},
    });
    return {
      ...server,
      temporal,
      taskQueue: queue,
      store,
      catalog: catalog ?? catalogOf(config),
      origins: config.origins,
      quotas: config.quotas,
      keyring,
      dataConverter,
      interceptors,
      workflowModules: workflowModulesOf(config),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
