// Limits the backend to one tenant. Every caller but the API key always goes through this.
import { PerdureError } from '../agents/errors.ts';
import type { Backend, InTenant } from '../client/backend.ts';
import type { RunSummary } from '../client/summaries.ts';
import { checkName, MAX_RUN_ID } from '../engine/runs/checks.ts';

/** The backend, limited to what one caller may see and do. */
export type View = Omit<Backend, 'close'> & {
  /** Throws unless the caller may read and steer the run. */
  open(id: string): Promise<RunSummary>;
};

export const forbidden = (message: string) => new PerdureError('forbidden', message);

export const noRun = (id: string) => new PerdureError('not_found', `There is no run ${id}.`);

/** Swallows the engine's errors about a run, because they could reveal that someone else's run exists. */
export function ignorePerdureError(error: unknown): undefined {
  if (!(error instanceof PerdureError)) throw error;
}

/** Throws if a request names a tenant other than the one that it is limited to. `''` is no tenant. */
export function checkTenant(own: string, named: string | undefined): void {
  if (named !== undefined && named !== own) throw forbidden('Only the API key may name another tenant.');
}

/**
 * The view of one tenant, or of all that has no tenant if `tenant` is `''`. It is made for one request. Each method is
 * written out, so that a new method of `Backend` does not compile until it has been limited here.
 */
export function tenantView(backend: Backend, tenant: string): View {
  const { sessions, memories, evals } = backend;
  const checked = new Set<string>();

  function within<Options extends InTenant>(options?: Options): Options {
    checkTenant(tenant, options?.tenant);
    return { ...options!, tenant };
  }

  /** A run of another tenant gets the same answer as one that does not exist. */
  async function describe(id: string): Promise<RunSummary> {
    checkName('A run id', id, MAX_RUN_ID);
    const run = await backend.describe(id).catch(ignorePerdureError);
    if (!run || (run.tenant ?? '') !== tenant) throw noRun(id);
    checked.add(id);
    return run;
  }

  const own = async (id: string) => checked.has(id) || describe(id);

  return {
    open: describe,
    describe,
    agents: () => backend.agents(),
    start: async (agent, options) => backend.start(agent, { ...within(options), tenant: tenant || undefined }),
    list: async (filter, wanted) => backend.list(within(filter), wanted),
    requests: async (filter) => backend.requests(within(filter)),
    quotas: async (filter) => backend.quotas(within(filter)),
    stats: async (filter) => backend.stats(within(filter)),
    users: async (filter) => backend.users(within(filter)),
    forget: async (user, options) => backend.forget(user, within(options)),
    async *events(id, options) {
      await own(id);
      yield* backend.events(id, options);
    },
    result: (id, signal) => own(id).then(() => backend.result(id, signal)),
    signal: (id, name, payload) => own(id).then(() => backend.signal(id, name, payload)),
    feedback: (id, options) => own(id).then(() => backend.feedback(id, options)),
    cancel: (id) => own(id).then(() => backend.cancel(id)),
    delete: (id, options) => own(id).then(() => backend.delete(id, options)),
    fork: (id, options) => own(id).then(() => backend.fork(id, options)),
    retry: (id, options) => own(id).then(() => backend.retry(id, options)),
    load: (id, ref) => own(id).then(() => backend.load(id, ref)),
    prompt: (id, step) => own(id).then(() => backend.prompt(id, step)),
    sessions: {
      list: async (filter) => sessions.list(within(filter)),
      get: async (id, options) => sessions.get(id, within(options)),
      clear: async (id, options) => sessions.clear(id, within(options)),
      delete: async (id, options) => sessions.delete(id, within(options)),
    },
    evals: {
      list: async (filter) => evals.list(within(filter)),
      get: async (id, options) => evals.get(id, within(options)),
      compare: async (baseline, id, options) => evals.compare(baseline, id, within(options)),
      delete: async (id, options) => evals.delete(id, within(options)),
      saveCase: (id, options) => own(id).then(() => evals.saveCase(id, options)),
      removeCase: (id) => own(id).then(() => evals.removeCase(id)),
    },
    memories: {
      list: async (user, options) => memories.list(user, within(options)),
      add: async (user, text, options) => memories.add(user, text, within(options)),
      update: async (user, id, text, options) => memories.update(user, id, text, within(options)),
      delete: async (user, id, options) => memories.delete(user, id, within(options)),
      clear: async (user, options) => memories.clear(user, within(options)),
    },
  };
}
