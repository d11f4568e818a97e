import type { AgentDefinition } from '../agents/agent.ts';
import type { Stats, StatsFilter } from '../core/stats.ts';
import type { Json } from '../util/json.ts';
import type {
  Backend,
  ContextOption,
  Evals,
  InTenant,
  Memories,
  QuotaFilter,
  RequestFilter,
  RunFilter,
  Sessions,
  StartOptions,
  UserFilter,
} from './backend.ts';
import { Run } from './run.ts';
import type { AgentSummary, QuotaStatus, RequestSummary, RunSummary } from './summaries.ts';

/** The input may be left out only if the agent's schema accepts an empty object. */
export type InputOption<Input> = {} extends Input ? { input?: Input } : { input: Input };
type StartArguments<Typed> = {} extends Typed ? [options?: StartOptions & Typed] : [options: StartOptions & Typed];

/** Starts, steers and reads runs. It works the same over Temporal and over HTTP. */
export class Client<B extends Backend = Backend> {
  /** The connection that carries the calls. Most programs need only the client's own methods. */
  readonly backend: B;
  /** Reads, clears and deletes sessions. */
  readonly sessions: Sessions;
  /** Reads and edits what agents remember about each user. */
  readonly memories: Memories;
  /** Reads the results of evals, and saves runs as cases. */
  readonly evals: Evals;

  constructor(backend: B) {
    this.backend = backend;
    this.sessions = backend.sessions;
    this.memories = backend.memories;
    this.evals = backend.evals;
  }

  /** Starts a run, and returns without waiting for its end. Pass the agent itself, not its id, to get typed results. */
  async start<Output = Json, Input = unknown, Context = unknown>(
    agent: AgentDefinition<Output, Input, Context> | string,
    ...[options]: StartArguments<InputOption<NoInfer<Input>> & ContextOption<NoInfer<Context>>>
  ): Promise<Run<Output>> {
    return new Run(this.backend, await this.backend.start(typeof agent === 'string' ? agent : agent.id, options ?? {}));
  }

  /** The run with this id. Throws `not_found` if there is none. */
  async get<Output = Json>(id: string): Promise<Run<Output>> {
    await this.backend.describe(id);
    return new Run(this.backend, id);
  }

  /** Lists runs without their subagents, newest first, 50 at a time unless `limit` says otherwise. */
  list(filter: RunFilter = {}): Promise<RunSummary[]> {
    return this.backend.list(filter);
  }

  /** What became of the pending items with these `ids`, or what one person has decided. */
  requests(filter: RequestFilter): Promise<RequestSummary[]> {
    return this.backend.requests(filter);
  }

  /** A tenant's users who have runs, sessions or memories, by name, 50 at a time unless `limit` says otherwise. */
  users(filter: UserFilter = {}): Promise<string[]> {
    return this.backend.users(filter);
  }

  /** What is used and left of a user's quotas and of their tenant's. */
  quotas(filter: QuotaFilter = {}): Promise<QuotaStatus[]> {
    return this.backend.quotas(filter);
  }

  /** Runs, failures, cost, times and tool errors: in all, over time, and by agent and tenant. Default: the last 7 days. */
  stats(filter: StatsFilter = {}): Promise<Stats> {
    return this.backend.stats(filter);
  }

  /** Describes the project's agents. */
  agents(): Promise<AgentSummary[]> {
    return this.backend.agents();
  }

  /** Ends the user's open runs, and erases their runs, sessions, memories and schedules. Safe to repeat. */
  forget(user: string, options: InTenant = {}): Promise<void> {
    return this.backend.forget(user, options);
  }

  /** Disconnects, so that the process can exit. The runs continue. */
  close(): Promise<void> {
    return this.backend.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
