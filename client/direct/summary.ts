import { sessionOf } from '../../core/session-key.ts';
import { statusOf, unreadOf } from '../../core/status.ts';
import type { Engine } from '../../engine/engine.ts';
import { otherHolderOf } from '../../engine/handoffs.ts';
import { retriedIn, retryIdOf, whyNotRetry } from '../../engine/runs/retry.ts';
import { withSubagents } from '../../engine/runs/subagents.ts';
import type { RunRow } from '../../store/database.ts';
import { feedbackOf } from '../../store/feedback.ts';
import { cursorOf } from '../../store/paging.ts';
import { present } from '../../util/json.ts';
import type { RunSummary } from '../summaries.ts';
import { isFlow } from './find.ts';
import { withSent } from './sent.ts';

export async function summarise(engine: Engine, run: RunRow): Promise<RunSummary> {
  const { store, uiUrl, namespace } = engine;
  const state = await withSubagents(store, store.runs.stateOf(run));
  const status = statusOf(state);
  const { id, agent, position, user, tenant, parent } = run;
  const unread = state.ended ? unreadOf(state) : [];
  const content = {
    pending: await withSent(engine, run.root, status.pending),
    ...(run.input !== null && { input: store.runs.queuedInputOf(run) }),
    ...(unread.length > 0 && { unread }),
  };
  await store.blobs.resolve(run.scope, content, 'for readers');
  const feedback = await feedbackOf(store.sql, run);
  return {
    id,
    agent,
    ...((await isFlow(engine, run)) && { flow: true }),
    ...status,
    ...content,
    ...(await lineageOf(engine, run)),
    ...(!state.ended && (state.stop || state.flow?.stop || run.cancelled) && { stopping: true }),
    ...present({ holder: otherHolderOf(store, run) }),
    ...present({ position, session: sessionOf(run), user, tenant, parent, failure: state.ended && state.stop }),
    ...(feedback.length > 0 && { feedback }),
    ...present({ eval: run.eval, savedCase: store.evals.savedCaseOf(run) }),
    title: store.runs.titleOf(run),
    createdAt: run.created_at,
    updatedAt: run.updated_at,
    seq: run.parent === null ? run.seq : ((await store.runs.get(run.root))?.seq ?? 0),
    cursor: cursorOf(run.created_at, run.id),
    ...(uiUrl && {
      url: `${uiUrl}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(run.id)}`,
    }),
  };
}

/** The run that this one was forked or retried from, and whether it has been, or can be, retried itself. */
async function lineageOf({ store }: Engine, run: RunRow): Promise<Partial<RunSummary>> {
  const retryOf = await retriedIn(store, run);
  const source = { ...(await store.runs.sourceOf(run)), ...(retryOf && { retryOf }) };
  if (run.status !== 'failed') return source;
  const retry = retryIdOf(run.id);
  if (await store.runs.get(retry)) return { ...source, retriedAs: retry, retryable: false };
  return { ...source, retryable: !(await whyNotRetry(store, run)) && !(await store.runs.wasDeleted(retry)) };
}
