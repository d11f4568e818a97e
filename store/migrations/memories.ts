import type { Db } from '../database.ts';
import { script } from './script.ts';

export function memories(tx: Db): Promise<void> {
  return script(
    tx,
    `
    create table memories (
      "user" text not null, id text not null, created_at bigint not null, updated_at bigint not null,
      data text not null, primary key ("user", id)
    );
    create table memory_writes (run text not null, call text not null, primary key (run, call))`,
  );
}
