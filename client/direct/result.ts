import { PerdureError } from '../../agents/errors.ts';
import type { RunResult } from '../../core/run.ts';
import type { Engine } from '../../engine/engine.ts';
import { storedResult } from '../../engine/runs/outcome.ts';
import { sealIfClosed } from '../../engine/runs/seal.ts';
import { failureIn, isNotFound } from '../../engine/temporal/workflow.ts';
import { referencesIn } from '../../store/blobs.ts';
import { ANSWER_TOO_LARGE } from '../../workflows/contract.ts';
import { events } from './events.ts';
import { findRun } from './find.ts';

/** Asks Temporal first, since only the workflow knows of messages that arrived after the run's last event. */
export async function result(engine: Engine, id: string, signal?: AbortSignal): Promise<RunResult> {
  const { store, temporal } = engine;
  const { scope, seq } = await findRun(engine, id);
  async function logEnds(): Promise<void> {
    for await (const _ of events(engine, id, { after: seq, deltas: false, signal }));
    signal?.throwIfAborted();
  }
  // A call to Temporal over a worker's connection cannot be aborted, so a wait with a signal follows the log instead.
  if (signal) await logEnds();

  const found = await (temporal.workflow.getHandle(id).result() as Promise<RunResult>).catch(async (error: unknown) => {
    if (error instanceof Error && error.name === 'WorkflowFailedError') {
      const { code, message } = failureIn(error);
      await sealIfClosed(store, temporal, id).catch(() => {});
      // If Perdure itself terminated the run, the log has the real cause, and `storedResult` throws that.
      // An answer that is too large for Temporal is in the store.
      const storeKnows = ['terminated', ANSWER_TOO_LARGE].includes(code);
      const ended = storeKnows ? await store.runs.get(id).catch(() => undefined) : undefined;
      const stored = ended && storedResult(store, ended);
      if (stored && code !== 'terminated') return stored;
      throw new PerdureError(code, message, id);
    }
    // Temporal has forgotten the run, or is down. In the second case, wait for the log to end.
    if (!isNotFound(error)) await logEnds();
    const stored = storedResult(store, await findRun(engine, id));
    if (stored) return stored;
    throw new PerdureError(
      'unavailable',
      `Run ${id} is open in the store, and this Temporal server does not have it.`,
      id,
    );
  });
  // An answer that Temporal carried whole may hold something that only looks like a reference, so the store's is used.
  if (!referencesIn([found.output]).next().done)
    found.output = storedResult(store, await findRun(engine, id))?.output ?? found.output;
  await store.blobs.resolve(scope, found, 'all');
  return found;
}
