import { PerdureError } from '../../agents/errors.ts';
import { emptyConversation, extend } from '../../core/conversation/fold.ts';
import type { Message } from '../../core/messages.ts';
import { sessionKey, sessionName } from '../../core/session-key.ts';
import { CurrentMemories, hasMemories } from '../../engine/conversation/memories.ts';
import type { Engine } from '../../engine/engine.ts';
import { eraseRuns } from '../../engine/erase.ts';
import { otherHolderOf } from '../../engine/handoffs.ts';
import { checkName } from '../../engine/runs/checks.ts';
import { cursorOf } from '../../store/paging.ts';
import type { SessionRow } from '../../store/sessions.ts';
import { present } from '../../util/json.ts';
import type { InTenant, Sessions } from '../backend.ts';
import type { SessionSummary } from '../summaries.ts';
import { tenantIn } from './tenant.ts';

export function sessionsOf(engine: Engine): Sessions {
  const { store } = engine;
  async function find(id: string, options?: InTenant, otherOptions?: string): Promise<SessionRow> {
    checkName('session', id);
    const key = sessionKey(id, await tenantIn(options, otherOptions));
    return (
      (await store.sessions.get(key)) ?? Promise.reject(new PerdureError('not_found', `There is no session ${id}.`))
    );
  }
  return {
    async list(filter = {}) {
      await tenantIn({ tenant: filter.tenant });
      return Promise.all((await store.sessions.list(filter)).map((row) => summarise(engine, row)));
    },
    async get(id, options) {
      const session = await find(id, options);
      return { ...(await summarise(engine, session)), messages: await messagesOf(engine, session) };
    },
    clear: async (id, options) => store.sessions.clear((await find(id, options)).id),
    async delete(id, options) {
      const { id: session, scope } = await find(id, options, 'force');
      await eraseRuns(engine, { session, scope }, options?.force);
      await store.sql.scrub();
    },
  };
}

async function summarise({ store }: Engine, session: SessionRow): Promise<SessionSummary> {
  const { id, user, tenant, runs, cleared, created_at, updated_at } = session;
  const first = await store.sessions.runAt(id, 1);
  const latest = runs > 1 ? await store.sessions.runAt(id, runs) : first;
  const holder = latest && runs > cleared ? otherHolderOf(store, latest) : undefined;
  const title = first ? store.runs.titleOf(first) : '';
  const times = { createdAt: created_at, updatedAt: updated_at, cursor: cursorOf(updated_at, id) };
  return {
    id: sessionName(id),
    ...present({ user, tenant, agent: latest?.agent, holder }),
    title,
    runs,
    cleared,
    ...times,
  };
}

/** These events change what the model is sent, and not what was said. */
const UNSAID = ['context_compacted', 'request_repaired', 'handed_off'];

async function messagesOf({ store }: Engine, { id, scope, user, tenant }: SessionRow): Promise<Message[]> {
  const [latest] = await store.sessions.latest(id, 1);
  let conversation = emptyConversation();
  for await (const events of latest?.head ? store.log.chain(scope, latest.head) : []) {
    conversation = extend(
      conversation,
      events
        .filter(({ type }) => !UNSAID.includes(type))
        // A model is shown hosted calls as part of the reply's text, and a person is not.
        .map((event) => (event.type === 'model_replied' ? { ...event, hostedCalls: undefined } : event)),
    );
  }
  let messages = conversation.shelved ?? conversation.messages;
  if (user !== null && messages.some(hasMemories))
    ({ messages } = (await CurrentMemories.of(store.sql, user, tenant)).putInto(messages));
  return messages.map((entry) =>
    entry.role === 'assistant' ? { role: entry.role, text: entry.text, calls: entry.calls } : entry,
  );
}
