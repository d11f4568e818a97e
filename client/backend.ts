// What a client needs from the engine, whether it reaches it directly or over HTTP. Nothing here depends on Node.
import type { ModelRequest } from '../agents/adapter.ts';
import type { Comparison, EvalReport, EvalSummary } from '../core/evals/types.ts';
import type { RunEvent } from '../core/events.ts';
import type { FeedbackOptions } from '../core/feedback.ts';
import type { LimitOptions } from '../core/limits.ts';
import type { Message } from '../core/messages.ts';
import type { Ref } from '../core/ref.ts';
import type { ChatOptions, RunResult, Signals } from '../core/run.ts';
import type { Stats, StatsFilter } from '../core/stats.ts';
import type { EvalFilter, SavedCase } from '../store/evals.ts';
import type { Delta } from '../store/live.ts';
import type { UserMemory } from '../store/memories.ts';
import type { Paging } from '../store/paging.ts';
import type { SentDecision } from '../store/requests.ts';
import type { RunFilter } from '../store/runs.ts';
import type { SessionFilter } from '../store/sessions.ts';
import type { InTenant } from '../store/tenants.ts';
import type { UserFilter } from '../store/users.ts';
import type { Json } from '../util/json.ts';
import type { AgentSummary, QuotaStatus, RequestSummary, RunSummary, SessionSummary } from './summaries.ts';

export type { Delta, InTenant, Paging, RunFilter, SentDecision, SessionFilter, UserFilter, UserMemory };
export type * from '../core/evals/types.ts';
export type { EvalFilter, SavedCase };
/** What a run's stream yields: a stored event, or a live delta that is not stored. */
export type StreamItem = RunEvent | Delta;

/** Options for starting a run. */
export interface StartOptions {
  /** Text, or a JSON object. With `files`, the text may be blank. */
  input?: string | object;
  /** The run's id. Starting again with the same id and arguments returns the same run. Default: a random id. */
  id?: string;
  /** The session to join. The model then sees the session's earlier runs. */
  session?: string;
  /** The user that the run, its session and its memories belong to. */
  user?: string;
  /** The customer that the run belongs to. Users, sessions and memories of different tenants are kept apart. */
  tenant?: string;
  /** Values for the agent's hooks and tools, such as the user's plan. The model and the user never see them. */
  context?: object;
  /** Who starts the run, if that is not `user`. */
  by?: string;
  /** Limits that replace the agent's for this run. */
  limits?: LimitOptions;
  /** Files to show the model: images, PDFs, text of any kind, DOCX, XLSX and PPTX. */
  files?: Blob[];
  /** Set by the chat routes, for a run from a chat front end. */
  chat?: ChatOptions;
}

/** The `context` option for an agent. It may be left out only if the agent's schema accepts an empty object. */
export type ContextOption<Context> = {} extends Context ? { context?: Context } : { context: Context };

/** The options of `run.fork()`. */
export interface ForkOptions {
  /** How many of the run's steps to keep. Default: all. */
  step?: number;
  /** A user message to add. It is required if the last step that is kept is an answer. */
  message?: string;
  /** `'openai/ID'`, `'anthropic/ID'`, or the name of one of the agent's models. */
  model?: string;
  /** The fork's id. The same id and arguments return the same fork, even if the source run has taken more steps. */
  id?: string;
  /** Who starts the fork. */
  by?: string;
  /** Limits for the fork. */
  limits?: LimitOptions;
}

/** The options of `run.message()`. */
export interface MessageOptions {
  /** Makes the message safe to send again: the same id and text give `repeated`, and other text is a `conflict`. */
  id?: string;
  /** Who sends the message. */
  by?: string;
}

/** What a client sends for each signal. */
export type Payloads = Signals & { message: MessageOptions };

/** The options of `run.retry()`. */
export interface RetryOptions {
  /** Limits that replace those of the failed run. The retry counts its steps, time and usage from zero. */
  limits?: LimitOptions;
}

/** The options of `run.events()`. */
export interface EventOptions {
  /** Reads only the events after this `seq`. Default: all events. */
  after?: number;
  /** Whether live deltas come between the events. Default true. */
  deltas?: boolean;
  /** Whether to wait for new events until the run ends. Default true. */
  follow?: boolean;
  /** Stops the reading. The run goes on. */
  signal?: AbortSignal;
}

/** Options for deleting a run or a session. */
export interface DeleteOptions {
  /** Terminates runs that are still open. Without it, an open run is a `conflict`. */
  force?: boolean;
}

/**
 * What became of a decision or a message.
 * - `accepted`: the run took it.
 * - `sent`: Temporal has it, but no worker has handled it yet.
 * - `changed`: the edited input waits for approval again: the schema or a guard changed it, or a stricter rule applies.
 * - `blocked`: a guard did not let it through.
 * - `repeated`: the same decision came earlier.
 * - `conflicting`: another decision came earlier.
 * - `stale`: the wait or the run had already ended.
 * - `unknown`: the run has no request with that id.
 */
export type Receipt = 'accepted' | 'sent' | 'changed' | 'blocked' | 'repeated' | 'conflicting' | 'stale' | 'unknown';

/** Which requests `client.requests()` returns. Give either `ids` or `decidedBy`. */
export type RequestFilter = Paging & {
  /** Returns those of these requests that exist, oldest first. */
  ids?: string[];
  /** Returns a page of the requests that this person decided, newest first. */
  decidedBy?: string;
  /** Only this tenant's requests, or with `''` those with no tenant. Default: all. */
  tenant?: string;
};

/** Whose quotas `client.quotas()` returns: the user's, the tenant's, or both. */
export type QuotaFilter = InTenant & {
  /** The user. Over HTTP the default is the caller. */
  user?: string;
};

/** Reads, clears and deletes sessions. */
export interface Sessions {
  /** Lists sessions, the most recently used first. */
  list(filter?: SessionFilter): Promise<SessionSummary[]>;
  /** A session with all its messages since it was last cleared, including those that the model no longer sees. */
  get(id: string, options?: InTenant): Promise<SessionSummary & { messages: Message[] }>;
  /** The next run starts a new conversation. The runs so far stay readable. */
  clear(id: string, options?: InTenant): Promise<void>;
  /** Deletes the session's runs from the store and Temporal. Throws while a run is open, unless `force` is set. */
  delete(id: string, options?: DeleteOptions & InTenant): Promise<void>;
}

/** What agents remember about each user. */
export interface Memories {
  /** The user's memories, oldest first. */
  list(user: string, options?: InTenant): Promise<UserMemory[]>;
  /** Adds a memory, unless the user already has that text in any letter case. */
  add(user: string, text: string, options?: InTenant): Promise<UserMemory>;
  /** Rewrites a memory. */
  update(user: string, id: string, text: string, options?: InTenant): Promise<UserMemory>;
  /** Erases one memory. */
  delete(user: string, id: string, options?: InTenant): Promise<void>;
  /** Erases all of the user's memories. */
  clear(user: string, options?: InTenant): Promise<void>;
}

/** Reads the results of evals, and saves runs as cases. An eval belongs to no tenant, so a `tenant` finds none. */
export interface Evals {
  /** Lists evals, newest first, 50 at a time unless `limit` says otherwise. */
  list(filter?: EvalFilter & InTenant): Promise<EvalSummary[]>;
  /** An eval with all its results. */
  get(id: string, options?: InTenant): Promise<EvalReport>;
  /** The paired differences between the two evals with these ids. */
  compare(baseline: string, current: string, options?: InTenant): Promise<Comparison>;
  /** Ends an eval if it is running, and erases it with its runs. */
  delete(id: string, options?: InTenant): Promise<void>;
  /** Adds an ended run to the cases of `fromRuns({ saved: true })`. `expected` defaults to the run's own answer. */
  saveCase(run: string, options?: SavedCase): Promise<void>;
  /** Takes a run out of the saved cases. */
  removeCase(run: string): Promise<void>;
}

/** The calls behind the methods of `Run`. Each throws `not_found` if no run has that id. */
export interface RunBackend {
  /** See `Run.status`. */
  describe(id: string): Promise<RunSummary>;
  /** See `Run.events`. */
  events(id: string, options: EventOptions): AsyncIterable<StreamItem>;
  /** See `Run.result`. */
  result(id: string, signal?: AbortSignal): Promise<RunResult>;
  /** Sends a signal, for `Run.approve`, `reject`, `respond`, `message` and `provide`. */
  signal<Name extends keyof Signals>(id: string, name: Name, payload: Payloads[Name]): Promise<Receipt>;
  /** See `Run.feedback`. */
  feedback(id: string, options: FeedbackOptions): Promise<void>;
  /** See `Run.cancel`. */
  cancel(id: string): Promise<void>;
  /** See `Run.delete`. */
  delete(id: string, options?: DeleteOptions): Promise<void>;
  /** Starts a fork, and returns its id. */
  fork(id: string, options: ForkOptions): Promise<string>;
  /** Starts a retry, and returns its id. */
  retry(id: string, options: RetryOptions): Promise<string>;
  /** See `Run.load`. */
  load(id: string, ref: Ref): Promise<Json>;
  /** See `Run.prompt`. */
  prompt(id: string, step: number): Promise<ModelRequest>;
}

/** The calls behind the methods of `Client`. One backend reaches Temporal directly, and another uses HTTP. */
export interface Backend extends RunBackend {
  /** See `Client.agents`. */
  agents(): Promise<AgentSummary[]>;
  /** Starts a run, and returns its id. */
  start(agent: string, options: StartOptions): Promise<string>;
  /** See `Client.list`. A backend may leave out the runs that are not `wanted`, and fill the page with later ones. */
  list(filter: RunFilter, wanted?: (run: Pick<RunSummary, 'user' | 'pending'>) => boolean): Promise<RunSummary[]>;
  /** See `Client.requests`. */
  requests(filter: RequestFilter): Promise<RequestSummary[]>;
  /** See `Client.users`. */
  users(filter: UserFilter): Promise<string[]>;
  /** See `Client.stats`. */
  stats(filter: StatsFilter): Promise<Stats>;
  /** See `Client.quotas`. */
  quotas(filter: QuotaFilter): Promise<QuotaStatus[]>;
  /** See `Client.forget`. */
  forget(user: string, options?: InTenant): Promise<void>;
  /** See `Client.sessions`. */
  sessions: Sessions;
  /** See `Client.memories`. */
  memories: Memories;
  /** See `Client.evals`. */
  evals: Evals;
  /** See `Client.close`. */
  close(): Promise<void>;
}
