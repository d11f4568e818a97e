// How a client describes runs, requests, agents, sessions and quotas.
import type { Failure } from '../core/failure.ts';
import type { Feedback } from '../core/feedback.ts';
import type { Pending } from '../core/pending.ts';
import type { ChatOptions, RunStatus } from '../core/run.ts';
import type { SavedCase } from '../store/evals.ts';
import type { RequestData, SentDecision } from '../store/requests.ts';
import type { Json, JsonObject } from '../util/json.ts';

/** Something that a run is waiting for. */
export type PendingItem = Pending & {
  /** The first decision that was sent, for as long as no worker has carried it out. */
  sent?: SentDecision;
};

/** The state of a run, as `run.status()` and `client.list()` return it. */
export type RunSummary = Omit<RunStatus, 'pending'> & {
  /** What the run is waiting for. */
  pending: PendingItem[];
  /** The run's id. */
  id: string;
  /** The agent's id. */
  agent: string;
  /** Set if `agent` is a flow. */
  flow?: boolean;
  /** The id of the agent that has the run now, if a hand-off has made that another than `agent`. */
  holder?: string;
  /** The id of the run's session. */
  session?: string;
  /** The user that the run belongs to. */
  user?: string;
  /** The customer that the run belongs to. */
  tenant?: string;
  /** For a subagent, the id of the run that called it. */
  parent?: string;
  /** The run's position in its session, from 1. */
  position?: number;
  /** Who started the run, if that is not `user`. */
  by?: string;
  /** The first words of the input. A retry, and a fork with no message, have the title of their source. */
  title: string;
  /** The input, if the run has not started. Once it has, the input is in the `run_started` event. */
  input?: Json;
  /** For a fork, the run and the step that it was made from. */
  fork?: { run: string; step: number };
  /** For a retry, the id of the run that failed. */
  retryOf?: string;
  /** For a run from a chat front end, its message, and the position of the first run that it replaced. */
  chat?: Pick<ChatOptions, 'message' | 'replaces'>;
  /** The id of the eval that the run is part of. */
  eval?: string;
  /** Set if the run has been saved as a case for evals. */
  savedCase?: SavedCase;
  /** For a failed run, the id of its retry. */
  retriedAs?: string;
  /** Whether `retry()` would start a new run. */
  retryable?: boolean;
  /** The run has been cancelled or is stopping, but has not ended yet. */
  stopping?: boolean;
  /** For an ended run, the messages that came too late for the model to see. */
  unread?: Json[];
  /** Why the run did not complete. */
  failure?: Failure;
  /** What people thought of the run, oldest first. Over HTTP, a user who is not an admin gets only their own. */
  feedback?: Feedback[];
  /** When the run was created, in milliseconds since 1970. */
  createdAt: number;
  /** When the run last changed, in milliseconds since 1970. */
  updatedAt: number;
  /** The `seq` of the latest event. A subagent shares the numbering of its top-level run. */
  seq: number;
  /** Pass as `before` to list the runs after this one. */
  cursor: string;
  /** The run's page in the Temporal Web UI, if the UI's address is known. */
  url?: string;
};

/** What became of a pending item. A call's approval and its question have the same `id`, and differ in `kind`. */
export type RequestSummary = Pick<PendingItem, 'id' | 'kind' | 'run' | 'sent'> &
  RequestData & {
    /** The top-level run, which differs from `run` if a subagent asked. */
    root: string;
    /** The agent's id. */
    agent: string;
    /** The user that the run belongs to. */
    user?: string;
    /** The customer that the run belongs to. */
    tenant?: string;
    /** Pass as `before` to list the requests after this one. */
    cursor: string;
  };

/** An agent, as `client.agents()` describes it. */
export type AgentSummary = {
  /** The id to start the agent by. */
  id: string;
  /** A name to show to people. */
  name?: string;
  /** What the agent does. */
  description?: string;
  /** Set for a flow, which has no models and no tools of its own. */
  flow?: boolean;
  /** The names of the agent's models, in fallback order. Empty if a function chooses them for each run. */
  models: string[];
  /** Set if the agent has a schema for its `context`. */
  hasContext?: boolean;
  /** The JSON Schema of a run's input. */
  input?: JsonObject;
  /** The JSON Schema of the answer. */
  output?: JsonObject;
  /** The agent's tools. `approval` is true if a call may need approval, and `readOnly` if it has no effect. */
  tools: { name: string; description?: string; approval: boolean; readOnly?: boolean }[];
  /** The ids of the subagents. */
  agents: string[];
  /** The ids of the agents that it can hand off to, if there are any. */
  handoffs?: string[];
  /** The agent is reached only through an agent with `approval`, so over HTTP only an admin may start it. */
  restricted?: boolean;
};

/** A session: a series of runs that share a conversation. */
export type SessionSummary = {
  /** The session's id. */
  id: string;
  /** The user that the session belongs to. */
  user?: string;
  /** The customer that the session belongs to. */
  tenant?: string;
  /** The agent of the latest run. */
  agent?: string;
  /** The agent that has the conversation now, if a hand-off has made that another than `agent`. */
  holder?: string;
  /** The first words of the first message. */
  title: string;
  /** How many runs the session has. */
  runs: number;
  /** How many runs the session had when it was last cleared. Runs up to that position are out of the conversation. */
  cleared: number;
  /** When the session was created, in milliseconds since 1970. */
  createdAt: number;
  /** When the session was last used, in milliseconds since 1970. */
  updatedAt: number;
  /** Pass as `before` to list the sessions after this one. */
  cursor: string;
};

/** What is used and left of one number of a quota. */
export type QuotaStatus = {
  /** The key of the config's `quotas` that it comes from. */
  of: 'user' | 'tenant' | 'signedIn';
  /** What is counted. `cost` is in US dollars. */
  measure: 'runs' | 'tokens' | 'cost' | 'open';
  /** The most that may be used. */
  limit: number;
  /** What has been used in the current period. It can be a little above `limit`. */
  used: number;
  /** What may still be used. */
  left: number;
  /** The period's length, as the config has it. Unset for `open`. */
  per?: string;
  /** When the period ends, in milliseconds since 1970. Unset until the first use begins a period. */
  resetsAt?: number;
};
