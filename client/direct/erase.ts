// Erases runs, sessions and users, from Temporal and from the store. `store/erase.ts` lists the store's tables.
import { retriedIn, retryIdOf } from '../../activities/runs/retry.ts';
import { sealIfClosed } from '../../activities/runs/seal.ts';
import { checkName } from '../../activities/runs/start.ts';
import { blame, checkOptions, PerdureError } from '../../agents/errors.ts';
import { RUN_SCOPE, type RunRow } from '../../store/database.ts';
import { type Erasable, erase, eraseUser, ownedBy, runsIn } from '../../store/erase.ts';
import { addTombstones } from '../../store/tombstones.ts';
import { OPEN } from '../../workflows/contract.ts';
import type { DeleteOptions } from '../backend.ts';
import { partOfSession } from '../refusals.ts';
import { type Engine, findRun } from './engine.ts';
import { deleteSchedule, deleteWorkflow, schedulesFor, unlistedRunsFor } from './executions.ts';

/** How often `forget` looks again for runs that began while it worked. */
const MAX_PASSES = 20;

export async function deleteRun(engine: Engine, id: string, options: DeleteOptions = {}): Promise<void> {
  await blame('invalid_input', `Cannot delete run ${id}`, () => checkOptions('delete', options, 'force'));
  const { root, session, scope } = await findRun(engine, id);
  if (session !== null) throw partOfSession(id, session);
  if (root !== id) throw new PerdureError('invalid_input', `Run ${id} is a subagent. Delete its root run, ${root}.`);
  const retry = await engine.store.runs.get(retryIdOf(id));
  if (retry && (await retriedIn(engine.store, retry)) === id) {
    const advice = 'Delete that first, or delete both with force.';
    if (!options.force) throw new PerdureError('conflict', `Run ${id} is copied in its retry, ${retry.id}. ${advice}`);
    await deleteRun(engine, retry.id, options);
  }
  await remove(engine, { root, scope }, options.force);
  await engine.store.sql.scrub();
}

/** What can make more of the user's data goes first: schedules start runs, and runs write memories. */
export async function forget(engine: Engine, user: string): Promise<void> {
  const { sql } = engine.store;
  checkName('user', user);
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    for (const id of await schedulesFor(engine, user)) await deleteSchedule(engine, id);
    for (const id of await unlistedRunsFor(engine, user)) {
      await sql.write((tx) => addTombstones(sql, tx, [id]));
      await deleteWorkflow(engine, id);
      await remove(engine, { root: id, scope: RUN_SCOPE + id }, true);
    }
    const targets = await ownedBy(sql, user);
    for (const target of targets) await remove(engine, target, true);
    await eraseUser(sql, user);
    if (targets.length === 0) return sql.scrub();
  }
  throw new PerdureError('conflict', 'Runs keep being started for this user. Stop that, and forget the user again.');
}

/** Temporal's copies go first: if that fails half-way, the store still says which are left. */
export async function remove(engine: Engine, target: Erasable, force = false): Promise<void> {
  const { store, temporal } = engine;
  const runs = await runsIn(store.sql, target).selectAll().execute();
  for (const { id, status } of force ? [] : runs) {
    if (!OPEN.includes(status) || (await sealIfClosed(store, temporal, id, true))) continue;
    throw new PerdureError('conflict', `Run ${id} is still open. Cancel it first, or delete with force.`);
  }
  for (const run of runs) await deleteWorkflowsOf(engine, run);

  // Without force, a run that has joined the session meanwhile is a conflict too.
  const erased = await erase(store.sql, force ? target : { idleSince: Number.MAX_SAFE_INTEGER, ...target });
  const settled = new Set(runs.filter(({ status }) => !OPEN.includes(status)).map(({ id }) => id));
  for (const run of erased) if (!settled.has(run.id)) await deleteWorkflowsOf(engine, run);
}

/** A subagent that has only just started is not in the store, but its call is. */
async function deleteWorkflowsOf(engine: Engine, run: RunRow): Promise<void> {
  await deleteWorkflow(engine, run.id, [run.origin, run.writer, ...run.retired.split(' ').filter(Boolean)]);
  if (!OPEN.includes(run.status)) return;
  for (const { child } of engine.store.runs.stateOf(run).calls) if (child) await deleteWorkflow(engine, child);
}
