// What a signed-in user who is not an admin may see and do. `access.ts` applies it inside the user's tenant.
import { hasCode, PerdureError } from '../agents/errors.ts';
import type { Sessions } from '../client/backend.ts';
import { partOfSession } from '../client/refusals.ts';
import type { Caller } from '../client/remote/wire.ts';
import type { PendingItem, RequestSummary, RunSummary } from '../client/summaries.ts';
import { mayDecide } from '../core/approval.ts';
import type { Signals } from '../core/run.ts';
import { checkName } from '../engine/runs/checks.ts';
import { referencesIn } from '../store/blobs.ts';
import { fullPage } from '../store/paging.ts';
import { tagOf } from './ids.ts';
import { checkProvide } from './provide.ts';
import { forbidden, noRun, type View } from './tenant.ts';

export type User = Caller & { user: string };

/** The view of a user who is not an admin: their own data, and the approvals of other runs that they may decide. */
export function userView(backend: View, caller: User): View {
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
