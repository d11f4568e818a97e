// A base is what one knowledge has stored. One that is made with a key is blind: its hashes and indexes are keyed.
import { sql as raw } from 'kysely';
import { PerdureError } from '../../agents/errors.ts';
import type { Db, Sql } from '../database.ts';
import type { DatabaseIndexes, Indexes } from './indexes.ts';
import { postgresIndexes } from './postgres.ts';
import { sqliteIndexes } from './sqlite.ts';
import { type Base, own } from './tables.ts';

/** A blind base has a row in `meta`, named by this and its id. */
const BLIND = 'blind:';

const clear = new WeakMap<Sql, DatabaseIndexes>();
const blind = new WeakMap<Sql, Indexes>();

export async function clearIndexes(sql: Sql): Promise<DatabaseIndexes> {
  const indexes = clear.get(sql) ?? (sql.kind === 'sqlite' ? await sqliteIndexes(sql) : postgresIndexes(own(sql.db)));
  if (!clear.has(sql)) clear.set(sql, indexes);
  return clear.get(sql)!;
}

export async function indexesOf(sql: Sql, base: Base): Promise<Indexes> {
  const inner = await clearIndexes(sql);
  if (!base.blind) return inner;
  const { blindIndexes } = await import('./blind.ts');
  if (!blind.has(sql)) blind.set(sql, blindIndexes(sql, sql.codec.secret!, inner));
  return blind.get(sql)!;
}

/** A plain hash, as the base stores it. */
export function hashIn({ codec }: Sql, base: Base, hash: string): string {
  return base.blind ? codec.conceal(hash) : hash;
}

/** Its fingerprint is the plain one. */
export async function findBase({ db, codec }: Sql, name: string, tx = db): Promise<Base | undefined> {
  const mark = raw<string | null>`(select value from meta where key = ${raw.lit(BLIND)} || knowledge.id)`;
  const named = own(tx).selectFrom('knowledge').where('name', '=', name);
  const row = await named.selectAll().select(mark.as('blind')).executeTakeFirst();
  if (row?.blind && !codec.secret) {
    const fix = 'Restart it with PERDURE_ENCRYPTION_KEY or encryptionKey.';
    throw new PerdureError('unavailable', `The knowledge "${name}" needs a key that this process lacks. ${fix}`);
  }
  return row && { ...row, blind: row.blind !== null, fingerprint: row.fingerprint && codec.reveal(row.fingerprint) };
}

/** Creates the base if it is new. */
export function openBase(sql: Sql, name: string): Promise<Base> {
  return sql.write(async (tx) => {
    const insert = own(tx).insertInto('knowledge').values({ name, version: 0 }).returning('id');
    const made = await insert.onConflict((same) => same.column('name').doNothing()).executeTakeFirst();
    if (made && sql.codec.secret) {
      await tx
        .insertInto('meta')
        .values({ key: BLIND + made.id, value: 'yes' })
        .execute();
    }
    return (await findBase(sql, name, tx))!;
  });
}

/** For a base that has no documents left. */
export async function deleteBase(tx: Db, { id }: Base): Promise<void> {
  await own(tx).deleteFrom('knowledge').where('id', '=', id).execute();
  await tx
    .deleteFrom('meta')
    .where('key', '=', BLIND + id)
    .execute();
}
