import { sql } from 'kysely';
import type { Db } from '../database.ts';
import { script } from '../migrations/script.ts';
import type { Indexes } from './indexes.ts';
import type { Searches } from './sqlite-thread.ts';
import { Thread } from './thread.ts';
import { signsOf } from './vectors.ts';

/** Each knowledge has its own, so that the words of one do not weigh on another's. */
export const wordsTable = (base: number) => `knowledge_words_${base}`;

export async function sqliteIndexes(db: Db): Promise<Indexes> {
  const { rows } = await sql<{ file: string }>`select file from pragma_database_list where name = 'main'`.execute(db);
  const [words, vectors] = [0, 1].map(() => new Thread<Searches>('sqlite-thread', import.meta.url, rows[0]!.file));
  return {
    prepare: (tx, base) =>
      script(
        tx,
        `
        create virtual table if not exists ${wordsTable(base)} using fts5 (
          words, content = '', contentless_delete = 1, tokenize = "porter unicode61 categories 'L* M* N*'"
        );
        create table if not exists knowledge_vectors (id integer primary key, signs blob not null, vector blob not null);
        create index if not exists knowledge_signs on knowledge_vectors (id, signs)`,
      ),
    async add(tx, base, entries) {
      for (const { id, words, vector } of entries) {
        await sql`insert into ${sql.id(wordsTable(base))} (rowid, words) values (${BigInt(id)}, ${words})`.execute(tx);
        if (vector) await sql`insert into knowledge_vectors values (${id}, ${signsOf(vector)}, ${vector})`.execute(tx);
      }
    },
    async remove(tx, base, ids) {
      const listed = sql`(select value from json_each(${JSON.stringify(ids)}))`;
      await sql`delete from ${sql.id(wordsTable(base))} where rowid in ${listed}`.execute(tx);
      await sql`delete from knowledge_vectors where id in ${listed}`.execute(tx);
    },
    byWords: (...args) => words!.call('byWords', ...args),
    byVector: (...args) => vectors!.call('byVector', ...args),
  };
}
