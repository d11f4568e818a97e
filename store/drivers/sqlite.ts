import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync, type SQLInputValue } from 'node:sqlite';
import { Kysely, sql, SqliteDialect, type SqliteStatement } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Database, Db } from '../database.ts';
import type { LiveTables, Tables } from '../tables.ts';
import { scrubbing } from './sqlite-scrubbing.ts';

/** How often a process with live readers looks for other processes' writes. */
const POLL_MS = 4;

/** The live channel has a file of its own, so that tokens never wait for the disk or for the log's lock. */
export function openSqlite(file: string): Database {
  const main = connect<Tables>(file, 'FULL');
  const live = connect<LiveTables>(`${file}-live`, 'OFF');
  const listeners = new Set<() => void>();
  const announce = () => listeners.forEach((listener) => listener());
  const scrubs = scrubbing(main, live);

  return {
    kind: 'sqlite',
    file,
    db: main.db,
    live: live.db,
    write: groupCommits(main.db, () => {
      announce();
      scrubs.afterWrite();
    }),
    writeLive: (work) => live.db.transaction().execute(work).then(announce).then(scrubs.afterLiveWrite),
    scrub: scrubs.now,
    subscribe(changed) {
      const version = () => `${main.version()} ${live.version()}`;
      let seen = version();
      const poll = setInterval(() => seen !== (seen = version()) && changed(), POLL_MS);
      listeners.add(changed);
      return () => {
        clearInterval(poll);
        listeners.delete(changed);
      };
    },
    async close() {
      await scrubs.beforeClose();
      await Promise.all([main.db.destroy(), live.db.destroy()]);
    },
  };
}

/** Adapts a `node:sqlite` connection to Kysely, and caches its prepared statements. */
export function kyselyOver<Schema>(sqlite: DatabaseSync): Kysely<Schema> {
  const statements = new LRUCache<string, SqliteStatement>({ max: 200 });
  const prepare = (text: string): SqliteStatement => {
    // `begin immediate` waits for the write lock. A plain `begin` would fail if another process wrote after its first
    // read.
    const statement = sqlite.prepare(text === 'begin' ? 'begin immediate' : text);
    const prepared: SqliteStatement = {
      reader: statement.columns().length > 0,
      all: (values) => statement.all(...(values as SQLInputValue[])),
      run: (values) => statement.run(...(values as SQLInputValue[])),
      iterate: (values) => statement.iterate(...(values as SQLInputValue[])),
    };
    statements.set(text, prepared);
    return prepared;
  };
  const database = { prepare: (text: string) => statements.get(text) ?? prepare(text), close: () => sqlite.close() };
  return new Kysely<Schema>({ dialect: new SqliteDialect({ database }) });
}

function connect<Schema>(file: string, synchronous: 'FULL' | 'OFF') {
  mkdirSync(dirname(file), { recursive: true });
  createPrivately(file);
  const sqlite = new DatabaseSync(file, { timeout: 5000 });
  useWal(sqlite);
  sqlite.exec(`pragma synchronous = ${synchronous}; pragma secure_delete = on`);
  const dataVersion = sqlite.prepare('pragma data_version');
  return { sqlite, db: kyselyOver<Schema>(sqlite), version: () => Number(dataVersion.get()?.data_version) };
}

/**
 * Creates the file for its owner only. It never opens an existing file: closing that would release the POSIX locks of
 * this process's other connections.
 */
function createPrivately(file: string): void {
  try {
    closeSync(openSync(file, 'wx', 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** Switching to WAL ignores the busy timeout, so processes that create a store at the same time have to try again. */
function useWal(sqlite: DatabaseSync): void {
  for (const giveUpAt = Date.now() + 5000; ;) {
    try {
      return sqlite.exec('pragma journal_mode = wal');
    } catch (error) {
      if (!/locked/.test(String(error)) || Date.now() > giveUpAt) throw error;
    }
  }
}

type Job = { work(tx: Db): Promise<unknown>; resolve(value: never): void; reject(error: unknown): void };

/**
 * Writes that arrive together share one commit, and so one wait for the disk. A savepoint lets each fail on its own.
 */
function groupCommits(db: Db, committed: () => void): Database['write'] {
  const queue: Job[] = [];

  async function perform(tx: Db, job: Job): Promise<() => void> {
    const value = await job.work(tx);
    return () => job.resolve(value as never);
  }

  async function attempt(tx: Db, job: Job): Promise<() => void> {
    await sql`savepoint job`.execute(tx);
    try {
      return await perform(tx, job);
    } catch (error) {
      job.reject(error);
      await sql`rollback to job`.execute(tx);
      return () => {};
    }
  }

  async function commit(jobs: Job[]): Promise<void> {
    const answers: (() => void)[] = [];
    await db.transaction().execute(async (tx) => {
      for (const job of jobs) answers.push(await (jobs.length > 1 ? attempt(tx, job) : perform(tx, job)));
    });
    answers.forEach((answer) => answer());
    committed();
  }

  function flush(): void {
    const jobs = queue.splice(0);
    commit(jobs).catch((error: unknown) => jobs.forEach((job) => job.reject(error)));
  }

  return (work) =>
    new Promise((resolve, reject) => {
      if (queue.push({ work, resolve, reject }) === 1) setImmediate(flush);
    });
}
