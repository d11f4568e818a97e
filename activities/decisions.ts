// Finds the decisions that reached Temporal before a wait's deadline, but that no worker saw until after it.
import { getClient } from '@temporalio/activity';
import { isRef } from '../core/ref.ts';
import { ignoreNotFound } from '../engine/temporal/listings.ts';
import { signalsIn } from '../engine/temporal/workflow.ts';
import { INLINE } from '../store/blobs.ts';
import type { Json, JsonObject } from '../util/json.ts';
import type { Activities, Batch, Overdue } from '../workflows/contract.ts';
import { type WorkerContext, writerFor } from './context.ts';

type Found = Awaited<ReturnType<Activities['decisionsInTime']>>;

/** The most bytes of values in the result. Larger values are replaced by references. */
const MAX_BYTES = 500_000;

export async function decisionsInTime(worker: WorkerContext, batch: Batch, waits: Overdue[]): Promise<Found> {
  const { store } = worker;
  const writer = writerFor(worker, batch.store);
  const run = await store.runs.get(writer.run);
  if (!run) return [];

  // A decision that was sent to a run above this one may not have been passed down yet.
  const found = await signalsFor(waits, run.id, writer.execution);
  for (let above = run.parent; above; above = (await store.runs.get(above))?.parent ?? null) {
    found.push(...(await signalsFor(waits, above)));
  }

  const stash = store.blobs.stash();
  for (const payload of found.map((signal) => signal.payload as JsonObject)) {
    for (const field of ['input', 'output', 'value']) {
      const value = payload[field];
      if (value && !isRef(value)) payload[field] = stash.keep(value, Math.min(INLINE.public, MAX_BYTES / found.length));
    }
  }
  await store.blobs.save(run.scope, stash);
  return found.sort((a, b) => a.at - b.at);
}

/**
 * `execution` is set when `run` is the run that waits. Its own `provide` signals are skipped, since they never expire.
 */
async function signalsFor(waits: Overdue[], run: string, execution?: string): Promise<Found> {
  const temporal = getClient();
  const history = await temporal.workflow.getHandle(run, execution).fetchHistory().catch(ignoreNotFound);
  const found: Found = [];
  for await (const { signal, at } of signalsIn(temporal, run, history)) {
    const payload = signal.payload ?? {};
    const ends = ({ id, keys, since, deadline }: Overdue) => {
      if (at < since || at >= deadline) return false;
      return 'key' in payload
        ? !execution && keys?.includes(payload.key as string)
        : 'id' in payload && payload.id === id;
    };
    if (waits.some(ends)) found.push({ name: signal.name, payload: payload as Json, at });
  }
  return found;
}
