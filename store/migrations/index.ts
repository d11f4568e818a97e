import { sql } from 'kysely';
import { PerdureError } from '../../agents/errors.ts';
import type { Database, Db } from '../database.ts';
import { doubts } from './doubts.ts';
import { erasure } from './erasure.ts';
import { knowledge } from './knowledge.ts';
import { log, live } from './log.ts';
import { memories } from './memories.ts';
import { requests } from './requests.ts';
import { tombstones } from './tombstones.ts';

export type Migration = (tx: Db, kind: Database['kind']) => Promise<void>;

/** Only ever added to. A store's version is the number of these that it has had. */
const MIGRATIONS: Migration[] = [log, memories, knowledge, doubts, erasure, tombstones, requests];

/** Brings the store up to date, and returns its identity. Safe when processes start together. */
export async function migrate(database: Database, migrations = MIGRATIONS): Promise<string> {
  const meta = await database.write(async (tx) => {
    if (database.kind === 'postgres') await sql`select pg_advisory_xact_lock(hashtext('perdure'))`.execute(tx);
    await sql`create table if not exists meta (key text primary key, value text not null)`.execute(tx);
    const rows = await tx.selectFrom('meta').selectAll().execute();
    const stored = new Map(rows.map(({ key, value }) => [key, value]));
    const version = Number(stored.get('version') ?? 0);
    if (version > migrations.length) {
      const versions = `its schema is version ${version}, and this release knows ${migrations.length}`;
      throw new PerdureError('unavailable', `The store is from a newer Perdure: ${versions}. Upgrade Perdure.`);
    }
    const next = { id: stored.get('id') ?? crypto.randomUUID().slice(-12), version: String(migrations.length) };
    if (version === migrations.length) return next;

    for (const migration of migrations.slice(version)) await migration(tx, database.kind);
    await tx
      .insertInto('meta')
      .values(Object.entries(next).map(([key, value]) => ({ key, value })))
      .onConflict((row) => row.column('key').doUpdateSet((old) => ({ value: old.ref('excluded.value') })))
      .execute();
    return next;
  });
  await database.writeLive((tx) => live(tx, database.kind));
  return meta.id;
}
