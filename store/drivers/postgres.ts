import type { Socket } from 'node:net';
import { Kysely, PostgresDialect, type PostgresPoolClient } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Client, ClientBase, ClientConfig, Pool } from 'pg';
import { PerdureError } from '../../agents/errors.ts';
import { importOptional } from '../../agents/optional.ts';
import { messageOf } from '../../util/errors.ts';
import type { Database } from '../database.ts';
import type { LiveTables, Tables } from '../tables.ts';

const CONNECTIONS = 10;
const CONNECT_MS = 10_000;
/** A connection that is silent for this long is closed, and the pool makes a new one. */
const SILENCE_MS = 60_000;
/** Readers look this often even if no notice comes, since a writer can die between its commit and its notice. */
const POLL_MS = 1000;
/** A statement is prepared once it has been run `afterUses` times, until there are `most` prepared statements. */
const PREPARED = { most: 200, afterUses: 5 };
/** Writes, and reads by key. The best plan for a list or a search depends on its values, so those are planned each time. */
const PREPARABLE =
  /^(insert|update|with "\w+" as \(insert)|^select .* where "(id|scope|run|call|key)" (=|in) (?!.*order by)/;
/** After a migration has added a column, a prepared `select *` fails with this code for as long as its connection lasts. */
const COLUMNS_CHANGED = '0A000';

/**
 * The timeout frees the locks of a worker that froze in a transaction. The last two settings override the server's
 * defaults: the locking relies on `read committed`, and a claim must be on disk before its tool runs.
 */
const SETTINGS = `
  select set_config('search_path', concat_ws(', ', 'perdure', nullif(current_setting('search_path'), '')), false);
  set idle_in_transaction_session_timeout = '10s';
  set default_transaction_isolation = 'read committed';
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`;

/** A schema of its own lets the store share a database with tables called `sessions` or `events`. */
const CREATE_SCHEMA = `
  do $$ begin
    perform pg_advisory_xact_lock(hashtext('perdure'));
    if not exists (select from pg_namespace where nspname = 'perdure') then create schema perdure; end if;
  end $$`;

export async function openPostgres(url: string): Promise<Database> {
  const pg = await importOptional<typeof import('pg')>('pg', 'A Postgres store');
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const config: ClientConfig = {
    connectionString: url,
    fallback_application_name: 'perdure',
    connectionTimeoutMillis: CONNECT_MS,
    types,
  };
  const newClient = () => new pg.Client(config);
  const place = placeOf(newClient);
  // oxlint-disable-next-line typescript/no-misused-promises -- the pool does await `onConnect`
  const pool = new pg.Pool({ ...config, max: CONNECTIONS, allowExitOnIdle: true, onConnect: prepare });
  pool.on('error', ignore);

  try {
    await pool.query(CREATE_SCHEMA);
  } catch (error) {
    await pool.end();
    throw new PerdureError('unavailable', `Cannot open the store at ${place}: ${causeOf(error)}. Check PERDURE_STORE.`);
  }

  const nameOf = statementNames();
  const dialect = new PostgresDialect({
    pool: { connect: () => borrow(pool, place, nameOf), end: () => pool.end(), options: {} },
  });
  const db = new Kysely<Tables>({ dialect });
  const live = new Kysely<LiveTables>({ dialect });
  const notices = new Notices(pool, newClient);
  return {
    kind: 'postgres',
    db,
    live,
    write(work, { isQuiet, isSingle } = {}) {
      const written = isSingle ? work(db) : db.transaction().execute(work);
      return isQuiet ? written : notices.after(written);
    },
    // No transaction, so that the lock that orders deltas is released without a round trip to this process.
    writeLive: (work) => notices.after(work(live)).then(ignore),
    subscribe: (changed) => notices.subscribe(changed),
    // Only the Postgres server can clean up its files.
    scrub: async () => {},
    close: () => notices.close().then(() => (pool.ending ? undefined : pool.end())),
  };
}

function placeOf(client: () => Client): string {
  try {
    const { host, port, database } = client();
    return `${host}:${port}/${database}`;
  } catch (error) {
    const advice = 'Percent-encode any of / ? # @ in its password.';
    throw new PerdureError('invalid_config', `The store's URL cannot be used: ${causeOf(error)}. ${advice}`);
  }
}

async function prepare(client: ClientBase): Promise<void> {
  // A failure also rejects the query that is running. An `error` event with no listener would end the process.
  client.on('error', ignore);
  const socket = (client as Client).connection.stream as Socket;
  socket.setTimeout(SILENCE_MS, () => socket.destroy(new Error('The store has stopped answering.')));
  await client.query(SETTINGS);
}

/**
 * Names the statements that are run often. A connection prepares a named statement once, and parsing and planning cost
 * Postgres more than running most of these.
 */
function statementNames(): (text: string) => string | undefined {
  const names = new Map<string, string>();
  const uses = new LRUCache<string, number>({ max: 500 });
  return (text) => {
    if (names.has(text) || names.size >= PREPARED.most || !PREPARABLE.test(text)) return names.get(text);
    const count = (uses.get(text) ?? 0) + 1;
    uses.set(text, count);
    if (count >= PREPARED.afterUses) names.set(text, `perdure_${names.size}`);
    return names.get(text);
  };
}

async function borrow(
  pool: Pool,
  place: string,
  nameOf: (text: string) => string | undefined,
): Promise<PostgresPoolClient> {
  const client = await pool.connect().catch((error: unknown) => {
    throw new Error(`The store at ${place} does not answer: ${causeOf(error)}.`);
  });
  // Postgres refuses NUL even in a comparison. Content never holds one, but a name that is looked up may.
  const clean = (value: unknown) => (typeof value === 'string' ? value.replaceAll('\0', '\uFFFD') : value);
  let isOutdated = false;
  const query = (text: string, values: unknown[]) =>
    client.query({ text, name: nameOf(text), values: values.map(clean) }).catch((error: { code?: string }) => {
      isOutdated ||= error.code === COLUMNS_CHANGED;
      throw error;
    });
  return {
    query,
    release: (discard?: boolean) => client.release(discard || isOutdated),
  } as unknown as PostgresPoolClient;
}

function causeOf(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}

function ignore(): void {}

/** Tells every process that something was written, by Postgres's LISTEN and NOTIFY. */
class Notices {
  readonly #pool: Pool;
  readonly #newClient: () => Client;
  readonly #subscribers = new Set<() => void>();
  #listener: Client | undefined;
  #poll: NodeJS.Timeout | undefined;
  #sent: Promise<unknown> = Promise.resolve();
  #isDue = false;

  constructor(pool: Pool, newClient: () => Client) {
    this.#pool = pool;
    this.#newClient = newClient;
  }

  /** Notifies once `write` has committed. A NOTIFY inside the transaction would serialise all commits on the server. */
  async after<T>(write: Promise<T>): Promise<T> {
    const value = await write;
    this.#announce();
    if (!this.#isDue) this.#sent = this.#sent.then(() => this.#send()).catch(ignore);
    this.#isDue = true;
    return value;
  }

  /** The listening connection stays open without subscribers, since readers subscribe anew for every event. */
  subscribe(changed: () => void): () => void {
    this.#subscribers.add(changed);
    if (!this.#poll) {
      this.#poll = setInterval(() => void this.#listen(), POLL_MS).unref();
      void this.#listen();
    }
    return () => this.#subscribers.delete(changed);
  }

  async close(): Promise<void> {
    clearInterval(this.#poll);
    this.#listener?.connection.stream.destroy();
    await this.#sent;
  }

  #send(): Promise<unknown> {
    this.#isDue = false;
    return this.#pool.query('notify perdure');
  }

  #announce(): void {
    for (const changed of this.#subscribers) changed();
  }

  async #listen(): Promise<void> {
    this.#announce();
    if (this.#listener) return;
    const client = (this.#listener = this.#newClient());
    client.on('notification', () => this.#announce());
    client.on('error', () => client.connection.stream.destroy());
    client.on('end', () => (this.#listener = undefined));
    try {
      await client.connect();
      (client.connection.stream as Socket).unref();
      await prepare(client);
      await client.query('listen perdure');
      this.#announce();
    } catch {
      client.connection.stream.destroy();
    }
  }
}
