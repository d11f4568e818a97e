// The interface that SQLite and Postgres both implement, and the helpers that most queries use.
import type { InsertQueryBuilder, InsertResult, Kysely } from 'kysely';
import { upgradeState } from '../core/upgrade.ts';
import type { Codec, Encoded } from './encryption/codec.ts';
import type { LiveTables, Tables } from './tables.ts';

export type { Encoded };

/**
 * A scope is what owns blobs, snapshots and doubts: a session, or a root run that has no session. The scope of such a
 * run is this prefix and the run's id.
 */
export const RUN_SCOPE = 'run:';

/** The id of the run whose scope this is, or undefined for a session's scope. */
export const runOf = (scope: string) => (scope.startsWith(RUN_SCOPE) ? scope.slice(RUN_SCOPE.length) : undefined);

export type Db = Kysely<Tables>;

/** A row of `runs`, as `selectRuns` reads it. */
export type RunRow = Omit<Tables['runs'], 'turn'> & {
  /** A root run's position in its session, from 1. Null for a subagent, and for a run with no session. */
  position: number | null;
};

export const selectRuns = (db: Db) => db.selectFrom('runs').selectAll().select('turn as position');

/** What a caller knows about its write. Each saves round trips to Postgres. */
export type WriteHints = {
  /** It adds no events, so no reader needs to be told of it. */
  isQuiet?: boolean;
  /** Only one of its statements changes a row, so it needs no transaction. */
  isSingle?: boolean;
};

/** What differs between SQLite and Postgres. */
export interface Database {
  kind: 'sqlite' | 'postgres';
  /** The path of SQLite's main file. */
  file?: string;
  /** For reading. Inside `write`, use its argument instead: SQLite has one connection. */
  db: Db;
  /** A transaction that is on disk when it resolves. */
  write<T>(work: (tx: Db) => Promise<T>, hints?: WriteHints): Promise<T>;
  /** For reading the tables that need not survive a crash. */
  live: Kysely<LiveTables>;
  /** Writes to `live`, not always as one transaction. Rows become visible in the order of their ids. */
  writeLive(work: (tx: Kysely<LiveTables>) => Promise<unknown>): Promise<void>;
  /** Calls `changed` soon after any process has written. Returns the function that unsubscribes. */
  subscribe(changed: () => void): () => void;
  /** Removes deleted text from SQLite's files now. Otherwise that happens about a second after a deletion. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}

/** The database, with the codec that encodes and encrypts its content. */
export interface Sql extends Database {
  codec: Codec;
}

/** Splits a list into parts that fit in one statement's parameters. */
export function* chunks<T>(items: T[], size = 500): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** Runs the insert, skipping the rows whose key exists. Returns whether it added any. */
export async function insertNew<Table extends keyof Tables>(insert: InsertQueryBuilder<Tables, Table, InsertResult>) {
  return Boolean((await insert.onConflict((same) => same.doNothing()).executeTakeFirst()).numInsertedOrUpdatedRows);
}

/** The state in a run's row, in the current format. */
export const stateIn = ({ codec }: Sql, run: Pick<RunRow, 'state'>) => upgradeState(codec.decode(run.state));
