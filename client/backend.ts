// What a client needs from the engine, whether it reaches it directly or over HTTP. Nothing here depends on Node.
import type { Message, ModelRequest } from '../agents/adapter.ts';
import type { Delta } from '../store/live.ts';
import type { UserMemory } from '../store/memories.ts';
import type { Paging } from '../store/paging.ts';
import type { RunFilter } from '../store/runs.ts';
import type { RunResult, RunStatus, Signals } from '../workflows/contract.ts';
import type { Failure, RunEvent } from '../workflows/events.ts';
import type { Json, JsonObject, Ref } from '../workflows/json.ts';
import type { LimitOptions } from '../workflows/limits.ts';

export type { Delta, Paging, RunFilter, UserMemory };
export type StreamItem = RunEvent | Delta;

export interface StartOptions {
  /** Text, or a JSON object. */
  input?: string | object;
  /** Starting again with the same id and arguments returns the same run. */
  id?: string;
  session?: string;
  user?: string;
  limits?: LimitOptions;
  /** Images and PDFs. */
  files?: Blob[];
}

export interface ForkOptions {
  /** How many of the run's steps to keep. Default: all. */
  step?: number;
  message?: string;
  /** `'openai/ID'`, `'anthropic/ID'`, or the name of one of the agent's models. */
  model?: string;
  id?: string;
  limits?: LimitOptions;
}

export interface RetryOptions {
  /** These replace the limits of the failed run. The retry counts from zero. */
  limits?: LimitOptions;
}

export interface EventOptions {
  /** The `seq` of the last event that you have. */
  after?: number;
  /** Default true. With false, only events come. */
  deltas?: boolean;
  /** Default true. With false, it ends at the last event so far. */
  follow?: boolean;
  /** Stops the reading. The run goes on. */
  signal?: AbortSignal;
}

export interface DeleteOptions {
  /** Terminates runs that are still open. Without it, an open run is a `conflict`. */
  force?: boolean;
}

export type RunSummary = RunStatus & {
  id: string;
  agent: string;
  session?: string;
  user?: string;
  parent?: string;
  /** The start of its input. */
  title: string;
  failure?: Failure;
  createdAt: number;
  updatedAt: number;
  /** The last `seq` of its root run so far. */
  seq: number;
  /** Pass as `before` to list the runs after this one. */
  cursor: string;
  /** Its page in the Temporal Web UI, where that is known. */
  url?: string;
};

/**
 * What became of a signal. Only `accepted` changed anything, and `sent` may yet: no worker has taken it so far.
 * `repeated` and `conflicting`: the same or another decision was first. `stale`: the wait had ended, or the run had.
 * `changed`: the schema makes something else of the edited input, and that now waits for approval.
 */
export type Receipt = 'accepted' | 'sent' | 'changed' | 'repeated' | 'conflicting' | 'stale' | 'unknown';

export type AgentSummary = {
  id: string;
  name?: string;
  description?: string;
  models: string[];
  input?: JsonObject;
  output?: JsonObject;
  tools: { name: string; description?: string; approval: boolean }[];
  agents: string[];
  /** The config reaches it only through an agent with `approval`. Over HTTP, only an admin may start it. */
  restricted?: boolean;
};

export type SessionSummary = {
  id: string;
  user?: string;
  runs: number;
  createdAt: number;
  updatedAt: number;
  cursor: string;
};

export interface Sessions {
  /** The most recently used first. */
  list(filter?: Paging & { user?: string }): Promise<SessionSummary[]>;
  /** With all its messages since it was last cleared, whether the model still sees them or not. */
  get(id: string): Promise<SessionSummary & { messages: Message[] }>;
  /** The next run starts a new conversation. The runs so far stay readable. */
  clear(id: string): Promise<void>;
  /** Deletes its runs from the store and from Temporal. Refuses while one is open, unless `force` is set. */
  delete(id: string, options?: DeleteOptions): Promise<void>;
}

/** What agents remember about each user. */
export interface Memories {
  list(user: string): Promise<UserMemory[]>;
  add(user: string, text: string): Promise<UserMemory>;
  update(user: string, id: string, text: string): Promise<UserMemory>;
  delete(user: string, id: string): Promise<void>;
  clear(user: string): Promise<void>;
}

/** Every method that takes a run's id throws `not_found` for one that does not exist. */
export interface RunBackend {
  describe(id: string): Promise<RunSummary>;
  events(id: string, options: EventOptions): AsyncIterable<StreamItem>;
  result(id: string, signal?: AbortSignal): Promise<RunResult>;
  signal<Name extends keyof Signals>(id: string, name: Name, payload: Signals[Name]): Promise<Receipt>;
  cancel(id: string): Promise<void>;
  delete(id: string, options?: DeleteOptions): Promise<void>;
  fork(id: string, options: ForkOptions): Promise<string>;
  retry(id: string, options: RetryOptions): Promise<string>;
  load(id: string, ref: Ref): Promise<Json>;
  prompt(id: string, step: number): Promise<ModelRequest>;
}

export interface Backend extends RunBackend {
  agents(): Promise<AgentSummary[]>;
  start(agent: string, options: StartOptions): Promise<string>;
  list(filter: RunFilter): Promise<RunSummary[]>;
  forget(user: string): Promise<void>;
  sessions: Sessions;
  memories: Memories;
  close(): Promise<void>;
}
