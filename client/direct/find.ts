import { PerdureError, withCode } from '../../agents/errors.ts';
import { FEEDBACK_KINDS } from '../../core/feedback.ts';
import { pendingOf } from '../../core/status.ts';
import type { Engine } from '../../engine/engine.ts';
import { checkName, MAX_RUN_ID } from '../../engine/runs/checks.ts';
import { describeWorkflow } from '../../engine/temporal/workflow.ts';
import type { RunRow } from '../../store/database.ts';
import { cursorOf, fullPage, type Paging } from '../../store/paging.ts';
import { timeOf } from '../../util/time.ts';
import { WORKFLOW_TYPE } from '../../workflows/contract.ts';
import type { Backend, RunFilter } from '../backend.ts';
import { arrivalOf } from './arrival.ts';
import { tenantIn } from './tenant.ts';
import { mayGuardInput } from './unchecked.ts';
import { hasWorker } from './workers.ts';

type Wanted = Parameters<Backend['list']>[1];

/** How long a worker is given to start polling. */
const ARRIVAL_MS = 5000;

/** Temporal takes 10 seconds to give another worker a task that a dead one had taken. This allows for two such. */
const LOST_TASK_MS = 30_000;

export async function findRun(engine: Engine, id: string): Promise<RunRow> {
  checkName('A run id', id, MAX_RUN_ID);
  return (await engine.store.runs.get(id)) ?? awaitRun(engine, id);
}

/** A page of the root runs that match the filter and are `wanted`. */
export async function findRuns({ store }: Engine, filter: RunFilter, wanted?: Wanted): Promise<RunRow[]> {
  await tenantIn({ tenant: filter.tenant });
  if (filter.session) checkName('session', filter.session);
  await withCode('invalid_input', 'The filter is not valid', () => checkFilter(filter));
  if (!wanted) return store.runs.list(filter);
  async function read(paging: Paging) {
    const runs = await store.runs.list({ ...filter, ...paging });
    return runs.map((run) => ({ ...run, cursor: cursorOf(run.created_at, run.id) }));
  }
  return fullPage(filter, read, (run) =>
    wanted({ user: run.user ?? undefined, pending: pendingOf(store.runs.stateOf(run)) }) ? run : undefined,
  );
}

function checkFilter(filter: RunFilter): void {
  const { feedback, since, until } = filter;
  if (feedback !== undefined && !FEEDBACK_KINDS.includes(feedback))
    throw new Error(`feedback must be one of: ${FEEDBACK_KINDS.join(', ')}.`);
  for (const name of ['feedbackBy', 'failure', 'toolError'] as const)
    if (filter[name] !== undefined) checkName(name, filter[name]);
  for (const name of ['minWait', 'minTime', 'minCost'] as const) {
    const least = filter[name] ?? 0;
    if (!Number.isFinite(least) || least < 0) throw new Error(`${name} must be a number, 0 or more.`);
  }
  if (since !== undefined) timeOf(since, 'since');
  if (until !== undefined) timeOf(until, 'until');
}

/**
 * For a run that the store lacks. If a Perdure client started it, this adds it to the store. If a plain Temporal client
 * did, this waits for a worker to add it.
 */
async function awaitRun(engine: Engine, id: string): Promise<RunRow> {
  const { store, temporal } = engine;
  for (let waited = 0; ; waited += ARRIVAL_MS) {
    const described = await describeWorkflow(temporal, id);
    const isComing = described?.type === WORKFLOW_TYPE && !(await store.runs.wasDeleted(id));
    const arrival = isComing && described.status.name === 'RUNNING' ? await arrivalOf(engine, id) : undefined;
    const arrived = await store.runs.get(id);
    if (arrived) return arrived;
    if (!described || !arrival) throw new PerdureError('not_found', `There is no run ${id}.`);

    const { execution, args, taken } = arrival;
    if (args?.store === store.id && !args.parent)
      return store.runs.enqueue(id, execution, args, await mayGuardInput(engine, args));
    const missing = (cause: string) =>
      new PerdureError('unavailable', `Temporal has run ${id} and this store does not: ${cause}.`);
    if (args?.store !== undefined && args.store !== store.id) throw missing('it was started for another store');
    if (waited > 0) {
      const { taskQueue } = described;
      if (taken) throw missing('the worker that took it has another store, or cannot reach this one');
      if (!(await hasWorker({ ...engine, taskQueue }))) throw missing(`no worker polls the task queue "${taskQueue}"`);
      if (waited >= LOST_TASK_MS) throw missing(`no worker on the task queue "${taskQueue}" has opened it yet`);
    }
    await store.changes.wait({ root: id, seq: 0 }, ARRIVAL_MS);
  }
}

/** Whether the run is a flow's. Until it has begun, only this client's config can tell. */
export async function isFlow({ store, catalog }: Engine, run: RunRow): Promise<boolean> {
  if (run.first) return store.runs.stateOf(run).flow !== undefined;
  return (await catalog.list('in code')).some(({ id, flow }) => id === run.agent && flow);
}
