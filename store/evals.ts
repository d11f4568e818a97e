// Evals and their results. A try is one repeat of one case. All tries are stored at the start, so that an eval which is
// resumed has the same cases.
import { sql as raw } from 'kysely';
import type { EvalCase, EvalPlan, EvalResult, EvalTotals } from '../core/evals/types.ts';
import { chunks, insertNew, type RunRow, type Sql } from './database.ts';
import type { Erasable } from './deletion/erase.ts';
import { olderThan, type Paging } from './paging.ts';
import type { Tables } from './tables.ts';

/** Which evals `client.evals.list()` returns. */
export type EvalFilter = Paging & {
  /** Only the evals with this name. */
  name?: string;
};

/** A run's saved case: the expected answer, if one was given. */
export type SavedCase = Pick<EvalCase, 'expected'>;

export type Try = { case: EvalCase & { id: string }; repeat: number };

/** `totals` is set once the eval has ended. */
export type StoredEval = { plan: EvalPlan; totals?: EvalTotals; hasTenants: boolean; createdAt: number };

/** The id of a try's first run, and the name of its session if it has one. */
export const tryId = (id: string, position: number) => `${id}-${position}`;

export class Evals {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Stores an eval with its tries, at positions from 1. Does nothing if the id is taken. */
  create(plan: EvalPlan, tries: Try[]): Promise<void> {
    const { codec } = this.#sql;
    const { id, name } = plan;
    const has_tenants = tries.some((one) => one.case.tenant !== undefined) ? 1 : 0;
    const rows = tries.map((one, index) => {
      const { user = null, tenant = null, source = null } = one.case;
      const position = index + 1;
      return { eval: id, position, user, tenant, source, root: tryId(id, position), data: codec.encode(one) };
    });
    return this.#sql.write(async (tx) => {
      const row = { id, name, has_tenants, created_at: Date.now(), plan: codec.encode(plan) } as const;
      if (!(await insertNew(tx.insertInto('evals').values(row)))) return;
      for (const some of chunks(rows)) await tx.insertInto('eval_tries').values(some).execute();
      // A stored run may have been erased since its case was read, and the case holds a copy of its text.
      const erased = raw<boolean>`eval_tries.source is not null and not exists (select 1 from runs where runs.id = eval_tries.source)`;
      await tx.deleteFrom('eval_tries').where('eval', '=', id).where(erased).execute();
    });
  }

  async get(id: string): Promise<StoredEval | undefined> {
    const row = await this.#sql.db.selectFrom('evals').selectAll().where('id', '=', id).executeTakeFirst();
    return row && this.#decode(row);
  }

  /** Newest first. */
  async list(filter: EvalFilter, withTenants: boolean): Promise<StoredEval[]> {
    let query = this.#sql.db.selectFrom('evals').selectAll();
    if (filter.name !== undefined) query = query.where('name', '=', filter.name);
    if (!withTenants) query = query.where('has_tenants', '=', 0);
    return (await olderThan(query, 'created_at', filter).execute()).map((row) => this.#decode(row));
  }

  /** Undefined if the try has been erased. */
  async tryAt(id: string, position: number): Promise<(Try & { isFinished: boolean }) | undefined> {
    const row = await this.#tries(id).select(['data', 'result']).where('position', '=', position).executeTakeFirst();
    return row && { ...this.#sql.codec.decode<Try>(row.data), isFinished: row.result !== null };
  }

  /** The results so far, in the order of the tries. */
  async results(id: string): Promise<EvalResult[]> {
    const rows = await this.#tries(id).select('result').orderBy('position').execute();
    return rows.flatMap(({ result }) => (result === null ? [] : this.#sql.codec.decode<EvalResult>(result)));
  }

  /** The first result of a try stands. Returns whether this was the first. */
  finishTry(id: string, position: number, result: EvalResult): Promise<boolean> {
    return this.#sql.write(async (tx) => {
      const update = tx.updateTable('eval_tries').set({ result: this.#sql.codec.encode(result) });
      const own = update.where('eval', '=', id).where('position', '=', position).where('result', 'is', null);
      return (await own.executeTakeFirst()).numUpdatedRows > 0;
    });
  }

  async finish(id: string, totals: EvalTotals): Promise<void> {
    const change = { totals: this.#sql.codec.encode(totals) };
    await this.#sql.write((tx) => tx.updateTable('evals').set(change).where('id', '=', id).execute());
  }

  /** Deletes the eval's own rows. Its runs are erased like any others. */
  delete(id: string): Promise<void> {
    return this.#sql.write(async (tx) => {
      await tx.deleteFrom('eval_tries').where('eval', '=', id).execute();
      await tx.deleteFrom('evals').where('id', '=', id).execute();
    });
  }

  /**
   * The runs and sessions of these evals, or those that backtests have made from these stored runs. With `position`,
   * only those of that try.
   */
  async runsOf(column: 'eval' | 'eval_source', ids: string[], position?: number): Promise<Erasable[]> {
    const found = new Map<string, Erasable>();
    let roots = this.#sql.db.selectFrom('runs').select(['id', 'session', 'scope']).whereRef('id', '=', 'root');
    if (position !== undefined) roots = roots.where('eval_try', '=', position);
    for (const some of chunks(ids)) {
      for (const { id, session, scope } of await roots.where(column, 'in', some).execute())
        found.set(scope, session === null ? { root: id, scope } : { session, scope });
    }
    return [...found.values()];
  }

  savedCaseOf({ saved_case }: RunRow): SavedCase | undefined {
    return saved_case === null ? undefined : this.#sql.codec.decode(saved_case);
  }

  async setSavedCase(run: string, saved: SavedCase | undefined): Promise<void> {
    const saved_case = saved ? this.#sql.codec.encode(saved) : null;
    await this.#sql.write((tx) => tx.updateTable('runs').set({ saved_case }).where('id', '=', run).execute());
  }

  #tries(id: string) {
    return this.#sql.db.selectFrom('eval_tries').where('eval', '=', id);
  }

  #decode({ plan, totals, has_tenants, created_at }: Tables['evals']): StoredEval {
    const { codec } = this.#sql;
    return {
      plan: codec.decode(plan),
      ...(totals !== null && { totals: codec.decode<EvalTotals>(totals) }),
      hasTenants: has_tenants === 1,
      createdAt: created_at,
    };
  }
}
