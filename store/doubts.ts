import type { Sql } from './database.ts';

export class Doubts {
  readonly sql: Sql;

  constructor(sql: Sql) {
    this.sql = sql;
  }
}
