import type { Database, Db } from '../database.ts';
import { WORKERS } from './log.ts';
import { script } from './script.ts';

export async function doubts(tx: Db, kind: Database['kind']): Promise<void> {
  await script(
    tx,
    `
    create table doubts (scope text not null, tool text not null, data text not null, primary key (scope, tool));
    alter table claims add column starts integer not null default 1`,
  );
  if (kind === 'postgres') await script(tx, `create unlogged table workers (${WORKERS})`);
}
