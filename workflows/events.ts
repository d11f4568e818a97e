// Everything that can happen in a run. In the workflow a large value is a `Ref`; readers of the log get the value.
import type { Json, JsonObject, Ref } from './json.ts';
import type { Limits } from './limits.ts';
import type { Usage } from './usage.ts';

export type FailureCode =
  | 'step_limit'
  | 'tool_call_limit'
  | 'time_limit'
  | 'budget_limit'
  | 'model_error'
  | 'model_refused'
  | 'invalid_input'
  | 'invalid_output'
  | 'rejected'
  | 'hook_error'
  | 'conflict'
  | 'store_behind'
  | 'cancelled'
  | 'terminated'
  | 'internal_error';

export type Failure = { code: FailureCode; message: string };

/** A reply with such a fault ends the run, and stays out of the conversation. */
export function isFinal({ code }: Failure): boolean {
  return code === 'model_refused' || code === 'hook_error';
}

/** What the model is told about itself. Pinned in the log, so a deploy cannot change a conversation under way. */
export type Definition = {
  instructions: string;
  tools: { name: string; description: string; input: JsonObject }[];
  output?: JsonObject;
  /** Replaces the agent's own model, in a fork or a turn. */
  model?: string;
  settings?: { temperature?: number; topP?: number; maxTokens?: number };
  /** What an agent that was made from a file needs to be made again. */
  source?: Json;
};

/** What the workflow has to know about an agent. */
export type Traits = {
  turns?: boolean;
  onStep?: boolean;
  lastAnswer?: boolean;
  /** Memory keys that a tool may wait for, and whether each is set. */
  keys?: Record<string, boolean>;
  /** The server has Perdure's search attributes. */
  indexed?: boolean;
  /** Summaries are not encrypted, so they must hold no content. */
  discreet?: boolean;
  /** Nobody watches the run, so it does not wait for a person unless its code asks for one. */
  unattended?: boolean;
};

/** An image or a PDF. `data` is base64. */
export type Attachment = { mediaType: string; name?: string; data: string | Ref };

export type Source = { source: string; title?: string };

/** A tool call, with the verdicts that the workflow needs to carry it out. */
export type Call = {
  id: string;
  name: string;
  input: Json;
  /** How it runs, if not as an activity: in the workflow's task, as a subagent, or by the caller's answer. */
  via?: 'quick' | 'agent' | 'caller';
  agent?: string;
  /** Why it cannot run. */
  problem?: string;
  approval?: boolean;
  /** It need not wait for the calls before it. */
  parallel?: boolean;
  waitFor?: string[];
};

/** Something that a run waits for from outside. */
export type Pending = {
  id: string;
  /** Ended by `approve` or `reject`, by `respond`, or by `provide` of `keys`. */
  kind: 'approval' | 'response' | 'memory';
  /** The tool's name, or the agent's id where the whole run is gated. */
  tool: string;
  input: Json;
  /** The run that waits, and the agents from the root down to it. */
  run: string;
  path: string[];
  keys?: string[];
  /** Why a tool that needs no approval waits for one. */
  reason?: string;
  deadline?: number;
};

/** `unknown`: the tool started, and nobody can tell whether it took effect. */
export type Outcome = 'ok' | 'error' | 'rejected' | 'not_started' | 'unknown';

export type Budget = Pick<Limits, 'tokens' | 'cost'>;

/** What a subagent tells its parent. The highest `version` is the latest. */
export type Report = { call: string; version: number; pending: Pending[]; waiting: boolean; usage: Usage };

/** `receipt` lets the client that sent a signal find out what became of it. */
export type Sender = { by?: string; receipt?: string };

export type Totals = { steps: number; usage: Usage; unread?: Json[] };

export type EventBody<R = never> =
  | {
      type: 'run_started';
      agent: string;
      input: Json;
      files?: Attachment[];
      definition: Definition | R;
      limits: Limits;
      traits: Traits;
      path: string[];
      /** The id of the approval that the whole run needs. */
      gate?: string;
      /** The oldest event that the model sees, where `history` is a window. `start` is this one. */
      since?: string;
      /** `doubtful` are the tools with an inherited call whose outcome is unknown. */
      fork?: { run: string; step: number; doubtful: string[] };
    }
  | {
      type: 'turn_started';
      content?: Json;
      files?: Attachment[];
      /** What changes from run to run, such as the date. It goes before `content`. */
      context?: string | R;
      /** Messages that come before `content`, such as worked examples. */
      examples?: { role: 'user' | 'assistant'; text: string }[] | R;
      definition?: Definition | R;
      isolated?: boolean;
      maxSteps?: number;
      /** A fork goes on with the turn that it was made in. */
      resumed?: boolean;
    }
  | { type: 'turn_finished'; output: Json }
  | { type: 'turns_ended' }
  | ({ type: 'message_received'; content: Json } & Sender)
  | { type: 'step_started'; step: number; answerNow?: boolean }
  | {
      type: 'model_replied';
      step: number;
      attempt: number;
      model: string;
      text: string | R;
      reasoning?: string | R;
      /** The provider's own form of the reply, and the prefix that it is bound to. */
      native?: { prefix: string; content: Json } | R;
      calls: Call[];
      /** The validated answer of an agent with an `output` schema. */
      output?: Json;
      /** Why the reply will not do. The model is told, and asked again. */
      fault?: Failure;
      /** The provider paused the reply, and wants it back to go on. */
      paused?: boolean;
      usage: Usage;
      /** The server reported no usage, so it was estimated from the text. */
      estimated?: boolean;
      warnings?: string[];
    }
  | { type: 'model_interrupted'; step: number; attempt: number; text: string | R; usage: Usage; estimated: true }
  | { type: 'context_compacted'; summary: string | R; dropped: number; kept: number; usage: Usage }
  | { type: 'step_observed'; step: number }
  | { type: 'approval_requested'; approval: Pending }
  | ({ type: 'approval_granted'; call: string; input?: Json } & Sender)
  | ({ type: 'approval_rejected'; call: string; reason?: string; expired?: boolean } & Sender)
  | { type: 'response_requested'; request: Pending }
  | { type: 'memory_awaited'; request: Pending }
  | { type: 'tool_started'; call: string; name: string; budget?: Budget; child?: string }
  | ({
      type: 'tool_finished';
      call: string;
      name: string;
      outcome: Outcome;
      output: Json;
      files?: Attachment[];
      sources?: Source[];
      usage?: Usage;
    } & Sender)
  | ({ type: 'memory_set'; key: string; value: Json } & Sender)
  | { type: 'memory_removed'; key: string }
  | ({ type: 'subagent_reported' } & Report)
  | ({ type: 'run_stopping' } & Failure)
  | { type: 'run_rewound' }
  | ({ type: 'run_completed'; output: Json } & Totals)
  | ({ type: 'run_failed' | 'run_cancelled' | 'run_terminated' } & Failure & Totals);

/** An event as the workflow decides on it, or an activity reports it. */
export type Fact = EventBody<Ref>;
export type TimedFact = Fact & { at: number };

/** An event as the log gives it back. `seq` counts from 1, without gaps, across a root run and its subagents. */
export type RunEvent = EventBody & { at: number; id: string; parent: string | null; run: string; seq: number };

export type Of<Union, Type> = Union extends { type: infer Name } ? (Type extends Name ? Union : never) : never;

export function isEnding<Event extends { type: string }>(
  event: Event,
): event is Of<Event, 'run_completed' | 'run_failed'> {
  return /^run_(completed|failed|cancelled|terminated)$/.test(event.type);
}

/** What the run starts to wait for with this event, if anything. */
export function pendingIn(event: { type: string; approval?: Pending; request?: Pending }): Pending | undefined {
  return event.approval ?? event.request;
}
