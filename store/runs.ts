// Queues, finds and lists runs. Once a run has started, `log/` keeps its row up to date.
import { type Expression, sql } from 'kysely';
import { PerdureError } from '../agents/errors.ts';
import type { FeedbackKind } from '../core/feedback.ts';
import { isRef, preview } from '../core/ref.ts';
import { type ChatOptions, type EvalMark, OPEN, type RunArgs, type RunState } from '../core/run.ts';
import { sessionKey } from '../core/session-key.ts';
import { initialState, type State } from '../core/state.ts';
import { isUnchecked } from '../core/unchecked.ts';
import { digest } from '../util/hash.ts';
import { type Json, type JsonObject, present, sortedEntries } from '../util/json.ts';
import { type Moment, timeOf } from '../util/time.ts';
import { type Db, insertNew, RUN_SCOPE, type RunRow, selectRuns, type Sql, stateIn } from './database.ts';
import { hasTombstone } from './deletion/tombstones.ts';
import { hasFeedback } from './feedback.ts';
import { lockRun } from './lock.ts';
import { subscribed, type Subscription } from './notifications/subscription.ts';
import { olderThan, type Paging } from './paging.ts';
import type { Sessions } from './sessions.ts';
import { NO_FIGURES } from './stats/count.ts';
import { figureConditions, type FigureFilter } from './stats/filter.ts';
import { recount } from './stats/recount.ts';
import type { Tables } from './tables.ts';
import { inTenant, TENANT, tenantOfList } from './tenants.ts';

/** Which runs `client.list()` returns. */
export type RunFilter = Paging &
  FigureFilter & {
    /** Only the runs of the agent with this id. */
    agent?: string;
    /** Only runs in this state. */
    state?: RunState;
    /** Only the runs of this session. */
    session?: string;
    /** Only this user's runs. */
    user?: string;
    /** Only this tenant's runs, or with `''` those with no tenant. Default: all, or none with `user` or `session`. */
    tenant?: string;
    /** Only runs that wait for something, even if other work in them goes on. */
    pending?: boolean;
    /** Like `pending`. For a signed-in user, it also leaves out the approvals that they may not decide. */
    decidable?: boolean;
    /** Only the runs of the eval with this id. Without it or `session`, the runs of evals are left out. */
    eval?: string;
    /** Only runs that were saved as cases for evals. */
    saved?: boolean;
    /** Only runs with such feedback. */
    feedback?: FeedbackKind;
    /** Only runs with feedback from this person. With `feedback`, only their score counts. */
    feedbackBy?: string;
    /** Only runs that were started at this moment or later. */
    since?: Moment;
    /** Only runs that were started before this moment. */
    until?: Moment;
  };

/** The run that a run is a fork or a retry of, who started it if that was not its user, and its chat message. */
export type Source = {
  fork?: { run: string; step: number };
  retryOf?: string;
  by?: string;
  chat?: Pick<ChatOptions, 'message' | 'replaces'>;
};

export class Runs {
  readonly #sql: Sql;
  readonly #sessions: Sessions;
  readonly #subscription: Subscription | undefined;
  /** A worker and its own client add a run at the same moment, and share one write. */
  readonly #enqueuing = new Map<string, Promise<RunRow>>();

  constructor(database: Sql, sessions: Sessions, subscription?: Subscription) {
    this.#sql = database;
    this.#sessions = sessions;
    this.#subscription = subscription;
  }

  get(id: string, db = this.#sql.db): Promise<RunRow | undefined> {
    return selectRuns(db).where('id', '=', id).executeTakeFirst();
  }

  stateOf(run: RunRow): State {
    return stateIn(this.#sql, run);
  }

  /** The same row with another state. Nothing is stored. */
  withState(run: RunRow, state: State): RunRow {
    return { ...run, state: this.#sql.codec.encode(state) };
  }

  contextOf(run: RunRow): JsonObject | undefined {
    return run.context === null ? undefined : this.#sql.codec.decode(run.context);
  }

  titleOf(run: RunRow): string {
    return this.#sql.codec.decode(run.title);
  }

  /** The input of a root run that has not started. Once it has, the input is in its first event. */
  queuedInputOf(run: RunRow): Json | undefined {
    return run.input === null ? undefined : this.#sql.codec.decode(run.input);
  }

  async sourceOf(run: RunRow): Promise<Source> {
    const { db, codec } = this.#sql;
    if (run.source === null) return {};
    const source = codec.decode<Source>(run.source);
    if (Object.keys(source).length > 0) return source;
    const first = await db.selectFrom('events').select('data').where('id', '=', run.first).executeTakeFirst();
    return first ? sourceIn(codec.decode(first.data)) : {};
  }

  /**
   * The position of the first run that this run of a session replaces, or its own if it replaces none. A run that ended
   * before it started left no conversation to go on from, so the next run replaces it, and whatever it was to replace.
   */
  async replacedFrom(run: RunRow): Promise<number> {
    const from = Math.min((await this.sourceOf(run)).chat?.replaces ?? Infinity, run.position!);
    if (from === 1) return from;
    const runs = this.#sql.db.selectFrom('runs').select('id').where('session', '=', run.session);
    const unstarted = await runs
      .where('turn', '=', from - 1)
      .where('first', 'is', null)
      .executeTakeFirst();
    const before = unstarted && (await this.get(unstarted.id));
    return before ? this.replacedFrom(before) : from;
  }

  /** Records that Temporal has accepted a cancellation, which no worker may have seen yet. */
  async noteCancel(id: string): Promise<void> {
    await this.#sql.write((tx) =>
      tx.updateTable('runs').set({ cancelled: 1 }).where('id', '=', id).where('status', 'in', OPEN).execute(),
    );
  }

  /** Whether `args` are what the run was started with. */
  wasStartedWith(run: RunRow, args: RunArgs): boolean {
    const { codec } = this.#sql;
    if (codec.reveal(run.fingerprint) === this.fingerprintOf(args)) return true;
    // Without the key the fingerprints cannot be compared. Decoding then throws the error that names the missing key.
    codec.decode(run.title);
    return false;
  }

  /** A plain hash of a run's arguments. Equal arguments give the same hash, whether or not the store had a key. */
  fingerprintOf({
    agent,
    input = null,
    session,
    user,
    files,
    fork,
    retry,
    tenant,
    context,
    eval: mark,
  }: RunArgs): string {
    const inOrder = (_: string, value: unknown) =>
      sortedEntries(isRef(value) ? { ...value, $blob: this.#sql.codec.reveal(value.$blob) } : value);
    // Left out when unset, so that the runs of earlier releases keep their hashes.
    const more = mark ? [tenant, context, mark.id] : (tenant ?? context) ? [tenant, context] : [];
    return digest(JSON.stringify([agent, input, session, user, files, fork ?? retry, ...more], inOrder));
  }

  /** A root run and all its subagents. */
  tree(root: string): Promise<RunRow[]> {
    return selectRuns(this.#sql.db).where('root', '=', root).execute();
  }

  /** Root runs, newest first. */
  async list(filter: RunFilter): Promise<RunRow[]> {
    let query = selectRuns(this.#sql.db).where('parent', 'is', null);
    // SQLite has no statistics to choose an index by. A `+` hides a column from its planner, so that it uses the index
    // of the first filter, which is the most selective.
    const isPending = Boolean(filter.pending || filter.decidable);
    const feedback = filter.feedback ?? (filter.feedbackBy === undefined ? undefined : 'any');
    let isNarrowed = isPending;
    const { user, state: status, agent } = filter;
    // A session's key includes its tenant.
    const session = filter.session && sessionKey(filter.session, filter.tenant);
    const tenant = session === undefined ? tenantOfList(filter) : undefined;
    if (tenant !== undefined) query = query.where(inTenant(tenant));
    for (const [name, value] of Object.entries({ session, user, status, agent })) {
      if (value === undefined) continue;
      const isHidden = isNarrowed && this.#sql.kind === 'sqlite';
      query = query.where(isHidden ? sql`+${sql.ref(name)}` : sql.ref(name), '=', value);
      isNarrowed = true;
    }
    if (filter.eval !== undefined) query = query.where('eval', '=', filter.eval);
    else if (session === undefined) query = query.where('eval', 'is', null);
    if (filter.saved) query = query.where('saved_case', 'is not', null);
    if (isPending) query = query.where(sql<boolean>`pending > 0`);
    if (feedback) query = query.where(hasFeedback(feedback, filter.feedbackBy));
    const since = filter.since === undefined ? undefined : timeOf(filter.since, 'since');
    const figures = figureConditions(filter);
    if (figures.length > 0) await recount(this.#sql, since ?? 0);
    for (const condition of figures) query = query.where(condition);
    if (since !== undefined) query = query.where('created_at', '>=', since);
    if (filter.until !== undefined) query = query.where('created_at', '<', timeOf(filter.until, 'until'));
    return olderThan(query, 'created_at', filter).execute();
  }

  /** Whether any run has a tenant. */
  async haveTenants(): Promise<boolean> {
    const roots = this.#sql.db.selectFrom('runs').select('id').where('parent', 'is', null);
    return (await roots.where(TENANT, '>', '').orderBy(TENANT).limit(1).execute()).length > 0;
  }

  /** The ids of the runs that are queued, running or waiting, subagents included. */
  open(): Promise<string[]> {
    return this.#idsWhere(sql`status in (${sql.join(OPEN)})`);
  }

  /** The ids of the runs that have been told to stop and have not ended yet. */
  stopping(): Promise<string[]> {
    return this.#idsWhere(sql`stopping = 1`);
  }

  async #idsWhere(condition: Expression<boolean>): Promise<string[]> {
    return (await this.#sql.db.selectFrom('runs').select('id').where(condition).execute()).map(({ id }) => id);
  }

  wasDeleted(id: string, db = this.#sql.db): Promise<boolean> {
    return hasTombstone(this.#sql, db, id);
  }

  async refuseIfDeleted(id: string, db = this.#sql.db): Promise<void> {
    if (await this.wasDeleted(id, db)) throw new PerdureError('conflict', `Run ${id} was deleted. Use another id.`);
  }

  /** Where the blobs of a run that is about to start belong. */
  async scopeFor(id: string, args: RunArgs): Promise<string> {
    const { session } = args;
    return session ? (await this.#sql.write((tx) => this.#sessions.enter(tx, session, args))).scope : RUN_SCOPE + id;
  }

  /**
   * Adds a run, at the end of its session's queue, or returns the one that has this id. If a guard has yet to see the
   * input, the row has neither the input nor a title.
   */
  async enqueue(id: string, execution: string, args: RunArgs, isGuarded = false): Promise<RunRow> {
    const isHidden = args.input !== undefined && (isGuarded || isUnchecked(args.input));
    const add = async () =>
      (await this.get(id)) ??
      this.#sql.write((tx) => this.#insert(tx, id, execution, args, isHidden), { isQuiet: true });
    if (!this.#enqueuing.has(id))
      this.#enqueuing.set(
        id,
        add().finally(() => this.#enqueuing.delete(id)),
      );
    return this.#enqueuing.get(id)!;
  }

  /** Gives a run the title for its input as the guards left it. */
  async setTitle(run: RunRow, args: Pick<RunArgs, 'input' | 'files'>): Promise<void> {
    const title = this.#sql.codec.encode(titleFor(args));
    await this.#sql.write((tx) =>
      tx.updateTable('runs').set({ title, input: null }).where('id', '=', run.id).execute(),
    );
  }

  async #insert(tx: Db, id: string, execution: string, args: RunArgs, isHidden: boolean): Promise<RunRow> {
    const parent = args.parent && (await lockRun(this.#sql, tx, args.parent.run)).run;
    const session = args.session && !parent ? await this.#sessions.enter(tx, args.session, args) : undefined;
    await this.refuseIfDeleted(id, tx);
    const { codec } = this.#sql;
    const source = sourceIn(args);
    const from = parent ?? (await this.#continued(tx, args));
    const tenant = from ? from.tenant : (args.tenant ?? null);
    const mark = (from && evalMarkOf(from)) ?? args.eval;
    const now = Date.now();
    const position = session ? session.runs + 1 : null;
    const row: Tables['runs'] = {
      id,
      root: parent?.root ?? id,
      parent: parent?.id ?? null,
      agent: args.agent,
      user: args.user ?? null,
      tenant,
      context: from ? from.context : args.context ? codec.encode(args.context) : null,
      session: args.session ? sessionKey(args.session, tenant) : null,
      turn: position,
      scope: parent?.scope ?? session?.scope ?? RUN_SCOPE + id,
      fingerprint: codec.conceal(this.fingerprintOf(args)),
      title: codec.encode(isHidden ? '' : from && args.input === undefined ? this.titleOf(from) : titleFor(args)),
      input: parent || isHidden || args.input === undefined ? null : codec.encode(args.input),
      source: Object.keys(source).length > 0 ? codec.encode(source) : null,
      subscription: subscribed(parent?.subscription ?? null, this.#subscription),
      eval: mark?.id ?? null,
      eval_try: mark?.try ?? null,
      eval_source: mark?.source ?? null,
      saved_case: null,
      cancelled: 0,
      rated: 0,
      ...NO_FIGURES,
      status: 'queued',
      stopping: 0,
      pending: 0,
      state: codec.encode(initialState(id)),
      first: null,
      head: null,
      since: null,
      seq: 0,
      origin: execution,
      writer: execution,
      retired: '',
      created_at: now,
      updated_at: now,
    };
    // The client and the worker both enqueue a run, and either may be first.
    if (!(await insertNew(tx.insertInto('runs').values(row)))) return (await this.get(id, tx))!;
    if (position) await tx.updateTable('sessions').set({ turns: position }).where('id', '=', row.session).execute();
    return { ...row, position };
  }

  /** The run that a fork or a retry goes on from, if it has the same user and tenant. */
  async #continued(tx: Db, { fork, retry, user, tenant }: RunArgs) {
    const from = fork ?? retry;
    const source = from && (await this.get(from.run, tx));
    return source?.user === (user ?? null) && source.tenant === (tenant ?? null) ? source : undefined;
  }
}

/** What a subagent, a fork or a retry inherits if this run is part of an eval. */
export function evalMarkOf(run: RunRow): EvalMark | undefined {
  return run.eval === null ? undefined : { id: run.eval, ...present({ try: run.eval_try, source: run.eval_source }) };
}

/** A run with no input text takes its title from its files' names. */
function titleFor({ input, files }: Pick<RunArgs, 'input' | 'files'>): string {
  const title = preview(input ?? '');
  const names = files?.map(({ name, mediaType }) => name ?? mediaType).join(', ');
  return names && ['', '{}'].includes(title) ? preview(names) : title;
}

function sourceIn({ fork, retry, by, chat }: Pick<RunArgs, 'fork' | 'retry' | 'by' | 'chat'>): Source {
  return {
    ...(fork && { fork: { run: fork.run, step: fork.step } }),
    ...(retry && { retryOf: retry.run }),
    ...(by && { by }),
    ...(chat && { chat: { message: chat.message, replaces: chat.replaces } }),
  };
}
