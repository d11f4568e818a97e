// Everything that can happen in a run. An event passes through three stages, each of which adds fields to `EventData`:
// a `NewEvent` has been decided, a `StampedEvent` has its time, and a `RunEvent` has been read from the log.
import type { Json } from '../util/json.ts';
import type { Rule } from './approval.ts';
import type { Call, FlowEnd, Outcome, Progress, Simulated } from './call-types.ts';
import type { Attachment, HostedCall, Source } from './content.ts';
import type { Checked, Definition, Traits } from './definition.ts';
import type { Failure } from './failure.ts';
import type { Budget, Limits } from './limits.ts';
import type { Pending, Report } from './pending.ts';
import type { Ref } from './ref.ts';
import type { Repair, Workaround } from './repairs.ts';
import type { Usage } from './usage.ts';

/**
 * The version of what Perdure stores: events, state, snapshots and exports. `upgrade.ts` reads the earlier ones.
 * A run follows the rules of the version that its events have.
 */
export const FORMAT = 2;

/** Who sent a signal. `receipt` is a random id by which the sending client finds the signal's event in the log. */
export type Sender = { by?: string; receipt?: string };

/** `request` is set if the decision is on a second request about the call, which has an id of its own. */
type Decision = { call: string; request?: string } & Sender;

export type Totals = { steps: number; usage: Usage; unread?: Json[] };

/** What each type of event holds. `R` is the type of a reference to a large value, where the event may have one. */
export type EventData<R = never> =
  | {
      /** What happened. The other fields depend on it. */
      type: 'run_started';
      agent: string;
      input: Json;
      files?: Attachment[];
      /** Who started it, where that is not its user. */
      by?: string;
      definition: Definition | R;
      limits: Limits;
      traits: Traits;
      path: string[];
      /** Set if hand-offs in an earlier run led to `agent`. It lists the agents from the first to that one. */
      holders?: string[];
      /** With `holders`, the run's limits before `agent` lowered them. */
      runLimits?: Limits;
      /** The id of the approval that the whole run needs. */
      gate?: string;
      /** What the agent's schema makes of `input`, where that differs and the run needs approval or is a flow. */
      parsed?: Json;
      /**
       * If `history` limits what the model sees, the id of the oldest event that it sees. `start` stands for this
       * event.
       */
      since?: string;
      /**
       * The run and step that this is a fork of. `doubtful` names the tools with an inherited call of unknown outcome.
       */
      fork?: { run: string; step: number; doubtful: string[] };
      /**
       * The failed run that this one goes on from, with the answer and the unread messages that it had. For a flow,
       * `redo` lists the failed calls to make again, and `provided` counts the values that no `waitFor` has taken.
       */
      retry?: {
        run: string;
        answer?: { output: Json };
        unread?: Json[];
        redo?: string[];
        provided?: Record<string, number>;
      };
    }
  | {
      type: 'turn_started';
      content?: Json;
      files?: Attachment[];
      /** The most characters of attached text that the model's window has room for, if the window is known. */
      fileRoom?: number;
      /** What changes from run to run, such as the date. It goes before `content`. */
      context?: string | R;
      /** Messages that come before `content`, such as worked examples. */
      examples?: { role: 'user' | 'assistant'; text: string }[] | R;
      definition?: Definition | R;
      isolated?: boolean;
      maxSteps?: number;
      /** A fork or a retry goes on with the turn that its source was in. */
      resumed?: boolean;
      /** Perdure added this turn, only to ask for the final answer in the agent's output schema. */
      closing?: boolean;
    }
  | {
      type: 'handed_off';
      /** The ids of the agent that had the conversation, and of the one that has it now. */
      from: string;
      to: string;
      /** The agents from the first to `to`, without those that have handed back. */
      holders: string[];
      definition: Definition | R;
      limits: Limits;
      traits: Traits;
      /** What the agent is told as it takes over, such as the date and its memories of the user. */
      context?: string | R;
    }
  | { type: 'turn_finished'; output: Json }
  | { type: 'turns_ended' }
  /** A message that is `held` waits for approval. */
  | ({ type: 'message_received'; content: Json; held?: boolean } & Sender)
  | { type: 'step_started'; step: number; answerNow?: boolean }
  | {
      type: 'model_replied';
      step: number;
      attempt: number;
      model: string;
      text: string | R;
      reasoning?: string | R;
      /**
       * The reply in the provider's own form, with signed reasoning. It is sent back only while `prefix`, a hash of all
       * that came before it, is unchanged.
       */
      native?: { prefix: string; content: Json } | R;
      calls: Call[];
      /** The calls that the provider ran while it wrote the reply. `usage.cost` includes their fees. */
      hostedCalls?: HostedCall[];
      /** The pages and files that the reply draws on. */
      sources?: Source[];
      /** The validated answer of an agent with an `output` schema. */
      output?: Json;
      /** Why the reply is unusable. The model is told, and asked again. */
      fault?: Failure;
      /** The provider paused the reply, and wants it back to go on. */
      paused?: boolean;
      usage: Usage;
      /** The server reported no usage, so it was estimated from the text. */
      estimated?: boolean;
      warnings?: string[];
      /** What this model has needed in order to accept this conversation's requests. */
      workarounds?: Workaround[];
    }
  /** The provider turned the request down with `error`, and accepted it with `repairs`. Its reply follows. */
  | { type: 'request_repaired'; step: number; model: string; error: string; repairs: Repair[] }
  /** A summary that did not help, a reply that ran out of context window, or an early call was paid for and not kept. */
  | { type: 'output_discarded'; step: number; usage: Usage }
  /** A request to the provider failed, perhaps only for now. It is made again after `delay` milliseconds. */
  | { type: 'model_failed'; step: number; attempt: number; error: string; delay: number }
  | { type: 'model_interrupted'; step: number; attempt: number; text: string | R; usage: Usage; estimated: true }
  | { type: 'context_compacted'; summary: string | R; dropped: number; kept: number; usage: Usage }
  | { type: 'step_observed'; step: number }
  /** A flow's function has been handed the run's first `seen` results, counting its start, and asks for these calls. */
  | { type: 'flow_advanced'; seen: number; calls: Call[]; progress?: Progress[]; end?: FlowEnd }
  /** A flow's code no longer asks for the calls in the log. The run goes on once a worker's code does. */
  | { type: 'flow_diverged'; message: string }
  /** A flow was cancelled or has reached a limit, and its calls are being stopped. */
  | ({ type: 'flow_stopping' } & Failure)
  /** Its calls have stopped. Its function gets the reason as an error, and may clean up. */
  | { type: 'flow_interrupted' }
  /** A guard's verdict, without the text that it was about. `failed` means that the guard threw, which also blocks. */
  | ({
      type: 'guard_checked';
      guard: string;
      on: Checked;
      verdict: 'passed' | 'replaced' | 'blocked' | 'failed';
      reason?: string;
      /** The id of the call whose arguments or result were checked. */
      about?: string;
      /** What the guard's own model calls used. */
      usage?: Usage;
    } & Sender)
  | { type: 'approval_requested'; approval: Pending }
  | ({ type: 'approval_granted'; input?: Json; parsed?: Json } & Decision)
  | ({ type: 'approval_rejected'; reason?: string; expired?: boolean } & Decision)
  /**
   * The call needs approval again, because the tool would get other arguments than a person saw or typed, or because
   * an edit falls under a stricter `rule`.
   */
  | ({ type: 'call_changed'; input: Json; parsed: Json; edited?: boolean; rule?: Rule } & Decision)
  /**
   * The call was stopped just before it started, because another call of its tool has meanwhile ended as `unknown`, or
   * was undone by a reset. In a flow, `key` is the idempotency key of the call that it repeats.
   */
  | { type: 'call_doubted'; call: string; doubt: NonNullable<Call['doubt']>; key?: string }
  | { type: 'response_requested'; request: Pending }
  | { type: 'memory_awaited'; request: Pending }
  | { type: 'tool_started'; call: string; name: string; budget?: Budget; child?: string }
  | ({
      type: 'tool_finished';
      call: string;
      name: string;
      outcome: Outcome;
      output: Json;
      /** Whether the tool can have an effect: it is not idempotent, or it used its idempotency key. */
      acts?: boolean;
      /** Set in an eval if the tool did not really run. */
      simulated?: Simulated;
      /** For a subagent that failed after it had effects: why calling it again needs approval. */
      doubt?: string;
      /** The call ran, but `output` only says why its result was not kept. */
      withheld?: boolean;
      /** A flow's call returned undefined. */
      empty?: boolean;
      files?: Attachment[];
      sources?: Source[];
      usage?: Usage;
    } & Sender)
  /** A value that is `queued` was provided to a flow, and the next `f.waitFor` of its key takes it. */
  | ({ type: 'memory_set'; key: string; value: Json; queued?: boolean } & Sender)
  /** A value that no tool waits for was provided to a gated run. It is set once a person approves. */
  | ({ type: 'memory_offered'; key: string; value: Json } & Sender)
  | { type: 'memory_removed'; key: string }
  | ({ type: 'subagent_reported' } & Report)
  /** The timer of `limits.time` has fired, and `worked` says how much of that time was work. */
  | { type: 'time_checked' }
  /**
   * The run is ending early. `withhold` says which part of the unanswered messages and results the session's later
   * requests leave out, because it may be what the provider refused.
   */
  | ({ type: 'run_stopping'; withhold?: 'files' | 'all' } & Failure)
  /** The workflow was reset in Temporal, and the log branches here. `usage` is what the abandoned steps had spent. */
  | { type: 'run_rewound'; usage?: Usage }
  /** The run began under an earlier release, and follows this one's rules from here. */
  | { type: 'run_upgraded'; gate?: string }
  | ({ type: 'run_completed'; output: Json } & Totals)
  | ({ type: 'run_failed' | 'run_cancelled' | 'run_terminated' } & Failure & Totals);

/**
 * An event that `decide` or an activity has just made. Large values are references. `worked` is the run's working time
 * so far.
 */
export type NewEvent = EventData<Ref> & { worked?: number };

/** An event with its time, as the workflow folds it and sends it to the store. `v` is its format; format 1 has none. */
export type StampedEvent = NewEvent & { at: number; v?: number };

/** Something that happened in a run, as the log gives it back. Switch on `type`. */
export type RunEvent = EventData & {
  /** When the event happened, in milliseconds since 1970. */
  at: number;
  /** The version of the event's format. */
  v: number;
  /** The run's working time so far, in milliseconds. Only events that end a piece of work have it. */
  worked?: number;
  /** The event's id. */
  id: string;
  /** The id of the event that this one follows. */
  parent: string | null;
  /** The id of the run or subagent that the event belongs to. */
  run: string;
  /** The event's number. It counts from 1, without gaps, across a run and all its subagents. */
  seq: number;
};

export type Of<Union, Type> = Union extends { type: infer Name } ? (Type extends Name ? Union : never) : never;

export function isEnding<Event extends { type: string }>(
  event: Event,
): event is Of<Event, 'run_completed' | 'run_failed'> {
  return /^run_(completed|failed|cancelled|terminated)$/.test(event.type);
}

/** The calls that a model or a flow's function asks for with this event. */
export function callsIn(event: NewEvent): Call[] {
  return event.type === 'model_replied' || event.type === 'flow_advanced' ? event.calls : [];
}

/** What the run starts to wait for with this event, if anything. */
export function pendingIn(event: { type: string }): Pending | undefined {
  if (event.type === 'approval_requested') return (event as Of<NewEvent, 'approval_requested'>).approval;
  const waits = event.type === 'response_requested' || event.type === 'memory_awaited';
  return waits ? (event as Of<NewEvent, 'response_requested'>).request : undefined;
}

/**
 * Whether the event is the model's reply in `step`, or the run's input for step 0. A fork from that step copies the log
 * from there on until `isAfterStep`.
 */
export function reachesStep(event: { type: string; step?: number }, step: number): boolean {
  return step === 0 ? event.type === 'turn_started' : event.type === 'model_replied' && event.step === step;
}

export function isAfterStep({ type }: { type: string }): boolean {
  return /^(step_started|turn_|run_(?!upgraded))/.test(type);
}

/** Gives an event its time, and the format that its run follows. */
export function stamp(event: NewEvent, at: number, format: number): StampedEvent {
  return format === 1 ? { ...event, at } : { ...event, at, v: format };
}
