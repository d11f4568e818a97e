import { withSubagents } from '../../activities/runs/subagents.ts';
import type { RunRow } from '../../store/database.ts';
import { cursorOf } from '../../store/paging.ts';
import { statusOf } from '../../workflows/status.ts';
import type { RunSummary } from '../backend.ts';
import type { Engine } from './engine.ts';

export async function summarise(engine: Engine, run: RunRow): Promise<RunSummary> {
  const { store, uiUrl, namespace } = engine;
  const state = await withSubagents(store, store.runs.stateOf(run));
  const status = statusOf(state);
  await store.blobs.resolve(run.scope, status.pending, 'for readers');
  return {
    id: run.id,
    agent: run.agent,
    ...status,
    ...(run.session !== null && { session: run.session }),
    ...(run.user !== null && { user: run.user }),
    ...(run.parent !== null && { parent: run.parent }),
    ...(state.ended && state.stop && { failure: state.stop }),
    title: store.sql.codec.decode(run.title),
    createdAt: run.created_at,
    updatedAt: run.updated_at,
    seq: run.parent === null ? run.seq : ((await store.runs.get(run.root))?.seq ?? 0),
    cursor: cursorOf(run.created_at, run.id),
    ...(uiUrl && {
      url: `${uiUrl}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(run.id)}`,
    }),
  };
}
