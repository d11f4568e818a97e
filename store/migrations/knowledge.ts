import type { Database, Db } from '../database.ts';
import { script } from './script.ts';

/** The tables of the search indexes are made on first use, since Postgres may lack pgvector. */
export function knowledge(tx: Db, kind: Database['kind']): Promise<void> {
  const id = kind === 'sqlite' ? 'integer primary key autoincrement' : 'bigserial primary key';
  return script(
    tx,
    `
    create table knowledge (
      id ${id}, name text not null unique, version integer not null, fingerprint text, embedder text
    );
    create table knowledge_documents (
      id ${id}, base integer not null, key text not null, origin text not null, hash text not null, embedder text,
      live integer not null, chunks integer not null, words integer not null, data text not null
    );
    create index knowledge_documents_by_key on knowledge_documents (base, live, key);
    create table knowledge_labels (label text not null, document bigint not null, primary key (label, document));
    create index knowledge_labels_by_document on knowledge_labels (document);
    create table knowledge_chunks (id ${kind === 'sqlite' ? 'integer' : 'bigint'} primary key, data text not null);
    create table knowledge_tasks (
      load text not null, position integer not null, outcome text, data text not null, primary key (load, position)
    );
    create index knowledge_tasks_by_outcome on knowledge_tasks (load, outcome, position)`,
  );
}
