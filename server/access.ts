// The rules on who may see and do what. `viewOf` wraps the backend for one caller, and routes use only that wrapper.
// It has three layers: the caller's tenant, their own data unless they are an admin, and what they may start and decide.
import { hasCode, PerdureError } from '../agents/errors.ts';
import type { Backend, Paging, PendingItem, RequestSummary, RunSummary, Sessions } from '../client/backend.ts';
import { partOfSession } from '../client/refusals.ts';
import type { Caller } from '../client/remote/wire.ts';
import { mayDecide } from '../core/approval.ts';
import type { Signals } from '../core/run.ts';
import { checkName } from '../engine/runs/checks.ts';
import { referencesIn } from '../store/blobs.ts';
import { fullPage } from '../store/paging.ts';
import type { Identified } from './auth.ts';
import { decide } from './decisions.ts';
import { hasTenantTag, runIdFor, tagOf } from './ids.ts';
import { checkProvide, isWaitFor } from './provide.ts';
import { checkTenant, forbidden, ignorePerdureError, noRun, tenantView, type View } from './tenant.ts';

type User = Caller & { user: string };

/** Whether the caller may see the server's own addresses and files. A tenant's admin is a customer, and may not. */
export const isOperator = (caller?: Caller) => Boolean(caller?.admin) && caller?.tenant === undefined;

/** The tenant that a request is limited to: `''` for no tenant, and undefined for all. `named` is from its query. */
export function tenantOf({ user, tenant = '' }: Caller, named: string | undefined): string | undefined {
  if (user === undefined) return named;
  checkTenant(tenant, named);
  return tenant;
}

/** `tenant` is the result of `tenantOf`. */
export function viewOf(backend: Backend, { caller: given, context }: Identified, tenant: string | undefined): View {
  if (tenant === undefined) return { ...backend, open: (id) => backend.describe(id) };
  const inTenant = tenantView(given.user === undefined || isOperator(given) ? backend : withoutEvals(backend), tenant);
  if (given.user === undefined) return inTenant;

  const caller = given as User;
  const { user } = caller;
  const view = caller.admin ? adminView(inTenant, caller) : userView(inTenant, caller);
  const isListed = (agent: string) => caller.agents?.includes(agent) ?? true;

  /** The agents that the caller may not start, since that would skip the approval of the agent above them. */
  async function restrictedIds(): Promise<string[]> {
    const agents = isOperator(caller) ? [] : await view.agents();
    return agents.flatMap(({ id, restricted }) => (restricted ? id : []));
  }

  function checkListed(agent: string): void {
    if (!isListed(agent)) throw forbidden(`You may not start the agent "${agent}".`);
  }

  async function checkAgent(agent: string): Promise<void> {
    checkListed(agent);
    if (!(await restrictedIds()).includes(agent)) return;
    throw forbidden(`You may not start "${agent}" on its own. It is reached only through one that needs approval.`);
  }

  /** The id for a new run. It gets the caller's tag, so that it cannot collide with another caller's id. */
  async function ownId(id: string | undefined): Promise<string | undefined> {
    if (id === undefined || id.startsWith(`${tagOf(caller)}-`)) return id;
    if (!isOperator(caller) || hasTenantTag(id)) return runIdFor(caller, id);
    // An admin outside any tenant keeps the id as it is, unless a tenant's run has it.
    const taken = await backend.describe(id).catch(ignorePerdureError);
    return taken?.tenant === undefined ? id : runIdFor(caller, id);
  }

  return {
    ...view,
    async agents() {
      const hidden = await restrictedIds();
      const isShown = (id: string) => isListed(id) && !hidden.includes(id);
      return (await view.agents())
        .filter(({ id }) => isShown(id))
        .map((agent) => ({
          ...agent,
          agents: agent.agents.filter(isShown),
          handoffs: agent.handoffs?.filter(isShown),
        }));
    },
    async start(agent, options) {
      await checkAgent(agent);
      if (options.context !== undefined) throw forbidden('Only the API key may give a context.');
      const owner = options.user ?? user;
      const by = owner === user ? undefined : user;
      return view.start(agent, { ...options, id: await ownId(options.id), user: owner, context, by });
    },
    async fork(id, options) {
      const { user: owner, agent } = await view.open(id);
      await checkAgent(agent);
      return view.fork(id, { ...options, id: await ownId(options.id), by: owner === user ? undefined : user });
    },
    async retry(id, options) {
      checkListed((await view.open(id)).agent);
      return view.retry(id, options);
    },
    async list({ decidable, ...filter }) {
      if (!decidable) return view.list(filter);
      const toDecide = ({ pending }: Pick<RunSummary, 'pending'>) =>
        pending.filter((one) => (one.kind === 'approval' ? mayDecide(one, caller) : caller.admin || !isWaitFor(one)));
      const read = (paging: Paging) =>
        view.list({ ...filter, ...paging, pending: true }, (run) => toDecide(run).length > 0);
      return fullPage(filter, read, (run) =>
        toDecide(run).length > 0 ? { ...run, pending: toDecide(run) } : undefined,
      );
    },
    feedback: (id, options) => view.feedback(id, { ...options, by: user }),
    signal(id, name, payload) {
      if (name !== 'approve' && name !== 'reject') return view.signal(id, name, { ...payload, by: user });
      return decide({ view, tenant: inTenant }, caller, id, name, payload as Signals['approve']);
    },
  };
}

/** An eval's runs may have a real user and tenant, who must not find them. Only operators work with evals. */
function withoutEvals(backend: Backend): Backend {
  const refuse = () => Promise.reject(forbidden('Only an operator may work with evals.'));
  const shown = ({ savedCase: _, ...run }: RunSummary) => run;
  return {
    ...backend,
    async describe(id) {
      const run = await backend.describe(id);
      return run.eval === undefined ? shown(run) : Promise.reject(noRun(id));
    },
    async list(filter, wanted) {
      if (filter.eval !== undefined || filter.saved) return refuse();
      return (await backend.list(filter, wanted)).filter((run) => run.eval === undefined).map(shown);
    },
    evals: { list: refuse, get: refuse, compare: refuse, delete: refuse, saveCase: refuse, removeCase: refuse },
  };
}

/** An admin sees the whole tenant. The link to Temporal's Web UI is for operators only. */
function adminView(backend: View, caller: User): View {
  if (isOperator(caller)) return backend;
  const shown = ({ url: _, ...run }: RunSummary) => run;
  return {
    ...backend,
    describe: (id) => backend.describe(id).then(shown),
    list: async (filter, wanted) => (await backend.list(filter, wanted)).map(shown),
  };
}

/** The view of a user who is not an admin: their own data, and the approvals of other runs that they may decide. */
function userView(backend: View, caller: User): View {
  const { user } = caller;
  const decidesForOthers = caller.approver || Boolean(caller.roles?.length);
  const isToDecide = (one: PendingItem | RequestSummary) => one.kind === 'approval' && mayDecide(one, caller);
  const names = sessionNames(backend, user);

  function self(named: string | undefined): string {
    if (named === undefined || named === user) return user;
    throw forbidden('Only an admin may name another user.');
  }

  function shown(run: RunSummary): RunSummary | undefined {
    const { url: _, session, feedback: all = [], ...rest } = run;
    if (run.user === user) {
      const feedback = all.filter(({ by }) => by === user);
      const named = session !== undefined && { session: names.shown(session) };
      return { ...rest, ...named, ...(feedback.length > 0 && { feedback }) };
    }
    const pending = run.pending.filter(isToDecide);
    const { input: _input, unread: _unread, progress: _progress, diverged: _diverged, ...outline } = rest;
    return pending.length > 0 ? { ...outline, pending } : undefined;
  }

  /** A run that the user may not see gets the same answer as one that does not exist. */
  async function describe(id: string): Promise<RunSummary> {
    return shown(await backend.describe(id)) ?? Promise.reject(noRun(id));
  }

  async function open(id: string): Promise<RunSummary> {
    const run = await describe(id);
    if (run.user === user) return run;
    throw forbidden("Of another user's run, an approver may only see and decide what waits for approval.");
  }

  function shownRequest(request: RequestSummary): RequestSummary | undefined {
    return request.user === user || request.by === user || isToDecide(request) ? request : undefined;
  }

  function checkLimits({ limits }: { limits?: object }): void {
    if (Object.keys(limits ?? {}).length > 0) throw forbidden("Only an admin may change an agent's limits.");
  }

  return {
    open,
    describe,
    agents: () => backend.agents(),
    async start(agent, options) {
      checkLimits(options);
      return backend.start(agent, {
        ...options,
        user: self(options.user),
        session: options.session && (await names.stored(options.session)),
      });
    },
    async fork(id, options) {
      const { agent, holder } = await open(id);
      const { model } = options;
      const models = (model ? await backend.agents() : []).flatMap((one) =>
        [agent, holder].includes(one.id) ? one.models : [],
      );
      if (model && !models.includes(model)) {
        throw forbidden(`Only an admin may fork to a model that is not one of the agent's: ${models.join(', ')}.`);
      }
      checkLimits(options);
      return backend.fork(id, options);
    },
    async retry(id, options) {
      await open(id);
      checkLimits(options);
      return backend.retry(id, options);
    },
    async list(given, wanted) {
      // A list must not reveal what others thought of a run.
      const byFeedback = given.feedback ?? given.feedbackBy;
      const filter = byFeedback === undefined ? given : { ...given, feedbackBy: self(given.feedbackBy) };
      if (decidesForOthers && filter.pending && filter.session === undefined) {
        const isShown = (run: Pick<RunSummary, 'user' | 'pending'>) =>
          (run.user === user || run.pending.some(isToDecide)) && (wanted?.(run) ?? true);
        return fullPage(filter, (paging) => backend.list({ ...filter, ...paging }, isShown), shown);
      }
      const own = { user: self(filter.user), session: filter.session && (await names.stored(filter.session)) };
      return (await backend.list({ ...filter, ...own })).flatMap((run) => shown(run) ?? []);
    },
    async requests(filter) {
      if (filter.decidedBy === undefined) return (await backend.requests(filter)).filter(shownRequest);
      self(filter.decidedBy);
      return fullPage(filter, (paging) => backend.requests({ ...filter, ...paging }), shownRequest);
    },
    quotas: async (filter) => (await backend.quotas({ user: self(filter.user) })).filter(({ of }) => of !== 'tenant'),
    stats: () => Promise.reject(forbidden('Only an admin may read the statistics.')),
    users: () => Promise.reject(forbidden('Only an admin may list users.')),
    async *events(id, options) {
      await open(id);
      yield* backend.events(id, options);
    },
    result: (id, signal) => open(id).then(() => backend.result(id, signal)),
    feedback: (id, options) => open(id).then(() => backend.feedback(id, options)),
    cancel: (id) => open(id).then(() => backend.cancel(id)),
    async delete(id, options) {
      const { session } = await open(id);
      // The engine's error would show the session's stored name, with its prefix.
      if (session !== undefined) throw partOfSession(id, session);
      return backend.delete(id, options);
    },
    forget: async (named) => backend.forget(self(named)),
    prompt: (id, step) => open(id).then(() => backend.prompt(id, step)),
    async load(id, ref) {
      const { pending } = await describe(id);
      if (![...referencesIn(pending)].some((place) => place.ref.$blob === ref.$blob)) await open(id);
      return backend.load(id, ref);
    },
    async signal(id, name, payload) {
      const run = await open(id);
      if (name === 'provide') await checkProvide(backend, run, (payload as Signals['provide']).key);
      return backend.signal(id, name, payload);
    },
    sessions: ownSessions(backend, names, self),
    evals: {
      ...backend.evals,
      saveCase: (id, options) => open(id).then(() => backend.evals.saveCase(id, options)),
      removeCase: (id) => open(id).then(() => backend.evals.removeCase(id)),
    },
    memories: {
      list: async (named) => backend.memories.list(self(named)),
      add: async (named, text) => backend.memories.add(self(named), text),
      update: async (named, id, text) => backend.memories.update(self(named), id, text),
      delete: async (named, id) => backend.memories.delete(self(named), id),
      clear: async (named) => backend.memories.clear(self(named)),
    },
  };
}

type SessionNames = ReturnType<typeof sessionNames>;

/** A user's sessions are stored under a prefix for that user, so two users can choose the same session name. */
function sessionNames(backend: View, user: string) {
  const prefix = `${tagOf({ user })}:`;
  return {
    shown: (stored: string) => (stored.startsWith(prefix) ? stored.slice(prefix.length) : stored),
    /** A session that the application began for the user has no prefix. */
    async stored(name: string): Promise<string> {
      checkName('session', name);
      const [run] = await backend.list({ session: name, limit: 1 });
      return run?.user === user ? name : prefix + name;
    },
  };
}

function ownSessions({ sessions }: View, names: SessionNames, self: (named?: string) => string): Sessions {
  async function within<T>(name: string, act: (stored: string) => Promise<T>): Promise<T> {
    return act(await names.stored(name)).catch((error: unknown) => {
      throw hasCode(error, 'not_found') ? new PerdureError('not_found', `There is no session ${name}.`) : error;
    });
  }
  return {
    async list(filter = {}) {
      const own = await sessions.list({ ...filter, user: self(filter.user) });
      return own.map((session) => ({ ...session, id: names.shown(session.id) }));
    },
    get: async (id) => ({ ...(await within(id, (stored) => sessions.get(stored))), id }),
    clear: (id) => within(id, (stored) => sessions.clear(stored)),
    delete: (id, options) => within(id, (stored) => sessions.delete(stored, options)),
  };
}
