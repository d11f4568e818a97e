// The knowledge indexes on Postgres: `tsvector` for words, and pgvector for vectors.
import { type RawBuilder, sql } from 'kysely';
import { LOCK_STORE } from '../lock.ts';
import { script } from '../migrations/script.ts';
import { type DatabaseIndexes, leadingTerms, type Match } from './indexes.ts';
import { installPgvector, pgvectorSchema } from './pgvector.ts';
import { type Base, documentsIn, isFiltered, isWithin, type KnowledgeDb, type Scope, SPAN } from './tables.ts';

/** More than on SQLite, since pgvector's first pass reduces the query to sign bits too, which ranks less well. */
const VECTOR_CANDIDATES = 2000;
/** The parameters of BM25. */
const [K1, B] = [2, 0.75];

/** Looked up each time, since the extension can be moved while this process runs. */
const pgvectorIn = async (db: KnowledgeDb) => sql.id((await pgvectorSchema(db)) ?? 'public');
const literal = (schema: RawBuilder<unknown>, vector: Float32Array) => sql`${`[${vector.join()}]`}::${schema}.vector`;
const language = ({ encrypted }: Base) => sql.lit(encrypted ? 'simple' : 'english');
/** A query for any of the stems. A cast, unlike `to_tsquery`, does not stem them again. */
const anyOf = (stems: string[]) => sql`${stems.map((stem) => `'${stem}'`).join(' | ')}::tsquery`;

export function postgresIndexes(db: KnowledgeDb): DatabaseIndexes {
  return {
    async prepare(tx, _, vectors) {
      await LOCK_STORE.execute(tx);
      if (!(await exists(tx, 'knowledge_words'))) {
        await script(
          tx,
          `create table knowledge_words (
             id bigint primary key, base integer not null, length integer not null, words tsvector not null
           );
           create index knowledge_words_by_word on knowledge_words using gin (words)`,
        );
      }
      if (!vectors || (await exists(tx, 'knowledge_vectors'))) return;
      const schema = sql.id(await installPgvector(tx));
      await sql`
        create table knowledge_vectors (id bigint primary key, signs varbit not null, vector ${schema}.vector not null)
      `.execute(tx);
    },
    async add(tx, base, entries) {
      const words = entries.map(
        ({ id, words, wordCount }) => sql`(${id}, ${base.id}, ${wordCount}, to_tsvector(${language(base)}, ${words}))`,
      );
      await sql`insert into knowledge_words values ${sql.join(words)}`.execute(tx);
      if (!entries.some(({ vector }) => vector)) return;
      const schema = await pgvectorIn(tx);
      const vectors = entries.flatMap(({ id, vector }) =>
        vector ? sql`(${id}::bigint, ${literal(schema, vector)})` : [],
      );
      await sql`
        insert into knowledge_vectors select id, ${schema}.binary_quantize(vector), vector
        from (values ${sql.join(vectors)}) as given (id, vector)`.execute(tx);
    },
    async remove(tx, _, ids, vectors) {
      await sql`delete from knowledge_words where id = any(${ids})`.execute(tx);
      if (vectors) await sql`delete from knowledge_vectors where id = any(${ids})`.execute(tx);
    },
    // Postgres's vacuum purges deleted rows.
    purge: () => settle(db),
    // There is nothing to drop, since all bases share the tables.
    async drop() {},
    async vectorsOf(ids) {
      const found = sql<{ id: number; vector: string }>`
        select id, vector::text from knowledge_vectors where id = any(${ids})`;
      const { rows } = await found.execute(db);
      return new Map(rows.map(({ id, vector }) => [id, Float32Array.from(JSON.parse(vector) as number[])]));
    },
    byWords: (scope, terms) => byWords(db, scope, terms),
    async byVector(scope, embedder, vector) {
      const documents = documentsIn(db, scope).where('embedder', '=', embedder).select('id');
      const schema = await pgvectorIn(db);
      const query = literal(schema, vector);
      const found = sql<Match>`
        select id, -(vector operator(${schema}.<#>) ${query}) as score from knowledge_vectors where id in (
          select id from knowledge_vectors where id / ${sql.lit(SPAN)} in ${documents}
          order by signs operator(${schema}.<~>) ${schema}.binary_quantize(${query}) limit ${VECTOR_CANDIDATES}
        ) order by score desc, id limit ${scope.limit}`;
      return (await found.execute(db)).rows;
    },
  };
}

/**
 * Readies the tables for searches after a load, which autovacuum does only later, or never for a small change. New
 * entries of the word index wait in a list, and while that is long, Postgres reads the whole table for each word of a
 * query. Only the index's owner may merge the list.
 */
async function settle(db: KnowledgeDb): Promise<void> {
  const merging = sql<{ pages: number }>`
    select gin_clean_pending_list(oid) as pages from pg_class
    where oid = to_regclass('knowledge_words_by_word') and pg_has_role(relowner, 'usage')`;
  if (!(await merging.execute(db)).rows[0]?.pages) return;
  await sql`analyze (skip_locked) knowledge_words (base), knowledge_documents, knowledge_labels`.execute(db);
}

async function exists(tx: KnowledgeDb, table: string): Promise<boolean> {
  return (await sql`select 1 where to_regclass(${table}) is not null`.execute(tx)).rows.length > 0;
}

/** BM25 is worked out here, since Postgres's own ranking takes no account of how rare a word is. */
async function byWords(db: KnowledgeDb, scope: Scope, terms: string[]): Promise<Match[]> {
  const counting = sql<{ stem: string; count: number }>`
    select stem, (
      select count(*)::int from knowledge_words where base = ${scope.base.id} and words @@ quote_literal(stem)::tsquery
    ) as count from unnest(tsvector_to_array(to_tsvector(${language(scope.base)}, ${terms.join(' ')}))) as stem`;
  const totals = documentsIn(db, { base: scope.base }).select([
    sql<number>`sum(chunks)::float8`.as('chunks'),
    sql<number>`sum(words)::float8`.as('words'),
  ]);
  const [{ rows }, { chunks, words }] = await Promise.all([counting.execute(db), totals.executeTakeFirstOrThrow()]);
  if (rows.length === 0 || !words) return [];

  const stems = rows.map(({ stem }) => stem);
  const rarities = rows.map(({ count }) => Math.log(1 + (Math.max(chunks - count, 0) + 0.5) / (count + 0.5)));
  const leading = isFiltered(scope) ? stems : leadingTerms(new Map(rows.map(({ stem, count }) => [stem, count])));
  const found = sql<Match>`
    select id, (
      select sum(
        (${rarities}::float8[])[array_position(${stems}::text[], lexeme)] * cardinality(positions)
        / (cardinality(positions) + ${K1 * (1 - B)}::float8 + length * ${(K1 * B * chunks) / words}::float8)
      ) from unnest(ts_filter(setweight(words, 'A', ${stems}::text[]), '{a}'))
    ) as score
    from knowledge_words where base = ${scope.base.id} and words @@ ${anyOf(leading)} and ${isWithin(db, scope, 'id')}
    order by score desc, id limit ${scope.limit}`;
  return (await found.execute(db)).rows;
}
