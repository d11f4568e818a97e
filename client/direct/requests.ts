import { PerdureError } from '../../agents/errors.ts';
import { pendingOf } from '../../core/status.ts';
import type { Engine } from '../../engine/engine.ts';
import { checkName } from '../../engine/runs/checks.ts';
import { chunks } from '../../store/database.ts';
import { listEarlierRequests } from '../../store/earlier-requests.ts';
import { cursorOf } from '../../store/paging.ts';
import { requestKey, type RequestRow } from '../../store/requests.ts';
import { present } from '../../util/json.ts';
import type { RequestFilter } from '../backend.ts';
import type { RequestSummary } from '../summaries.ts';
import { withSent } from './sent.ts';
import { tenantIn } from './tenant.ts';

export async function requests(engine: Engine, filter: RequestFilter): Promise<RequestSummary[]> {
  const { store } = engine;
  const tenant = await tenantIn(filter, 'ids decidedBy limit before');
  const { ids, decidedBy, ...paging } = filter;
  if (Array.isArray(ids) === (decidedBy !== undefined)) {
    throw new PerdureError('invalid_input', 'Give either a list of ids or decidedBy.');
  }
  for (const name of ids ?? [decidedBy]) checkName(ids ? "A request's id" : 'decidedBy', name);
  await listEarlierRequests(store.sql);
  const rows = decidedBy === undefined ? [] : await store.requests.decidedBy(decidedBy, paging, tenant);
  for (const some of chunks([...new Set(ids)])) rows.push(...(await store.requests.withIds(some, tenant)));
  return (await Promise.all(rows.map((row) => summarise(engine, row)))).flat();
}

async function summarise(engine: Engine, row: RequestRow): Promise<RequestSummary | []> {
  const { store } = engine;
  const run = await store.runs.get(row.run);
  if (!run) return [];
  const { id, kind, root } = row;
  const waiting = row.sent
    ? pendingOf(store.runs.stateOf(run)).filter((one) => requestKey(one) === requestKey(row))
    : [];
  const sent = (await withSent(engine, root, waiting))[0]?.sent;
  const about = { run: run.id, root, agent: run.agent, ...present({ user: run.user, tenant: run.tenant, sent }) };
  const summary = { id, kind, ...about, ...store.requests.dataOf(row), cursor: cursorOf(row.updated_at, id) };
  await store.blobs.resolve(run.scope, summary, 'for readers');
  return summary;
}
