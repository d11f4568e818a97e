import type { KnowledgeDb, Scope } from './tables.ts';

/** A chunk as the indexes take it. `vector` has length 1. */
export type Entry = { id: number; words: string; wordCount: number; vector?: Float32Array };

export type Match = { id: number; score: number };

/** What differs between SQLite and Postgres. Matches come best first. */
export interface Indexes {
  /** Makes what is missing, or says why it cannot. */
  prepare(tx: KnowledgeDb, base: number, vectors: boolean): Promise<void>;
  add(tx: KnowledgeDb, base: number, entries: Entry[]): Promise<void>;
  remove(tx: KnowledgeDb, base: number, ids: number[], vectors: boolean): Promise<void>;
  byWords(scope: Scope, terms: string[]): Promise<Match[]>;
  /** Only among the documents that `embedder` has embedded. */
  byVector(scope: Scope, embedder: string, vector: Float32Array): Promise<Match[]>;
}

/** How many chunks a keyword search scores, about, once it has that many to choose from. */
const KEYWORD_CANDIDATES = 3000;

/**
 * The terms that a chunk needs one of to be scored at all: the rarest, since they weigh most. Scoring every chunk that
 * has only a common word is what makes a keyword search slow. `counts` says how many chunks have each term.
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
