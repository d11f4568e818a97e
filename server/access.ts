// The rules on who may see and do what. `viewOf` wraps the backend for one caller, and routes use only that wrapper.
// It has three layers: the caller's tenant, their own data unless they are an admin, and what they may start and decide.
import { PerdureError } from '../agents/errors.ts';
import type { Backend, InTenant, Paging } from '../client/backend.ts';
import { type Caller, isOperator } from '../client/remote/wire.ts';
import type { RunSummary } from '../client/summaries.ts';
import { mayDecide } from '../core/approval.ts';
import type { Signals } from '../core/run.ts';
import { fullPage } from '../store/paging.ts';
import type { Identified } from './auth.ts';
import { decide } from './decisions.ts';
import { hasTenantTag, runIdFor, tagOf } from './ids.ts';
import { isWaitFor } from './provide.ts';
import { checkTenant, forbidden, ignorePerdureError, noRun, tenantView, type View } from './tenant.ts';
import { type User, userView } from './user-view.ts';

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
  const { sessions } = backend;
  async function checkSession(session: string, options?: InTenant): Promise<void> {
    const [run] = await backend.list({ session, tenant: options?.tenant, limit: 1 });
    if (run?.eval !== undefined) throw new PerdureError('not_found', `There is no session ${session}.`);
  }
  return {
    ...backend,
    sessions: {
      list: (filter) => sessions.list(filter),
      get: (id, options) => checkSession(id, options).then(() => sessions.get(id, options)),
      clear: (id, options) => checkSession(id, options).then(() => sessions.clear(id, options)),
      delete: (id, options) => checkSession(id, options).then(() => sessions.delete(id, options)),
    },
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
