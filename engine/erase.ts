// Erases runs from Temporal and from the store. `store/deletion/erase.ts` lists the tables.
import { PerdureError } from '../agents/errors.ts';
import { OPEN } from '../core/run.ts';
import type { RunRow } from '../store/database.ts';
import { type Erasable, erase, runsIn } from '../store/deletion/erase.ts';
import { toolCallId } from '../workflows/contract.ts';
import type { Engine } from './engine.ts';
import { sealIfClosed } from './runs/seal.ts';
import { deleteWorkflow } from './temporal/executions.ts';

/**
 * Temporal's copies are deleted first. If that fails half-way, the store still lists the runs, and it can be tried
 * again.
 */
export async function eraseRuns(engine: Engine, target: Erasable, force = false): Promise<void> {
  const { store, temporal } = engine;
  const runs = await runsIn(store.sql, target);
  for (const { id, status } of force ? [] : runs) {
    if (!OPEN.includes(status) || (await sealIfClosed(store, temporal, id, true))) continue;
    throw new PerdureError('conflict', `Run ${id} is still open. Cancel it first, or delete with force.`);
  }
  // A backtest's runs hold copies of the conversation.
  const roots = runs.flatMap(({ id, parent, eval: inEval }) => (parent === null && inEval === null ? id : []));
  for (const copy of await store.evals.runsOf('eval_source', roots)) await eraseRuns(engine, copy, true);
  for (const run of runs) await deleteWorkflowsOf(engine, run);
  // A `toolCall` workflow holds its call's input and result. The user's own workflow under it is theirs to delete.
  for (const root of new Set(runs.map((run) => run.root)))
    for (const id of await store.claims.endingWith(root, toolCallId(''))) await deleteWorkflow(engine, id);

  // Without force, a run that has joined the session meanwhile is a conflict too.
  const erased = await erase(store.sql, force ? target : { idleSince: Number.MAX_SAFE_INTEGER, ...target });
  const settled = new Set(runs.filter(({ status }) => !OPEN.includes(status)).map(({ id }) => id));
  for (const run of erased) if (!settled.has(run.id)) await deleteWorkflowsOf(engine, run);
}

/** A subagent that has only just started has no row in the store yet, so it is found through its parent's call. */
async function deleteWorkflowsOf(engine: Engine, run: RunRow): Promise<void> {
  await deleteWorkflow(engine, run.id, [run.origin, run.writer, ...run.retired.split(' ').filter(Boolean)]);
  if (!OPEN.includes(run.status)) return;
  for (const { child } of engine.store.runs.stateOf(run).calls) if (child) await deleteWorkflow(engine, child);
}
