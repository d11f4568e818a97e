// Fills a store with the rows of runs that have ended. Running 100,000 of them would take an hour.
import { chunks } from '../store/database.ts';

const AGENTS = ['support', 'support', 'support', 'billing', 'billing', 'triage', 'researcher', 'onboarding'];
const FAILURES = ['model_error', 'model_error', 'model_error', 'step_limit', 'step_limit', 'time_limit', 'blocked'];
const TOOLS = ['look_up_order', 'look_up_order', 'look_up_order', 'search_docs', 'search_docs', 'send_email'];
const DAY = 86_400_000;

/** `runs` runs over the last `days` days, more of them by day than by night. They have rows of real size, and no events. */
export async function fillStore(store, { runs, days, tenants }) {
  let seed = 1;
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  const pick = (items) => items[Math.floor(random() * items.length)];
  const around = (middle) => middle * Math.exp((random() + random() + random() - 1.5) * 2);
  function startTime() {
    const time = Date.now() - Math.floor(random() * days * DAY);
    return random() < 0.6 - 0.4 * Math.cos((time / DAY) * 2 * Math.PI) ? time : startTime();
  }

  const { position: _, ...model } = await store.runs.enqueue('model', 'model', { agent: 'support', input: 'Hello' });
  const rows = { runs: [], incidents: [], feedback: [] };
  for (const created_at of Array.from({ length: runs }, startTime).sort((a, b) => a - b)) {
    const [id, agent, tenant] = [crypto.randomUUID(), pick(AGENTS), `customer-${Math.ceil(random() ** 3 * tenants)}`];
    const failure = random() < 0.04 ? pick(FAILURES) : null;
    const status = failure ? 'failed' : random() < 0.02 ? 'cancelled' : 'completed';
    const [cost, rated] = [around(0.012), Number(random() < 0.1)];
    const took = status === 'completed' ? Math.round(around(4000)) : null;
    const figures = { counted: status, failure, cost, tokens: Math.round(cost * 400_000), took };
    const state = { ...store.runs.stateOf(model), ended: status, answer: { output: 'word '.repeat(80) } };
    const names = { id, root: id, scope: `run:${id}`, agent, tenant, user: `user-${Math.floor(random() * 5000)}` };
    rows.runs.push({ ...store.runs.withState(model, state), ...names, ...figures, status, rated, created_at });

    const incident = { root: id, id, agent, tenant, started_at: created_at, at: created_at, tool: null, waited: null };
    if (random() < 0.1) rows.incidents.push({ ...incident, kind: 'tool_error', tool: pick(TOOLS) });
    if (random() < 0.1) rows.incidents.push({ ...incident, kind: 'approval', waited: Math.round(around(300_000)) });
    if (rated) rows.feedback.push({ root: id, user: '', tenant, score: Number(random() < 0.85), created_at });
  }
  await store.sql.write((tx) => tx.deleteFrom('runs').where('id', '=', 'model').execute());
  for (const [table, all] of Object.entries(rows)) {
    await store.sql.write(async (tx) => {
      for (const some of chunks(all)) await tx.insertInto(table).values(some).execute();
    });
  }
}
