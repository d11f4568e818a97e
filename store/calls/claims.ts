// A worker claims a tool call before it runs the call, so that an activity which Temporal retries does not run it
// twice.
import type { NewEvent } from '../../core/events.ts';
import type { Blobs, Stash } from '../blobs.ts';
import { type Db, insertNew, type RunRow, type Sql } from '../database.ts';
import { Leases } from './leases.ts';

/**
 * `won`: the caller may run the call. `started`: someone else began it, and it has no outcome yet. Events: its outcome.
 */
export type Claim = 'won' | 'started' | NewEvent[];

/** Every change is a compare-and-set, and the first outcome of a call is final. */
export class Claims {
  readonly #sql: Sql;
  readonly #blobs: Blobs;
  /** Says which calls a live worker is running. */
  readonly leases: Leases;

  constructor(sql: Sql, blobs: Blobs, location: string) {
    this.leases = new Leases(sql, location);
    this.#sql = sql;
    this.#blobs = blobs;
  }

  /** With `outcome`, an unclaimed call is given that outcome at once, so that no worker can start it later. */
  async claim(tx: Db, run: RunRow, call: string, outcome?: NewEvent[]): Promise<Claim> {
    const row = { call, root: run.root, outcome: outcome ? this.#sql.codec.encode(outcome) : null };
    if (await insertNew(tx.insertInto('claims').values(row))) return outcome ?? 'won';
    return (await this.find(call, tx))?.outcome ?? 'started';
  }

  /** How often the call has been started, and its outcome if it has one. Gives nothing if nobody has claimed it. */
  async find(call: string, db = this.#sql.db): Promise<{ starts: number; outcome?: NewEvent[] } | undefined> {
    const row = await db.selectFrom('claims').select(['starts', 'outcome']).where('call', '=', call).executeTakeFirst();
    return (
      row && { starts: row.starts, ...(row.outcome && { outcome: this.#sql.codec.decode<NewEvent[]>(row.outcome) }) }
    );
  }

  /**
   * Claims a call with no outcome again. Returns false if its count of starts is no longer `starts`: someone else was
   * first.
   */
  restart(call: string, starts: number): Promise<boolean> {
    return this.#sql.write(async (tx) => {
      const open = tx.updateTable('claims').where('call', '=', call).where('outcome', 'is', null);
      const { numUpdatedRows } = await open
        .where('starts', '=', starts)
        .set({ starts: starts + 1 })
        .executeTakeFirst();
      return numUpdatedRows > 0;
    });
  }

  /**
   * Records the call's outcome unless it has one, and returns the one that counts. A second outcome is kept in `late`.
   */
  close(run: RunRow, call: string, facts: NewEvent[], stash?: Stash): Promise<NewEvent[]> {
    const close = async (tx: Db) => {
      const data = this.#sql.codec.encode(facts);
      const claim = tx.updateTable('claims').where('call', '=', call);
      const won = await claim.set({ outcome: data }).where('outcome', 'is', null).executeTakeFirst();
      const late = won.numUpdatedRows || !stash ? undefined : await claim.set({ late: data }).executeTakeFirst();
      // With no claim left, the run was deleted, and its results must not come back.
      if (stash && (won.numUpdatedRows || late?.numUpdatedRows)) await this.#blobs.save(run.scope, stash, tx);
      return won.numUpdatedRows ? facts : ((await this.find(call, tx))?.outcome ?? facts);
    };
    return this.#sql.write(close, { isQuiet: true, isSingle: !stash?.blobs.size });
  }

  /** The ids that were claimed under a root run, and that end with `suffix`. */
  async endingWith(root: string, suffix: string): Promise<string[]> {
    const claims = this.#sql.db.selectFrom('claims').select('call').where('root', '=', root);
    return (await claims.where('call', 'like', `%${suffix}`).execute()).map(({ call }) => call);
  }

  /** What a tool returned after its call had been given up as unknown. */
  async late(call: string): Promise<NewEvent[] | undefined> {
    const row = await this.#sql.db.selectFrom('claims').select('late').where('call', '=', call).executeTakeFirst();
    return row?.late ? this.#sql.codec.decode(row.late) : undefined;
  }
}
