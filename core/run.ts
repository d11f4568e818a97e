// What a run is given, and what it gives back.
import type { Json, JsonObject } from '../util/json.ts';
import type { Outcome, Progress } from './call-types.ts';
import type { Attachment, Source } from './content.ts';
import type { Definition } from './definition.ts';
import type { Sender } from './events.ts';
import type { Budget, LimitOptions, Limits } from './limits.ts';
import type { Pending } from './pending.ts';
import type { Usage } from './usage.ts';

/** What the chat routes add to the start of a run. */
export type ChatOptions = {
  /** Identifies the front end's message that the run answers. */
  message?: string;
  /** The position of an earlier run of the session. The conversation goes on without that run and those after it. */
  replaces?: number;
  /** Tools that the front end runs itself. `input` is a JSON Schema. */
  tools?: Definition['tools'];
  /** What the front end says about the user's screen. It goes before the message. */
  context?: string;
};

/** Marks a run as part of an eval. Its subagents, forks and retries are too, whatever their arguments say. */
export type EvalMark = {
  /** The eval's id. */
  id: string;
  /** The position of the try that the run belongs to. Unset for the flow that carries out the eval. */
  try?: number;
  /** In a backtest, the id of the stored run. Erasing that run erases this one. */
  source?: string;
  /** The run starts with the conversation and the files that `source` started with. */
  asSource?: boolean;
};

/** The one argument of the workflow `agentRun`. */
export type RunArgs = {
  /** The agent's id. */
  agent: string;
  /** Text, or a JSON object. */
  input?: Json;
  /** The session that the run joins. */
  session?: string;
  /** The user that the run belongs to. */
  user?: string;
  /** The customer that the run belongs to. */
  tenant?: string;
  /** A subagent, a fork and a retry have the context of the run that they come from, whatever this says. */
  context?: JsonObject;
  /** Who started it, where that is not its user. */
  by?: string;
  /** Limits that replace the agent's. */
  limits?: LimitOptions;
  files?: Attachment[];
  /** Set for a run from a chat front end. */
  chat?: ChatOptions;
  /** The id of the client's store. A worker with another store refuses the run. */
  store?: string;
  fork?: { run: string; step: number; model?: string };
  /** The failed run that this one goes on from. */
  retry?: { run: string };
  /** Set for a run of an eval, in which tools have no effect. */
  eval?: EvalMark;
  /**
   * Set for a subagent. `caps` are limits from the parent, and apply only where they are lower than the subagent's own.
   * `checked` says that the subagent's input guards have seen this input, as part of its parent's step. `flow` says that
   * the parent `is` a flow, or is `below` one.
   */
  parent?: {
    run: string;
    call: string;
    caps: Budget & Pick<Limits, 'depth' | 'wait'>;
    checked?: boolean;
    flow?: 'is' | 'below';
  };
};

/** What a completed run gives back. */
export type RunResult<Output = Json> = {
  /** The answer: text, or a value that fits the agent's `output` schema. */
  output: Output;
  /** How many model calls the run made, without its subagents'. */
  steps: number;
  /** Tokens and cost, with those of subagents and tools. */
  usage: Usage;
  /** What its tools cited, such as the documents that a search found. */
  sources?: Source[];
  /** Messages that came too late for the model to see. */
  unread?: Json[];
  /** Set where `lastAnswer` made the model answer early. */
  stopped?: 'step_limit';
};

export const RUN_STATES = ['queued', 'running', 'waiting', 'completed', 'failed', 'cancelled', 'terminated'] as const;

/** Where a run is. `queued`: not begun. `waiting`: it needs someone outside to act. */
export type RunState = (typeof RUN_STATES)[number];

/** The states of a run that has not ended. */
export const OPEN: RunState[] = ['queued', 'running', 'waiting'];

/** A run's progress, as the workflow's `status` query gives it. */
export type RunStatus = {
  /** Where the run is. */
  state: RunState;
  /** How many model calls it has made, without its subagents'. */
  steps: number;
  /** Tokens and cost so far, with those of subagents and tools. */
  usage: Usage;
  /** What it and its subagents wait for. */
  pending: Pending[];
  /** For a flow, how far each `map` that is under way has come. */
  progress?: Progress[];
  /** Set while the run, or a subagent, is a flow whose code no longer agrees with its log. It says which call differs. */
  diverged?: string;
};

/** The signals that a run takes, by name. */
export type Signals = {
  /** Approves a pending item. `input` replaces the model's arguments. */
  approve: Sender & { id: string; input?: Json };
  /** One call can wait for approval and then for a response, under the same id. `kind` says which is being rejected. */
  reject: Sender & { id: string; reason?: string; kind?: 'approval' | 'response' };
  /** Gives the result of a tool that has no `run`. */
  respond: Sender & { id: string; output: Json };
  /** Sends a message, which the model sees at its next step. */
  message: Sender & { text: Json };
  /** Sets a key of the run's memory. */
  provide: Sender & { key: string; value: Json };
};

/**
 * What the store knows of a subagent that has ended. `effects` lists its calls that took effect, if another call of the
 * subagent could repeat them.
 */
export type SubagentEnd = { usage: Usage; worked: number; effects?: string };

/** One model call with the tool calls that it asked for, as `onStep` gets it. */
export interface Step {
  /** The step's number, from 1. */
  step: number;
  /** What the model said. */
  text: string;
  /** The tool calls that the model asked for. */
  calls: { id: string; name: string; input: Json }[];
  /** The outcome and output of each call. */
  results: { id: string; name: string; outcome: Outcome; output: Json }[];
  /** The step's tokens and cost. */
  usage: Usage;
}
