import type { Database, Db } from '../database.ts';
import { scrubAfterDelete } from './erasure.ts';
import { script } from './script.ts';

export async function evals(tx: Db, kind: Database['kind']): Promise<void> {
  await script(
    tx,
    `
    alter table runs add column eval text;
    alter table runs add column eval_try integer;
    alter table runs add column eval_source text;
    alter table runs add column saved_case text;
    alter table sessions add column eval text;
    create index eval_runs on runs (eval, created_at, id) where eval is not null;
    create index eval_runs_by_source on runs (eval_source) where eval_source is not null;
    create index saved_runs on runs (created_at, id) where saved_case is not null;

    create table evals (
      id text primary key, name text not null, has_tenants integer not null, created_at bigint not null,
      plan text not null, totals text);
    create index evals_by_time on evals (created_at, id);
    create index evals_by_name on evals (name, created_at, id);

    create table eval_tries (
      eval text not null, position integer not null, "user" text, tenant text, source text, root text not null,
      data text not null, result text,
      primary key (eval, position));
    create index eval_tries_by_root on eval_tries (root);
    create index eval_tries_by_source on eval_tries (source) where source is not null;
    create index eval_tries_by_user on eval_tries ("user") where "user" is not null`,
  );
  if (kind === 'sqlite') await scrubAfterDelete(tx, 'eval_tries');
}
