import type { Kysely } from 'kysely';
import type { Database, Db, LiveTables } from '../database.ts';
import { script } from './script.ts';

export function log(tx: Db): Promise<void> {
  return script(
    tx,
    `
    create table sessions (
      id text primary key, "user" text, scope text not null, turns integer not null, cleared integer not null,
      created_at bigint not null, updated_at bigint not null
    );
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
    create index runs_by_time on runs (created_at, id) where parent is null;
    create index runs_by_agent on runs (agent, created_at, id) where parent is null;
    create index runs_by_status on runs (status, created_at, id) where parent is null;
    create index runs_by_user on runs ("user", created_at, id) where "user" is not null;
    create index runs_pending on runs (created_at, id) where pending > 0;
    create index runs_stopping on runs (id) where stopping = 1;

    create table events (
      root text not null, seq integer not null, id text not null unique, parent text, run text not null,
      data text not null, primary key (root, seq)
    );
    create table blobs (
      scope text not null, id text not null, created_at bigint not null, data text not null, primary key (scope, id)
    );
    create table claims (call text primary key, root text not null, outcome text, late text);
    create index claims_by_root on claims (root);
    create table snapshots (key text primary key, scope text not null, data text not null);
    create index snapshots_by_scope on snapshots (scope);
    create table tombstones (run text primary key)`,
  );
}

/** The live channel holds nothing worth migrating, so it is simply made where it is missing. */
export function live(tx: Kysely<LiveTables>, kind: Database['kind']): Promise<void> {
  const [table, id] =
    kind === 'sqlite' ? ['table', 'integer primary key autoincrement'] : ['unlogged table', 'bigserial'];
  return script(
    tx,
    `
    create ${table} if not exists deltas (
      id ${id}, root text not null, source text not null, created_at bigint not null, data text not null
    );
    create index if not exists deltas_by_root on deltas (root, id)`,
  );
}
