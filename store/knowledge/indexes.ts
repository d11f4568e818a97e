// The interface of the keyword and vector indexes, which SQLite, Postgres and encrypted bases each implement.
import type { Base, KnowledgeDb, Scope } from './tables.ts';

/** A chunk as the indexes take it. `vector` has length 1. */
export type Entry = { id: number; words: string; wordCount: number; vector?: Float32Array };

export type Match = { id: number; score: number };

/** Matches come best first. */
export interface Indexes {
  /** Creates the index tables that are missing. Throws if it cannot, for example without pgvector. */
  prepare(tx: KnowledgeDb, base: Base, vectors: boolean): Promise<void>;
  add(tx: KnowledgeDb, base: Base, entries: Entry[]): Promise<void>;
  remove(tx: KnowledgeDb, base: Base, ids: number[], vectors: boolean): Promise<void>;
  /** Runs at the end of a load. Clears out what `remove` has only marked as removed, and merges what `add` has left. */
  purge(base: Base): Promise<void>;
  /** Undoes `prepare`. */
  drop(tx: KnowledgeDb, base: Base): Promise<void>;
  byWords(scope: Scope, terms: string[]): Promise<Match[]>;
  /** Only among the documents that `embedder` has embedded. */
  byVector(scope: Scope, embedder: string, vector: Float32Array): Promise<Match[]>;
}

/** The database's own indexes. For an encrypted base they get tokens in place of words, and do not stem them. */
export interface DatabaseIndexes extends Indexes {
  vectorsOf(ids: number[]): Promise<Map<number, Float32Array>>;
  /** Searches encrypted vectors in a thread, for a database that would read them on the event loop. */
  byEncryptedVector?: Indexes['byVector'];
}

/** Roughly how many chunks a keyword search scores when more than that match. */
const KEYWORD_CANDIDATES = 3000;

/**
 * Picks the rarest terms, which weigh most. Only chunks with at least one of them are scored, since scoring every chunk
 * that has a common word is slow. `counts` says how many chunks have each term.
 */
export function leadingTerms(counts: Map<string, number>): string[] {
  const leading: string[] = [];
  let candidates = 0;
  for (const [term, count] of [...counts].sort((a, b) => a[1] - b[1])) {
    if (candidates >= KEYWORD_CANDIDATES) break;
    leading.push(term);
    candidates += count;
  }
  return leading;
}
