import type { Fact } from '../workflows/events.ts';
import type { Blobs, Stash } from './blobs.ts';
import type { Db, RunRow, Sql } from './database.ts';

/** `won`: the call is the caller's to run. `started`: someone began it, and nothing more is known. */
export type Claim = 'won' | 'started' | Fact[];

/** What became of each tool call. Every move is a compare-and-set, and an outcome is final. */
export class Claims {
  readonly #sql: Sql;
  readonly #blobs: Blobs;

  constructor(sql: Sql, blobs: Blobs, _location: string) {
    this.#sql = sql;
    this.#blobs = blobs;
  }

  /** With `outcome`, a call that nobody has claimed is closed at once, so that nobody ever can. */
  async claim(tx: Db, run: RunRow, call: string, outcome?: Fact[]): Promise<Claim> {
    const row = { call, root: run.root, outcome: outcome ? this.#sql.codec.encode(outcome) : null };
    const insert = tx.insertInto('claims').values(row);
    const { numInsertedOrUpdatedRows } = await insert.onConflict((taken) => taken.doNothing()).executeTakeFirst();
    if (numInsertedOrUpdatedRows) return outcome ?? 'won';
    return (await this.#outcome(tx, call)) ?? 'started';
  }

  /** Returns the outcome that stands. One that comes second is kept beside it, for audit. */
  close(run: RunRow, call: string, facts: Fact[], stash?: Stash): Promise<Fact[]> {
    return this.#sql.write(async (tx) => {
      const data = this.#sql.codec.encode(facts);
      const claim = tx.updateTable('claims').where('call', '=', call);
      const won = await claim.set({ outcome: data }).where('outcome', 'is', null).executeTakeFirst();
      const late = won.numUpdatedRows || !stash ? undefined : await claim.set({ late: data }).executeTakeFirst();
      // With no claim left, the run was deleted, and its results must not come back.
      if (stash && (won.numUpdatedRows || late?.numUpdatedRows)) await this.#blobs.save(run.scope, stash, tx);
      return won.numUpdatedRows ? facts : ((await this.#outcome(tx, call)) ?? facts);
    });
  }

  /** What a tool returned after its call had been given up as unknown. */
  async late(call: string): Promise<Fact[] | undefined> {
    const row = await this.#sql.db.selectFrom('claims').select('late').where('call', '=', call).executeTakeFirst();
    return row?.late ? this.#sql.codec.decode(row.late) : undefined;
  }

  async #outcome(tx: Db, call: string): Promise<Fact[] | undefined> {
    const row = await tx.selectFrom('claims').select('outcome').where('call', '=', call).executeTakeFirst();
    return row?.outcome ? this.#sql.codec.decode(row.outcome) : undefined;
  }
}
