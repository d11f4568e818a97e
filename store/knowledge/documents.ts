import type { Metadata } from '../../agents/knowledge.ts';
import { chunks as slices, type Sql } from '../database.ts';
import { digest } from '../hash.ts';
import type { Entry, Indexes } from './indexes.ts';
import { postgresIndexes } from './postgres.ts';
import { sqliteIndexes } from './sqlite.ts';
import { type Base, documentsIn, type KnowledgeDb, labelsOf, own, SPAN } from './tables.ts';

export type About = { source: string; title?: string; metadata: Metadata };
export type Chunk = { heading?: string; text: string } & Omit<Entry, 'id'>;
export type Document = About & { origin: string; hash: string; embedder?: string; chunks: Chunk[] };

/** Chunks in one transaction. SQLite writes on the event loop, so this is how long other work can be held up. */
const SLICE = 64;

const opened = new WeakMap<Sql, Indexes>();

export async function indexesOf(sql: Sql): Promise<Indexes> {
  const indexes =
    opened.get(sql) ?? (sql.kind === 'sqlite' ? await sqliteIndexes(sql.db) : postgresIndexes(own(sql.db)));
  if (!opened.has(sql)) opened.set(sql, indexes);
  return opened.get(sql)!;
}

export function findBase(sql: Sql, name: string): Promise<Base | undefined> {
  return own(sql.db).selectFrom('knowledge').selectAll().where('name', '=', name).executeTakeFirst();
}

/** The documents of one knowledge. A new version is written out of sight, and takes the old one's place at once. */
export class Documents {
  readonly #sql: Sql;
  readonly #indexes: Indexes;
  readonly #base: Base;

  /** Creates the knowledge if it is new. */
  static async open(sql: Sql, name: string, vectors: boolean): Promise<Documents> {
    const indexes = await indexesOf(sql);
    const base = await sql.write(async (db) => {
      const insert = own(db).insertInto('knowledge').values({ name, version: 0 });
      const upsert = insert.onConflict((same) => same.column('name').doUpdateSet({ name }));
      const row = await upsert.returningAll().executeTakeFirstOrThrow();
      await indexes.prepare(own(db), row.id, vectors);
      return row;
    });
    return new Documents(sql, indexes, base);
  }

  private constructor(sql: Sql, indexes: Indexes, base: Base) {
    this.#sql = sql;
    this.#indexes = indexes;
    this.#base = base;
  }

  async hashOf(source: string): Promise<string | undefined> {
    return (await this.#live().select('hash').where('key', '=', digest(source)).executeTakeFirst())?.hash;
  }

  async *list(): AsyncGenerator<{ key: string; origin: string }[]> {
    for (let after = ''; ;) {
      const page = await this.#live()
        .select(['key', 'origin'])
        .where('key', '>', after)
        .orderBy('key')
        .limit(1000)
        .execute();
      if (page.length === 0) return;
      yield page;
      after = page.at(-1)!.key;
    }
  }

  async put({ origin, hash, embedder, chunks, ...about }: Document): Promise<void> {
    const { codec } = this.#sql;
    const key = digest(about.source);
    const words = chunks.reduce((total, chunk) => total + chunk.wordCount, 0);
    const id = await this.#write(async (tx) => {
      const row = { base: this.#base.id, key, origin, hash, embedder: embedder ?? null, chunks: chunks.length, words };
      const insert = tx.insertInto('knowledge_documents').values({ ...row, live: 0, data: codec.encode(about) });
      const { id: document } = await insert.returning('id').executeTakeFirstOrThrow();
      const labels = Object.entries(about.metadata).flatMap(([name, values]) => labelsOf(name, values));
      for (const label of labels) await tx.insertInto('knowledge_labels').values({ label, document }).execute();
      return document;
    });

    const numbered = chunks.map((chunk, position) => ({ ...chunk, id: id * SPAN + position }));
    for (const slice of slices(numbered, SLICE)) {
      await this.#write(async (tx) => {
        await this.#setLive(tx, id, 0);
        const rows = slice.map(({ id, heading, text }) => ({ id, data: codec.encode({ heading, text }) }));
        await tx.insertInto('knowledge_chunks').values(rows).execute();
        await this.#indexes.add(tx, this.#base.id, slice);
      });
    }
    await this.#replace(key, id);
  }

  remove(key: string): Promise<void> {
    return this.#replace(key);
  }

  /** Clears away what a crash left half-written, and notes which definition the documents now stand for. */
  async finish(fingerprint: string, embedder: string | undefined): Promise<void> {
    const hidden = own(this.#sql.db)
      .selectFrom('knowledge_documents')
      .where('base', '=', this.#base.id)
      .where('live', '=', 0);
    for (const { id } of await hidden.select('id').execute()) await this.#erase(id);
    const loaded = { fingerprint, embedder: embedder ?? null };
    await this.#write((tx) => tx.updateTable('knowledge').set(loaded).where('id', '=', this.#base.id).execute());
  }

  async #replace(key: string, next?: number): Promise<void> {
    const replaced = await this.#write(async (tx) => {
      // This also makes two loads take turns.
      const base = tx.updateTable('knowledge').where('id', '=', this.#base.id);
      await base.set((row) => ({ version: row('version', '+', 1) })).execute();
      const old = await this.#live(tx).select('id').where('key', '=', key).executeTakeFirst();
      if (old) await this.#setLive(tx, old.id, 0);
      if (next) await this.#setLive(tx, next, 1);
      return old;
    });
    if (replaced) await this.#erase(replaced.id);
  }

  /** Locks the version, and fails if another load has taken it for a leftover. */
  async #setLive(tx: KnowledgeDb, id: number, live: 0 | 1): Promise<void> {
    const update = tx.updateTable('knowledge_documents').set({ live }).where('id', '=', id).where('hash', '!=', '');
    if (!(await update.executeTakeFirst()).numUpdatedRows) throw new Error('Another load got in the way.');
  }

  /** Erases a version that is not live, a slice at a time. Its blank hash keeps it from ever going live. */
  async #erase(id: number): Promise<void> {
    const eraseSome = async (tx: KnowledgeDb) => {
      const doom = tx.updateTable('knowledge_documents').set({ hash: '' }).where('id', '=', id).where('live', '=', 0);
      const doomed = await doom.returning('embedder').executeTakeFirst();
      if (!doomed) return false;
      const left = tx
        .selectFrom('knowledge_chunks')
        .where('id', '>=', id * SPAN)
        .where('id', '<', (id + 1) * SPAN);
      const erased = tx.deleteFrom('knowledge_chunks').where('id', 'in', left.select('id').limit(SLICE));
      const ids = (await erased.returning('id').execute()).map((chunk) => chunk.id);
      await this.#indexes.remove(tx, this.#base.id, ids, doomed.embedder !== null);
      if (ids.length === SLICE) return true;
      await tx.deleteFrom('knowledge_labels').where('document', '=', id).execute();
      await tx.deleteFrom('knowledge_documents').where('id', '=', id).execute();
      return false;
    };
    while (await this.#write(eraseSome));
  }

  #live(db = own(this.#sql.db)) {
    return documentsIn(db, { base: this.#base, filter: {} });
  }

  #write<T>(work: (tx: KnowledgeDb) => Promise<T>): Promise<T> {
    return this.#sql.write((tx) => work(own(tx)));
  }
}
