import type { Batch, RunResult } from '../../workflows/contract.ts';
import { isRef, type Json } from '../../workflows/json.ts';
import { type Environment, writerFor } from '../environment.ts';

/** Leaves a result's content in the store, where it is erased with its run. Perdure's clients put it back. */
export async function keepResult(env: Environment, batch: Batch, result: RunResult): Promise<RunResult> {
  const { runs, blobs } = env.store;
  const run = await runs.get(writerFor(env, batch.store).run);
  const stash = blobs.stash();
  const keep = <T extends Json>(value: T) =>
    ({ ...((isRef(value) ? value : stash.keep(value, 0)) as object), preview: '' }) as unknown as T;
  const { output, sources, unread } = result;
  const kept = {
    ...result,
    output: keep(output),
    ...(sources && { sources: keep(sources) }),
    ...(unread && { unread: unread.map(keep) }),
  };
  if (run) await blobs.save(run.scope, stash);
  return kept;
}
