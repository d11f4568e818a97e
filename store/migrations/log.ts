import type { Kysely } from 'kysely';
import type { Database, Db } from '../database.ts';
import type { LiveTables } from '../tables.ts';
import { script } from './script.ts';

const DELTAS = 'root text not null, source text not null, created_at bigint not null, data text not null';
export const WORKERS = 'id text primary key, calls text not null, seen_at bigint not null';

export async function log(tx: Db, kind: Database['kind']): Promise<void> {
  await script(
    tx,
    `
    create table sessions (
      id text primary key, "user" text, scope text not null, turns integer not null, cleared integer not null,
      created_at bigint not null, updated_at bigint not null
    );
    create index sessions_by_scope on sessions (scope);
    create index sessions_by_time on sessions (updated_at, id);
    create index sessions_by_user on sessions ("user", updated_at, id);

    create table runs (
      id text primary key, root text not null, parent text, agent text not null, "user" text, session text,
      turn integer, scope text not null, fingerprint text not null, title text not null,
      status text not null, stopping integer not null, pending integer not null,
      first text, head text, since text, seq integer not null,
      origin text not null, writer text not null, retired text not null,
      created_at bigint not null, updated_at bigint not null, state text not null
    );
    create index runs_by_root on runs (root);
    create index runs_by_turn on runs (session, turn) where session is not null;
    create index runs_open on runs (session, turn)
      where session is not null and status in ('queued', 'running', 'waiting');
    create index runs_by_session on runs (session, created_at, id) where session is not null and parent is null;
    create index runs_by_time on runs (created_at, id) where parent is null;
    create index runs_by_agent on runs (agent, created_at, id) where parent is null;
    create index runs_by_status on runs (status, created_at, id) where parent is null;
    create index runs_by_user on runs ("user", created_at, id) where "user" is not null;
    create index runs_pending on runs (created_at, id) where pending > 0;
    create index runs_stopping on runs (id) where stopping = 1;

    create table events (
      root text not null, seq bigint not null, id text not null unique, parent text, run text not null,
      data text not null, primary key (root, seq)
    );
    create table blobs (
      scope text not null, id text not null, created_at bigint not null, data text not null, primary key (scope, id)
    );
    create table claims (call text primary key, root text not null, outcome text, late text);
    create index claims_by_root on claims (root);
    create table snapshots (key text primary key, scope text not null, data text not null);
    create index snapshots_by_scope on snapshots (scope);
    create table tombstones (run text primary key, created_at bigint not null)`,
  );
  if (kind === 'sqlite') return;
  // A writer holds the lock from taking an id until it commits, so deltas become visible in the order of their ids. The
  // sequence is logged and the table is not: after a crash, the deltas are gone and their ids still go up.
  await script(
    tx,
    `
    create sequence delta_ids;
    create function next_delta_id() returns bigint language sql
      as $$ select nextval('delta_ids') from pg_advisory_xact_lock(hashtext('perdure deltas')) $$;
    create unlogged table deltas (id bigint not null default next_delta_id(), ${DELTAS});
    create index deltas_by_root on deltas (root, id)`,
  );
}

/** SQLite's live tables hold nothing worth migrating, so they are simply created if they are missing. */
export async function live(tx: Kysely<LiveTables>, kind: Database['kind']): Promise<void> {
  if (kind === 'postgres') return;
  await script(
    tx,
    `
    create table if not exists deltas (id integer primary key autoincrement, ${DELTAS});
    create index if not exists deltas_by_root on deltas (root, id);
    create table if not exists workers (${WORKERS})`,
  );
}
