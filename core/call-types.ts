// The calls that a model or a flow's function asks for, and how they end. `calls.ts` decides when they start.
import type { Json } from '../util/json.ts';
import type { Rule } from './approval.ts';
import type { Failure } from './failure.ts';

/** A tool call from the model, with what the model activity found out about how to run it. */
export type Call = {
  id: string;
  name: string;
  input: Json;
  /** The model made the call through `use_tool`. `name` and `input` are those of the real tool. */
  wrapped?: boolean;
  /** What the tool's schema makes of `input`, where that differs. */
  parsed?: Json;
  /**
   * How it runs, if not as an activity: `quick` as a local activity, `agent` as a subagent, `caller` by `respond`, and
   * `handoff` by giving the conversation to another agent. A `workflow` or an `activity` is the user's own.
   * A flow's `sleep` ends at a time, and its `provide` with that signal.
   */
  via?: 'quick' | 'agent' | 'caller' | 'handoff' | 'workflow' | 'activity' | 'sleep' | 'provide';
  agent?: string;
  /** The input guards of the subagent have seen its input. */
  checked?: boolean;
  /** Why the call is invalid. The model gets this as an error result. */
  problem?: string;
  approval?: boolean;
  /** Who may decide its approval. */
  rule?: Rule;
  /** Its tool has no effect, so the call raises no doubt, however it ends. */
  readOnly?: boolean;
  /**
   * Set if the call could repeat the effect of the earlier call `id`, whose outcome is unknown. It then needs approval.
   */
  doubt?: { id: string; reason: string };
  /**
   * When the model asked for a quick call. One that starts much later may be a second try after a crash, so it is
   * claimed.
   */
  askedAt?: number;
  /** It need not wait for the calls before it. */
  parallel?: boolean;
  waitFor?: string[];
  /** Set for a call that a flow's function asked for. */
  flow?: FlowCall;
  /** For a flow's call that waits for a person, the JSON Schema of the answer, or of an edited input. */
  schema?: Json;
};

export type FlowCall = {
  /** Its number among the function's requests. If request 3 is a `map`, `3.7.1` is the first request of its item 7. */
  place: string;
  /** It is an `f.step`, whose name the function may have made from the run's data. */
  step?: boolean;
  /** A hash of what was asked for, which a rerun has to match. */
  hash: string;
  /** The idempotency key of the earlier call that this one makes again. */
  key?: string;
  /** Why a question is asked again. */
  reason?: string;
  /** When a sleep ends, in milliseconds since 1970. */
  until?: number;
  /** How many milliseconds it waits for an answer or a value. */
  timeout?: number;
  /** The config does not have the subagent, so a worker gets it from the function. */
  unlisted?: boolean;
};

/** How a tool call ended. `unknown` means that the tool started, and nobody can tell whether it took effect. */
export type Outcome = 'ok' | 'error' | 'rejected' | 'not_started' | 'unknown';

export const SIMULATED = ['standIn', 'recorded', 'placeholder'] as const;

/** What gave a call its result in an eval, in place of the tool. */
export type Simulated = (typeof SIMULATED)[number];

/** How far a flow's `map` has come. */
export type Progress = { place: string; name: string; done: number; total: number };

/** How a flow's function ended. `redo` are the calls that a retry makes again. It is unset after a clean-up. */
export type FlowEnd = { output: Json } | { failure: Failure; redo?: string[] };
