import { emptyConversation, extend } from '../../activities/conversation/fold.ts';
import { sealIfClosed } from '../../activities/runs/seal.ts';
import { checkName } from '../../activities/runs/start.ts';
import { describeWorkflow, unlessGone } from '../../activities/runs/workflow.ts';
import type { Message } from '../../agents/adapter.ts';
import { PerdureError } from '../../agents/errors.ts';
import { type Erasable, erase, runsIn } from '../../store/erase.ts';
import { cursorOf } from '../../store/paging.ts';
import type { SessionRow } from '../../store/sessions.ts';
import { OPEN, WORKFLOW_TYPE } from '../../workflows/contract.ts';
import type { Sessions, SessionSummary } from '../backend.ts';
import type { Engine } from './engine.ts';
import { unlessAbsent } from './listings.ts';

export function sessionsOf(engine: Engine): Sessions {
  const { store } = engine;
  async function find(id: string): Promise<SessionRow> {
    checkName('session', id);
    return (
      (await store.sessions.get(id)) ?? Promise.reject(new PerdureError('not_found', `There is no session ${id}.`))
    );
  }
  return {
    list: async (filter = {}) => (await store.sessions.list(filter)).map(summarise),
    async get(id) {
      const session = await find(id);
      return { ...summarise(session), messages: await messagesOf(engine, session) };
    },
    clear: async (id) => store.sessions.clear((await find(id)).id),
    delete: async (id, { force = false } = {}) => remove(engine, { session: id, scope: (await find(id)).scope }, force),
  };
}

function summarise({ id, user, turns, created_at, updated_at }: SessionRow): SessionSummary {
  const times = { createdAt: created_at, updatedAt: updated_at, cursor: cursorOf(updated_at, id) };
  return { id, ...(user !== null && { user }), runs: turns, ...times };
}

async function messagesOf({ store }: Engine, { id, scope }: SessionRow): Promise<Message[]> {
  const [latest] = await store.sessions.latest(id, 1);
  let conversation = emptyConversation();
  for await (const events of latest?.head ? store.log.chain(scope, latest.head) : []) {
    conversation = extend(
      conversation,
      events.filter(({ type }) => type !== 'context_compacted'),
    );
  }
  return (conversation.shelved ?? conversation.messages).map((entry) =>
    entry.role === 'assistant' ? { role: entry.role, text: entry.text, calls: entry.calls } : entry,
  );
}

/** Temporal's copies go first: if that fails half-way, the store still says which are left. */
export async function remove({ store, temporal, namespace }: Engine, target: Erasable, force = false): Promise<void> {
  const runs = await runsIn(store.sql, target).select(['id', 'status', 'origin', 'writer', 'retired']).execute();
  for (const { id, status } of runs) {
    if (!OPEN.includes(status) || (await sealIfClosed(store, temporal, id, true))) continue;
    if (!force) throw new PerdureError('conflict', `Run ${id} is still open. Cancel it first, or delete with force.`);
    await temporal.workflow.getHandle(id).terminate('deleted').catch(unlessGone);
  }
  for (const { id: workflowId, origin, writer, retired } of runs) {
    // A long run is many executions. The list of them lags, so those that the store knows are added.
    const executions = new Set([origin, writer, ...retired.split(' ').filter(Boolean)]);
    const query = `WorkflowType = '${WORKFLOW_TYPE}' AND WorkflowId = ${JSON.stringify(workflowId)}`;
    if (executions.size > 1) for await (const { runId } of temporal.workflow.list({ query })) executions.add(runId);
    const latest = await describeWorkflow(temporal, workflowId);
    if (latest?.type === WORKFLOW_TYPE) executions.add(latest.runId);
    for (const runId of executions) {
      await temporal.workflowService
        .deleteWorkflowExecution({ namespace, workflowExecution: { workflowId, runId } })
        .catch(unlessAbsent);
    }
  }
  await erase(store.sql, target);
}
