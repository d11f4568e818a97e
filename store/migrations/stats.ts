import type { Db } from '../database.ts';
import { script } from './script.ts';

/** `runs_figures` holds every column that the statistics read, so that they need not visit the table's wide rows. */
export function stats(tx: Db): Promise<void> {
  return script(
    tx,
    `
    alter table runs add column counted text not null default 'queued';
    alter table runs add column failure text;
    alter table runs add column cost double precision default 0;
    alter table runs add column tokens bigint not null default 0;
    alter table runs add column took bigint;
    create index runs_figures on runs (created_at, agent, tenant, status, failure, cost, tokens, took, parent, eval)
      where parent is null and eval is null;
    create index runs_by_failure on runs (failure, created_at, id) where failure is not null;
    create index runs_uncounted on runs (created_at) where counted <> status;

    create table incidents (
      root text not null, kind text not null, id text not null, agent text not null, tenant text, eval text,
      started_at bigint not null, tool text, at bigint not null, waited bigint, primary key (root, kind, id)
    );
    create index incidents_by_time on incidents (started_at)`,
  );
}
