import { checkOptions, PerdureError, withCode } from '../../agents/errors.ts';
import { compare } from '../../core/evals/compare.ts';
import { totalsOf } from '../../core/evals/totals.ts';
import type { EvalReport, EvalSummary } from '../../core/evals/types.ts';
import { OPEN } from '../../core/run.ts';
import type { Engine } from '../../engine/engine.ts';
import { eraseRuns } from '../../engine/erase.ts';
import { checkCase } from '../../engine/evals/calls.ts';
import { checkName } from '../../engine/runs/checks.ts';
import type { StoredEval } from '../../store/evals.ts';
import { cursorOf } from '../../store/paging.ts';
import { isTooDeep, toJson } from '../../util/json.ts';
import type { Evals, InTenant } from '../backend.ts';
import { findRun } from './find.ts';
import { tenantIn } from './tenant.ts';

const MAX_EXPECTED = 262_144;

export function evalsOf(engine: Engine): Evals {
  const { store } = engine;

  /**
   * An eval belongs to the project, so a caller who is limited to a tenant finds none. A caller who is limited to what has
   * no tenant (`''`) finds only the evals in which no case has a tenant.
   */
  async function find(id: string, options?: InTenant): Promise<StoredEval> {
    checkName("An eval's id", id);
    const [tenant, found] = [await tenantIn(options), await store.evals.get(id)];
    if (found && (tenant === undefined || (tenant === '' && !found.hasTenants))) return found;
    throw new PerdureError('not_found', `There is no eval ${id}.`);
  }

  async function summarise({ plan, totals, createdAt }: StoredEval): Promise<EvalSummary> {
    const head = { ...plan, createdAt, cursor: cursorOf(createdAt, plan.id) };
    if (totals) return { ...head, ...totals, state: totals.problems.length > 0 ? 'failed' : 'passed' };
    const [results, run] = [await store.evals.results(plan.id), await store.runs.get(plan.id)];
    // A process that died just before its flow started, or just after it completed, can be resumed too.
    const isStopped = run ? ![...OPEN, 'completed'].includes(run.status) : await store.runs.wasDeleted(plan.id);
    const state = isStopped ? 'stopped' : 'running';
    return { ...head, ...totalsOf(plan, results), state };
  }

  async function get(id: string, options?: InTenant): Promise<EvalReport> {
    return { ...(await summarise(await find(id, options))), results: await store.evals.results(id) };
  }

  return {
    async list(filter = {}) {
      const tenant = await tenantIn(filter, 'name limit before');
      if (filter.name !== undefined) checkName('name', filter.name);
      return tenant ? [] : Promise.all((await store.evals.list(filter, tenant === undefined)).map(summarise));
    },
    get,
    compare: async (baseline, current, options) => compare(await get(baseline, options), await get(current, options)),
    async delete(id, options) {
      await find(id, options);
      // The flow goes first, so that it starts no more runs.
      const flow = await store.runs.get(id);
      if (flow?.eval === id) await eraseRuns(engine, { root: id, scope: flow.scope }, true);
      for (const target of await store.evals.runsOf('eval', [id])) await eraseRuns(engine, target, true);
      await store.evals.delete(id);
      await store.sql.scrub();
    },
    async saveCase(id, options = {}) {
      const run = await findRun(engine, id);
      await checkCase(store, run);
      const saved = await withCode('invalid_input', `Cannot save run ${id} as a case`, () => {
        checkOptions('saveCase', options, 'expected');
        if (isTooDeep(options) || JSON.stringify(options).length > MAX_EXPECTED)
          throw new Error(`expected may have at most ${MAX_EXPECTED} characters.`);
        return options.expected === undefined ? {} : { expected: toJson(options.expected) };
      });
      await store.evals.setSavedCase(id, saved);
    },
    removeCase: async (id) => store.evals.setSavedCase((await findRun(engine, id)).id, undefined),
  };
}
