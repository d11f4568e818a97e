import type { Sql } from './database.ts';

/** Views of the log that were saved to spare a worker from reading it all. They can always be made again. */
export class Snapshots {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async get<View>(key: string): Promise<View | undefined> {
    const row = await this.#sql.db.selectFrom('snapshots').select('data').where('key', '=', key).executeTakeFirst();
    return row && this.#sql.codec.decode<View>(row.data);
  }

  async put(scope: string, key: string, view: object): Promise<void> {
    const data = this.#sql.codec.encode(view);
    await this.#sql.write((tx) => {
      const insert = tx.insertInto('snapshots').values({ key, scope, data });
      return insert.onConflict((same) => same.column('key').doUpdateSet({ data })).execute();
    });
  }
}
