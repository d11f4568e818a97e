import { runOf, type Sql } from '../database.ts';

/**
 * A cache of views of the log, which spares a worker from reading all events. A lost snapshot can be computed again.
 */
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
    await this.#sql.write(async (tx) => {
      // A step that was under way when its session was deleted must not bring the conversation back.
      const run = runOf(scope);
      const owner =
        run !== undefined
          ? tx.selectFrom('runs').select('id').where('id', '=', run)
          : tx.selectFrom('sessions').select('id').where('scope', '=', scope);
      if (!(await owner.executeTakeFirst())) return;
      const insert = tx.insertInto('snapshots').values({ key, scope, data });
      await insert.onConflict((same) => same.column('key').doUpdateSet({ data })).execute();
    });
  }
}
