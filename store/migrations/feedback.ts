import type { Database, Db } from '../database.ts';
import { scrubAfterDelete } from './erasure.ts';
import { script } from './script.ts';

export async function feedback(tx: Db, kind: Database['kind']): Promise<void> {
  await script(
    tx,
    `
    create table feedback (
      root text not null, "user" text not null, tenant text, score double precision not null,
      created_at bigint not null, comment text, primary key (root, "user")
    );
    create index feedback_by_user on feedback ("user");

    alter table runs add column rated integer not null default 0;
    create index runs_rated on runs (created_at, id) where rated = 1;
    create index tenant_runs_rated on runs (coalesce(tenant, ''), created_at, id) where rated = 1`,
  );
  if (kind === 'sqlite') await scrubAfterDelete(tx, 'feedback');
}
