// A tombstone marks a deleted run or session, so that late appends, late blobs and a repeated start are refused. It
// holds only a hash of the id, since an application may have put a user's name in the id.
import { digest } from '../../util/hash.ts';
import { type Db, insertNew, runOf, type Sql } from '../database.ts';

/** The id to use in a scope's tombstone. A run without a session shares one tombstone with its scope. */
export const ownerOf = (scope: string) => runOf(scope) ?? scope;

export async function addTombstones({ codec }: Sql, tx: Db, ids: string[]): Promise<void> {
  const rows = ids.map((id) => ({ run: codec.digest(id), created_at: Date.now() }));
  await insertNew(tx.insertInto('tombstones').values(rows));
}

/** Looks for the plain hash too, which a tombstone has if it was written before the store had a key. */
export function tombstonesOf({ codec }: Sql, db: Db, id: string) {
  return db
    .selectFrom('tombstones')
    .select('run')
    .where('run', 'in', [codec.digest(id), digest(id)]);
}

export async function hasTombstone(sql: Sql, db: Db, id: string): Promise<boolean> {
  return (await tombstonesOf(sql, db, id).execute()).length > 0;
}
