// Opens the store, which holds everything that Perdure keeps outside Temporal. All of Perdure's SQL is in this folder.
import { PerdureError } from '../agents/errors.ts';
import { Blobs } from './blobs.ts';
import { Claims } from './calls/claims.ts';
import { Doubts } from './calls/doubts.ts';
import { Changes } from './changes.ts';
import type { Database, Sql } from './database.ts';
import { Keyring } from './encryption/keyring.ts';
import { openCodec } from './encryption/keys.ts';
import { Evals } from './evals.ts';
import { Live } from './live.ts';
import { Log } from './log/index.ts';
import { Snapshots } from './log/snapshots.ts';
import { migrate } from './migrations/index.ts';
import { Notifications } from './notifications/index.ts';
import type { Subscription } from './notifications/subscription.ts';
import { QuotaCounts } from './quotas.ts';
import { Requests } from './requests.ts';
import { Runs } from './runs.ts';
import { Sessions } from './sessions.ts';

export type Store = Awaited<ReturnType<typeof openStore>>;

/** `location` is the path of a SQLite file, or a `postgres://` URL. `subscription` comes from the config's `on`. */
export async function openStore(location: string, keyring?: Keyring, subscription?: Subscription) {
  const database = await openDatabase(location);
  const { id, codec } = await prepare(database, keyring).catch(async (error: unknown) => {
    await database.close();
    throw error;
  });
  const sql: Sql = { ...database, codec };
  const blobs = new Blobs(sql);
  const sessions = new Sessions(sql);
  const claims = new Claims(sql, blobs, location);
  const live = new Live(sql);
  const changes = new Changes(sql);
  const notifications = new Notifications(sql, subscription);
  return {
    /** A random id, by which a worker notices that a run was started with another store. */
    id,
    sql,
    blobs,
    sessions,
    live,
    changes,
    runs: new Runs(sql, sessions, subscription),
    log: new Log(sql, blobs, notifications),
    claims,
    doubts: new Doubts(sql),
    requests: new Requests(sql),
    notifications,
    quotas: new QuotaCounts(sql),
    evals: new Evals(sql),
    snapshots: new Snapshots(sql),
    async close(): Promise<void> {
      changes.close();
      await Promise.all([live.close(), claims.leases.close()]);
      await database.close();
    },
  };
}

async function prepare(database: Database, keyring?: Keyring) {
  const id = await migrate(database);
  if (database.kind === 'postgres') await (await import('./knowledge/pgvector.ts')).sharePgvector(database);
  return { id, codec: await openCodec(database, keyring) };
}

async function openDatabase(location: string): Promise<Database> {
  if (!location.includes('://')) return (await import('./drivers/sqlite.ts')).openSqlite(location);
  if (/^postgres(ql)?:\/\//i.test(location)) return (await import('./drivers/postgres.ts')).openPostgres(location);
  const scheme = /^[\w+.:-]*:\/\//.exec(location)?.[0] ?? 'any other';
  throw new PerdureError('invalid_config', `The store must be a file's path or a postgres:// URL, not ${scheme}.`);
}
