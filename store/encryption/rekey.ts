// Key rotation: encrypts all that is stored with the current key, and then stops requiring the older keys.
import { sql } from 'kysely';
import { PerdureError } from '../../agents/errors.ts';
import { OPEN } from '../../core/run.ts';
import type { Sql } from '../database.ts';
import { deleteMeta, getMeta, scrubOverwritten, setMeta } from '../meta.ts';
import { decryptText, encryptText } from './keyring.ts';
import { IN_USE, neededKeys, SECRET } from './keys.ts';
import { CONCEALED } from './secret.ts';

const PAGE = 200;

const MAX_PASSES = 3;

/** For each table with content: its primary key, and the columns that `Codec` wrote. */
const CONTENT: Record<string, [key: string[], columns: string[]]> = {
  runs: [['id'], ['title', 'state', 'input', 'source', 'context', 'saved_case']],
  events: [['id'], ['data']],
  blobs: [['scope', 'id'], ['data']],
  claims: [['call'], ['outcome', 'late']],
  doubts: [['scope', 'tool'], ['data']],
  requests: [
    ['id', 'kind'],
    ['data', 'sent'],
  ],
  messages: [['id'], ['data']],
  notifications: [['id'], ['data', 'error']],
  feedback: [['root', 'user'], ['comment']],
  snapshots: [['key'], ['data']],
  memories: [['user', 'id'], ['data']],
  evals: [['id'], ['plan', 'totals']],
  eval_tries: [
    ['eval', 'position'],
    ['data', 'result'],
  ],
  knowledge_documents: [['id'], ['data']],
  knowledge_chunks: [['id'], ['data']],
  knowledge_tasks: [['load', 'position'], ['data']],
};

/** Encrypts everything with the current key, whose id is `id`. Returns how many values needed it. */
export async function rekeyStore(database: Sql, id: string): Promise<number> {
  const prefix = `aes:${id}:`;
  let values = 0;
  // Repeats until a pass finds nothing, because a fork copies blobs without encrypting them again, and a pass can miss
  // the copies.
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
  await reencryptSecret(database, prefix);
  await concealFingerprints(database);
  await database.writeLive((tx) => tx.deleteFrom('deltas').where('data', 'not like', `${prefix}%`).execute());
  await scrubOverwritten(database);
  if (database.kind === 'sqlite') {
    // Scrubbing does not wait for other processes, and the write-ahead logs must not keep the old values.
    const checkpoint = sql<{ busy: number }>`pragma wal_checkpoint(truncate)`;
    const results = [await checkpoint.execute(database.db), await checkpoint.execute(database.live)];
    const why = "Another process keeps old values in the store's write-ahead log. Try again.";
    if (results.some(({ rows }) => rows[0]?.busy)) throw new PerdureError('unavailable', why);
  }
  return values;
}

/**
 * After `rekeyStore`, stops requiring each older key, unless an open run's Temporal history may still need it. Returns
 * the ids of those runs. With `keep`, every key stays required.
 */
export async function releaseKeys(database: Sql, id: string, { keep = false } = {}): Promise<string[]> {
  const waitingFor = new Set<string>();
  for (const [old, state] of await neededKeys(database.db)) {
    if (old === id) continue;
    const retiredAt = state === IN_USE ? Date.now() : Number(state);
    const open = database.db.selectFrom('runs').select('id').where('parent', 'is', null).where('status', 'in', OPEN);
    const runs = await open.where('created_at', '<=', retiredAt).execute();
    for (const run of runs) waitingFor.add(run.id);
    if (keep || runs.length > 0)
      await database.write((tx) => setMeta(tx, `key:${old}`, keep ? IN_USE : String(retiredAt)));
    else await database.write((tx) => deleteMeta(tx, `key:${old}`));
  }
  return [...waitingFor];
}

const reencrypt = ({ codec: { keyring } }: Sql, text: string) => encryptText(keyring, decryptText(keyring, text));

type Column = { table: string; key: string[]; column: string };

async function rekeyColumn(database: Sql, place: Column, prefix: string): Promise<number> {
  const [table, column] = [sql.table(place.table), sql.ref(place.column)];
  const key = sql.join(place.key.map((name) => sql.ref(name)));
  const start = sql`substr(${column}, 1, ${sql.lit(prefix.length)})`;

  // One row per transaction, so that no run waits long. A value that a worker changes meanwhile already has the current
  // key.
  const rewrite = (id: unknown[]) =>
    database.write(async (tx) => {
      const row = sql`(${key}) = (${sql.join(id)})`;
      const found = await sql<{ old: string }>`select ${column} as old from ${table} where ${row}`.execute(tx);
      for (const { old } of found.rows) {
        const fresh = reencrypt(database, old);
        await sql`update ${table} set ${column} = ${fresh} where ${row} and ${column} = ${old}`.execute(tx);
      }
    });

  // Pages through all rows. A query for only the stale rows could scan a whole table at once, and time out.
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

function reencryptSecret(database: Sql, prefix: string): Promise<void> {
  return database.write(async (tx) => {
    const stored = await getMeta(tx, SECRET);
    if (stored && !stored.startsWith(prefix)) await setMeta(tx, SECRET, reencrypt(database, stored));
  });
}

/** Encrypts the fingerprints of the runs that were started without a key, or by an earlier release. */
async function concealFingerprints(database: Sql): Promise<void> {
  const runs = database.db.selectFrom('runs').select(['id', 'fingerprint']).orderBy('id').limit(PAGE);
  const conceal = ({ id, fingerprint }: { id: string; fingerprint: string }) =>
    database.write((tx) => {
      const update = tx.updateTable('runs').set({ fingerprint: database.codec.conceal(fingerprint) });
      return update.where('id', '=', id).where('fingerprint', '=', fingerprint).execute();
    });
  for (let page = await runs.execute(); page.length > 0;) {
    await Promise.all(page.filter(({ fingerprint }) => fingerprint.length !== CONCEALED).map(conceal));
    page = await runs.where('id', '>', page.at(-1)!.id).execute();
  }
}
