import { sql } from 'kysely';
import { messageOf, PerdureError } from '../../agents/errors.ts';
import { script } from '../migrations/script.ts';
import { type Indexes, leadingTerms, type Match } from './indexes.ts';
import { documentsIn, isFiltered, isWithin, type KnowledgeDb, type Scope, SPAN } from './tables.ts';

/** More than on SQLite, since pgvector compares bits with bits. */
const VECTOR_CANDIDATES = 2000;
const [K1, B] = [2, 0.75];

/** Postgres's codes for an extension that is not installed, and for one that this role may not create. */
const NO_EXTENSION = ['0A000', '58P01', '42501'];

const literal = (vector: Float32Array) => sql`${`[${vector.join()}]`}::vector`;
/** The stems are not stemmed again. */
const anyOf = (stems: string[]) => sql`${stems.map((stem) => `'${stem}'`).join(' | ')}::tsquery`;

export function postgresIndexes(db: KnowledgeDb): Indexes {
  return {
    async prepare(tx, _, vectors) {
      await sql`select pg_advisory_xact_lock(hashtext('perdure'))`.execute(tx);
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
      await sql`create extension if not exists vector`.execute(tx).catch((error: { code: string }) => {
        if (!NO_EXTENSION.includes(error.code)) throw error;
        const fix = "Install it and run CREATE EXTENSION vector, or use search: 'keyword' with no embedder.";
        throw new PerdureError(
          'invalid_config',
          `Vector search on Postgres needs pgvector (${messageOf(error)}). ${fix}`,
        );
      });
      await sql`create table knowledge_vectors (id bigint primary key, signs varbit not null, vector vector not null)`.execute(
        tx,
      );
    },
    async add(tx, base, entries) {
      const words = entries.map(
        ({ id, words, wordCount }) => sql`(${id}, ${base}, ${wordCount}, to_tsvector('english', ${words}))`,
      );
      await sql`insert into knowledge_words values ${sql.join(words)}`.execute(tx);
      const vectors = entries.flatMap(({ id, vector }) => (vector ? sql`(${id}::bigint, ${literal(vector)})` : []));
      if (vectors.length === 0) return;
      await sql`
        insert into knowledge_vectors select id, binary_quantize(vector), vector
        from (values ${sql.join(vectors)}) as given (id, vector)`.execute(tx);
    },
    async remove(tx, _, ids, vectors) {
      await sql`delete from knowledge_words where id = any(${ids})`.execute(tx);
      if (vectors) await sql`delete from knowledge_vectors where id = any(${ids})`.execute(tx);
    },
    byWords: (scope, terms) => byWords(db, scope, terms),
    async byVector(scope, embedder, vector) {
      const documents = documentsIn(db, scope).where('embedder', '=', embedder).select('id');
      const found = sql<Match>`
        select id, -(vector <#> ${literal(vector)}) as score from knowledge_vectors where id in (
          select id from knowledge_vectors where id / ${sql.lit(SPAN)} in ${documents}
          order by signs <~> binary_quantize(${literal(vector)}) limit ${VECTOR_CANDIDATES}
        ) order by score desc, id limit ${scope.limit}`;
      return (await found.execute(db)).rows;
    },
  };
}

async function exists(tx: KnowledgeDb, table: string): Promise<boolean> {
  return (await sql`select 1 where to_regclass(${table}) is not null`.execute(tx)).rows.length > 0;
}

/** BM25 is worked out here, since Postgres's own ranking takes no account of how rare a word is. */
async function byWords(db: KnowledgeDb, scope: Scope, terms: string[]): Promise<Match[]> {
  const counting = sql<{ stem: string; count: number }>`
    select stem, (
      select count(*)::int from knowledge_words where base = ${scope.base.id} and words @@ quote_literal(stem)::tsquery
    ) as count from unnest(tsvector_to_array(to_tsvector('english', ${terms.join(' ')}))) as stem`;
  const totals = documentsIn(db, { base: scope.base, filter: {} }).select([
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
