// The store knows the ids of the keys that it depends on, so that a process which lacks one never starts.
import { sql } from 'kysely';
import { PerdureError } from '../agents/errors.ts';
import { OPEN } from '../workflows/contract.ts';
import { keyNotHeld } from './codec.ts';
import type { Sql } from './database.ts';

/** A key's row in `meta` holds this, or the time by which the key had stopped encrypting. */
const IN_USE = 'in use';
const PAGE = 200;
const MAX_PASSES = 3;

/** For each table with content: its primary key, and the columns that `Codec` wrote. */
const CONTENT: Record<string, [key: string[], columns: string[]]> = {
  runs: [['id'], ['title', 'state']],
  events: [['id'], ['data']],
  blobs: [['scope', 'id'], ['data']],
  claims: [['call'], ['outcome', 'late']],
  doubts: [['scope', 'tool'], ['data']],
  snapshots: [['key'], ['data']],
  memories: [['user', 'id'], ['data']],
  knowledge_documents: [['id'], ['data']],
  knowledge_chunks: [['id'], ['data']],
  knowledge_tasks: [['load', 'position'], ['data']],
};

/** Throws unless `ids` has every key that the store needs, and notes that the first is about to be used. */
export async function checkKeys(database: Sql, ids: string[]): Promise<void> {
  const needed = await neededKeys(database);
  const lacking = [...needed.keys()].find((id) => !ids.includes(id));
  if (lacking) throw keyNotHeld(lacking);
  if (ids[0] && needed.get(ids[0]) !== IN_USE) await note(database, ids[0], IN_USE);
}

/** Encrypts everything with the current key, whose id is `id`. Returns how many values needed it. */
export async function rekeyStore(database: Sql, id: string): Promise<number> {
  const prefix = `aes:${id}:`;
  let values = 0;
  // Only a pass that finds nothing is proof. A fork copies blobs as they are, perhaps to where a pass has been.
  for (let pass = 1; ; pass++) {
    const before = values;
    for (const [table, [key, columns]] of Object.entries(CONTENT)) {
      for (const column of columns) values += await rekeyColumn(database, { table, key, column }, prefix);
    }
    if (values === before) break;
    if (pass < MAX_PASSES) continue;
    const advice = `Make the key ${id} the first in every worker and client, and try again.`;
    throw new PerdureError('conflict', `Some process still writes with another key, or with none. ${advice}`);
  }
  await database.writeLive((tx) => tx.deleteFrom('deltas').where('data', 'not like', `${prefix}%`).execute());
  if (database.kind === 'sqlite') {
    // The write-ahead logs still hold the old values.
    await sql`pragma wal_checkpoint(truncate)`.execute(database.db);
    await sql`pragma wal_checkpoint(truncate)`.execute(database.live);
  }
  return values;
}

/** After `rekeyStore`, lets go of each older key that no open run's history may hold. Returns the runs in the way. */
export async function releaseKeys(database: Sql, id: string, { keep = false } = {}): Promise<string[]> {
  const waitingFor = new Set<string>();
  for (const [old, state] of await neededKeys(database)) {
    if (old === id) continue;
    const retiredAt = state === IN_USE ? Date.now() : Number(state);
    const open = database.db.selectFrom('runs').select('id').where('parent', 'is', null).where('status', 'in', OPEN);
    const runs = await open.where('created_at', '<=', retiredAt).execute();
    for (const run of runs) waitingFor.add(run.id);
    if (keep || runs.length > 0) await note(database, old, keep ? IN_USE : String(retiredAt));
    else await database.write((tx) => tx.deleteFrom('meta').where('key', '=', `key:${old}`).execute());
  }
  return [...waitingFor];
}

type Column = { table: string; key: string[]; column: string };

async function rekeyColumn(database: Sql, place: Column, prefix: string): Promise<number> {
  const { cipher } = database.codec;
  const [table, column] = [sql.table(place.table), sql.ref(place.column)];
  const key = sql.join(place.key.map((name) => sql.ref(name)));
  const start = sql`substr(${column}, 1, ${sql.lit(prefix.length)})`;

  // A row at a time, so that no run waits long. If a worker changes the value first, it has used the current key.
  const rewrite = (id: unknown[]) =>
    database.write(async (tx) => {
      const row = sql`(${key}) = (${sql.join(id)})`;
      const found = await sql<{ old: string }>`select ${column} as old from ${table} where ${row}`.execute(tx);
      for (const { old } of found.rows) {
        const fresh = cipher.encrypt(cipher.decrypt(old));
        await sql`update ${table} set ${column} = ${fresh} where ${row} and ${column} = ${old}`.execute(tx);
      }
    });

  // The pages are of all rows. A search for stale ones could read a whole table in one query, and time out.
  for (let count = 0, rest = sql``; ;) {
    const page = sql<object>`select ${start} as start, ${key} from ${table} ${rest} order by ${key} limit ${PAGE}`;
    const rows = (await page.execute(database.db)).rows.map((row): unknown[] => Object.values(row));
    const last = rows.at(-1);
    if (!last) return count;
    const stale = rows.filter(([begins]) => begins !== null && begins !== prefix);
    await Promise.all(stale.map(([, ...id]) => rewrite(id)));
    count += stale.length;
    rest = sql`where (${key}) > (${sql.join(last.slice(1))})`;
  }
}

async function neededKeys({ db }: Sql): Promise<Map<string, string>> {
  const rows = await db.selectFrom('meta').selectAll().where('key', 'like', 'key:%').execute();
  return new Map(rows.map(({ key, value }) => [key.slice('key:'.length), value]));
}

async function note(database: Sql, id: string, value: string): Promise<void> {
  await database.write((tx) => {
    const insert = tx.insertInto('meta').values({ key: `key:${id}`, value });
    return insert.onConflict((same) => same.column('key').doUpdateSet({ value })).execute();
  });
}
