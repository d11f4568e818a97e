import { sql } from 'kysely';
import { PerdureError } from '../../agents/errors.ts';
import type { Database, Db } from '../database.ts';
import { LOCK_STORE } from '../lock.ts';
import { getMeta, setMeta } from '../meta.ts';
import { doubts } from './doubts.ts';
import { erasure } from './erasure.ts';
import { feedback } from './feedback.ts';
import { evals } from './evals.ts';
import { knowledge } from './knowledge.ts';
import { live, log } from './log.ts';
import { memories } from './memories.ts';
import { notifications } from './notifications.ts';
import { quotas } from './quotas.ts';
import { requests } from './requests.ts';
import { stats } from './stats.ts';
import { tenants } from './tenants.ts';
import { tombstones } from './tombstones.ts';

type Migration = (tx: Db, kind: Database['kind']) => Promise<void>;

/** Only append to this list. A store's version is the number of migrations that it has had. */
const MIGRATIONS: Migration[] = [
  log,
  memories,
  knowledge,
  doubts,
  erasure,
  tombstones,
  requests,
  tenants,
  notifications,
  quotas,
  evals,
  feedback,
  stats,
];

/** Brings the schema up to date, and returns the store's id. Safe when several processes start together. */
export async function migrate(database: Database, migrations = MIGRATIONS): Promise<string> {
  const id = await applyMigrations(database, migrations);
  await database.writeLive((tx) => live(tx, database.kind));
  return id;
}

/** Postgres's code for a transaction that it has ended to break a deadlock. */
const DEADLOCK = '40P01';

/** Changing a table locks all of it, which can deadlock with the older release's workers. The migration then starts again. */
function applyMigrations(database: Database, migrations: Migration[], tries = 10): Promise<string> {
  const applied = database.write(async (tx) => {
    if (database.kind === 'postgres') await LOCK_STORE.execute(tx);
    await sql`create table if not exists meta (key text primary key, value text not null)`.execute(tx);
    const version = Number((await getMeta(tx, 'version')) ?? 0);
    if (version > migrations.length) {
      const versions = `its schema is version ${version}, and this release knows ${migrations.length}`;
      throw new PerdureError('unavailable', `The store is from a newer Perdure: ${versions}. Upgrade Perdure.`);
    }
    const storeId = (await getMeta(tx, 'id')) ?? crypto.randomUUID().slice(-12);
    if (version === migrations.length) return storeId;

    // In the order that workers take their locks in, which makes a deadlock rare.
    if (database.kind === 'postgres' && version > 0) await sql`lock table sessions, runs`.execute(tx);
    for (const migration of migrations.slice(version)) await migration(tx, database.kind);
    await setMeta(tx, 'id', storeId);
    await setMeta(tx, 'version', String(migrations.length));
    return storeId;
  });
  return applied.catch((error: { code?: string }) => {
    if (error.code !== DEADLOCK || tries === 1) throw error;
    return applyMigrations(database, migrations, tries - 1);
  });
}
