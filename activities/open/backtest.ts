// Gives a backtest's run what the stored run started with.
import { PerdureError } from '../../agents/errors.ts';
import { copyPrefix } from '../../store/log/fork.ts';
import type { Opener } from './pin.ts';

/** Copies the conversation that came before the stored run. `head` is its last event, if there was one. */
export async function startOfSource({ worker: { store }, run, stash }: Opener) {
  const source = await store.runs.get(run.eval_source ?? '');
  const started = source?.user === run.user && source.tenant === run.tenant && (await store.log.started(source));
  if (!started) throw new PerdureError('invalid_input', `There is no run ${run.eval_source} to backtest.`);
  const hadConversation = started.parent !== null && source.since !== source.first;
  const head = hadConversation
    ? await copyPrefix(store.sql, { ...source, head: started.parent }, undefined, run)
    : null;
  const files = started.files?.map((file) => ({ ...file, data: stash.keep(file.data as string, 0) }));
  return { head, files, holders: started.holders };
}
