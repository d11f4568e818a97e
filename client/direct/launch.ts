// Starts the workflow of a new run, a fork or a retry. Repeating a start with the same id and arguments starts nothing.
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { hasCode, PerdureError } from '../../agents/errors.ts';
import { preview } from '../../core/ref.ts';
import type { RunArgs } from '../../core/run.ts';
import type { Engine } from '../../engine/engine.ts';
import { countStart } from '../../engine/quotas.ts';
import { checkName, conflict } from '../../engine/runs/checks.ts';
import type { Stash } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import { escapeMarkdown } from '../../util/text.ts';
import { WORKFLOW_TYPE } from '../../workflows/contract.ts';
import { arrivalOf } from './arrival.ts';
import { mayGuardInput, uncheckedStart } from './unchecked.ts';

export async function launch(
  engine: Engine,
  wanted: string | undefined,
  plain: RunArgs,
  given: Stash,
): Promise<string> {
  const { store } = engine;
  const id = wanted ?? crypto.randomUUID();
  const isGuarded = plain.input !== undefined && (await mayGuardInput(engine, plain));
  const { args, stash } = isGuarded ? uncheckedStart(engine, id, plain, given) : { args: plain, stash: given };
  // An earlier start may have come from a client that knew more, or less, about the agent's guards.
  const isSame = (test: (args: RunArgs) => boolean) =>
    test(args) || test(isGuarded ? plain : uncheckedStart(engine, id, plain, given).args);
  if (wanted !== undefined) {
    checkName('A run id', id);
    // The store remembers a run for longer than Temporal does.
    const stored = await store.runs.get(id);
    if (stored) return isSame((one) => isRepeatOf(engine, stored, one)) ? id : Promise.reject(conflict(id));
    await store.runs.refuseIfDeleted(id);
  }
  const accounts = await countStart(engine, id, args);
  let execution: string | undefined;
  try {
    await store.blobs.save(await store.runs.scopeFor(id, args), stash);
    execution = (await startWorkflow(engine, id, args)) ?? (await startedBefore(engine, id, isSame));
  } catch (error) {
    // After a conflict, the count is that of the start which took the id.
    if (accounts.length > 0 && !hasCode(error, 'conflict'))
      await store.quotas.uncountStart(accounts, id).catch(() => {});
    throw error;
  }
  // The worker also adds the run to the store. Doing it here fixes the order of a session's runs, and makes the run
  // visible with no worker up. A failure is ignored: the run has started, and the caller needs its id.
  if (execution) await store.runs.enqueue(id, execution, args).catch(() => {});
  return id;
}

/** A signed-in user does not choose their context. It may change between two tries, such as when a token is renewed. */
function isRepeatOf({ store: { runs }, signedIn }: Engine, stored: RunRow, args: RunArgs): boolean {
  return runs.wasStartedWith(stored, signedIn && args.context ? { ...args, context: runs.contextOf(stored) } : args);
}

/** Resolves with the execution, or with nothing if the id is taken. */
async function startWorkflow(engine: Engine, id: string, args: RunArgs): Promise<string | undefined> {
  const isSealed = engine.dataConverter !== undefined;
  try {
    const { firstExecutionRunId } = await engine.temporal.workflow.start(WORKFLOW_TYPE, {
      workflowId: id,
      taskQueue: engine.taskQueue,
      args: [{ ...args, store: engine.store.id }],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      requestEagerStart: engine.eagerStart,
      staticSummary: isSealed ? args.agent : `${args.agent} ${escapeMarkdown(preview(args.input ?? ''))}`,
    });
    return firstExecutionRunId;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
    throw error;
  }
}

/**
 * For an id that Temporal already has. Throws `conflict` unless it was started with the same arguments. Resolves with
 * its execution if it was started for this store.
 */
async function startedBefore(engine: Engine, id: string, isSame: (test: (args: RunArgs) => boolean) => boolean) {
  const { runs, id: store } = engine.store;
  const { execution, args: first } = await arrivalOf(engine, id);
  if (first?.store !== undefined && first.store !== store) {
    throw new PerdureError('conflict', `Run ${id} exists in Temporal, and belongs to another store. Use another id.`);
  }
  if (!first || !isSame((args) => runs.fingerprintOf(first) === runs.fingerprintOf(args))) throw conflict(id);
  return first.store === store ? execution : undefined;
}
