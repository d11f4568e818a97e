import { sql } from 'kysely';
import type { Database, Db } from '../database.ts';
import { script } from './script.ts';

/** The key in `meta` that says that SQLite's files may hold deleted text. Each deletion gives it a new value. */
export const UNSCRUBBED = 'unscrubbed';

const MARK = `replace into meta select '${UNSCRUBBED}', hex(randomblob(8))`;

/** For SQLite. A table needs this if its rows hold content and can be deleted without a run or a session. */
export async function scrubAfterDelete(tx: Db, table: string): Promise<void> {
  await sql.raw(`create trigger scrub_${table} after delete on ${table} begin ${MARK}; end`).execute(tx);
}

export async function erasure(tx: Db, kind: Database['kind']): Promise<void> {
  await script(
    tx,
    'create table namespaces (id text primary key, first_used bigint not null, last_used bigint not null)',
  );
  if (kind === 'postgres') return;
  for (const table of ['runs', 'sessions', 'blobs', 'memories', 'knowledge_documents'])
    await scrubAfterDelete(tx, table);
  // Asks for one scrub if an earlier release has deleted anything.
  await script(tx, `${MARK} from tombstones limit 1`);
}
