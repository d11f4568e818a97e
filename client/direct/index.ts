import { LRUCache } from 'lru-cache';
import type { QuotaSubject } from '../../agents/quotas.ts';
import { OPEN } from '../../core/run.ts';
import { Conversations } from '../../engine/conversation/cache.ts';
import type { Engine } from '../../engine/engine.ts';
import { sealIfClosed } from '../../engine/runs/seal.ts';
import type { RunRow } from '../../store/database.ts';
import { listUsers } from '../../store/users.ts';
import type { Backend } from '../backend.ts';
import { describeAgents } from './agents.ts';
import { cancel } from './cancel.ts';
import { deleteRun, forget } from './erase.ts';
import { evalsOf } from './evals.ts';
import { events } from './events.ts';
import { giveFeedback } from './feedback.ts';
import { findRun, findRuns } from './find.ts';
import { fork } from './fork.ts';
import { memoriesOf } from './memories.ts';
import { prompt } from './prompt.ts';
import { quotas } from './quotas.ts';
import { requests } from './requests.ts';
import { result } from './result.ts';
import { retry } from './retry.ts';
import { CHECK_MS } from './sent.ts';
import { sessionsOf } from './sessions.ts';
import { signal } from './signal.ts';
import { start } from './start.ts';
import { summarise } from './summary.ts';
import { tenantIn } from './tenant.ts';
import { workerWatch } from './workers.ts';

export type DirectBackend = Backend & {
  engine: Engine;
  /** The same backend, whose starts also count against this user's `quotas.signedIn`. */
  signedInAs(user: QuotaSubject): Backend;
};

/** The `Backend` of a client that talks to Temporal and the store itself. */
export function directBackend(engine: Engine): DirectBackend {
  const { store, temporal } = engine;
  const conversations = new Conversations(store);
  const watchForWorker = workerWatch(engine);
  const checked = new LRUCache<string, true>({ max: 10_000, ttl: 5000 });

  async function current(run: RunRow): Promise<RunRow> {
    if (!OPEN.includes(run.status)) return run;
    checked.set(run.id, true);
    const check = () => sealIfClosed(store, temporal, run.id);
    const ended = await temporal.withDeadline(Date.now() + CHECK_MS, check).catch(() => false);
    return ended ? findRun(engine, run.id) : run;
  }

  const counted = (own: Engine): Pick<Backend, 'start' | 'fork' | 'retry' | 'quotas'> => ({
    start: (agent, options) => start(own, agent, options).then(watchForWorker),
    fork: (id, options) => fork(own, id, options),
    retry: (id, options) => retry(own, id, options).then(watchForWorker),
    quotas: (filter) => quotas(own, filter),
  });

  return {
    engine,
    signedInAs(signedIn) {
      return { ...this, ...counted({ ...engine, signedIn }) };
    },
    close: () => engine.close(),
    agents: () => describeAgents(engine.catalog),
    ...counted(engine),
    describe: async (id) => summarise(engine, await current(await findRun(engine, id))),
    async list(filter, wanted) {
      const read = () => findRuns(engine, filter, wanted);
      const rows = await read();
      const fresh = await Promise.all(rows.map(async (run) => (checked.has(run.id) ? run : current(run))));
      // A run that turned out to have been terminated may no longer match the filter, so the list is read again.
      const matching = fresh.every((run, index) => run === rows[index]) ? rows : await read();
      return Promise.all(matching.map((run) => summarise(engine, run)));
    },
    requests: (filter) => requests(engine, filter),
    stats: async (filter) => (await import('./stats.ts')).stats(engine, filter),
    users: (filter) => tenantIn(filter, 'prefix limit after').then(() => listUsers(store.sql, filter)),
    events: (id, options) => events(engine, id, options),
    result: (id, abort) => result(engine, id, abort),
    signal: (id, name, payload) => signal(engine, id, name, payload),
    feedback: (id, options) => giveFeedback(engine, id, options),
    cancel: (id) => cancel(engine, id),
    delete: (id, options) => deleteRun(engine, id, options),
    forget: async (user, options) => forget(engine, user, await tenantIn(options)),
    load: async (id, ref) => store.blobs.load((await findRun(engine, id)).scope, ref),
    prompt: (id, step) => prompt(engine, conversations, id, step),
    sessions: sessionsOf(engine),
    memories: memoriesOf(engine),
    evals: evalsOf(engine),
  };
}
