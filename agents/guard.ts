import type { Json, JsonObject } from '../util/json.ts';
import type { ModelChoice } from './model.ts';
import type { AnyContext, RunInfo } from './tool.ts';
import { aFunction, optionsSchema, validate } from './validate.ts';

// Registered by name, since a guard may come from another copy of this package.
const BLOCKED: unique symbol = Symbol.for('perdure.blocked');

/** What `block()` returns. */
export type Block = {
  readonly [BLOCKED]: true;
  /** Why. The log keeps it, and the user or the model is told. */
  readonly reason: string;
};

/** What a guard's check returns: nothing to let the value pass, a replacement for it, or `block(reason)`. */
export type Verdict<Value> = Value | Block | void | Promise<Value | Block | void>;

/** The second argument of a guard's checks. */
export interface GuardContext<Context = AnyContext> extends RunInfo<Context> {
  /** Aborts when the check times out or the run stops. */
  signal: AbortSignal;
  /** Makes one model call, which counts in the run's usage. The default model is the agent's. */
  generate(prompt: string, options?: { model?: ModelChoice; instructions?: string }): Promise<string>;
}

/** Checks on what goes into an agent and what comes out. They run on the worker, and may run again after a crash. */
export interface Guard<Context = AnyContext> {
  /** The name that the log gives with each verdict. */
  name: string;
  /**
   * Checks what people send to a run, before the log or a model has it. A value that is not text comes as JSON. A
   * blocked input fails the run with `blocked`, and a blocked message is dropped.
   */
  input?(text: string, run: GuardContext<Context>): Verdict<string>;
  /** Checks a step's text and its reasoning, which are held back until then. A block fails the run with `blocked`. */
  reply?(text: string, run: GuardContext<Context>): Verdict<string>;
  /**
   * Checks a tool call, after the tool's schema and before its approval. `parsed` is what the schema makes of `input`. A
   * replacement is a new `input`. A blocked call does not run, and the model is told why.
   */
  call?(call: { name: string; input: JsonObject; parsed: Json }, run: GuardContext<Context>): Verdict<JsonObject>;
  /** Checks a call's result or error. A replacement is a new `output`. After a block, the model is told that the call ran. */
  result?(result: { name: string; output: Json }, run: GuardContext<Context>): Verdict<Json>;
  /** The models that it passes to `generate`, so that their keys are redacted and `perdure check` knows them. */
  models?: ModelChoice[];
}

export const CHECKS = ['input', 'reply', 'call', 'result'] as const;

const GUARD = optionsSchema({ input: aFunction, reply: aFunction, call: aFunction, result: aFunction }, 'name models');

/** Defines a guard, for an agent's `guards`. */
export function guard<Context = AnyContext>(options: Guard<Context>): Guard<NoInfer<Context>> {
  const name: unknown = options?.name;
  if (typeof name !== 'string' || !name.trim() || name.length > 100)
    throw new TypeError('A guard needs a name of 1 to 100 characters.');
  validate(`The guard "${name}"`, options, GUARD);
  if (CHECKS.some((on) => options[on])) return options;
  throw new TypeError(`The guard "${name}" checks nothing. Give it one of: ${CHECKS.join(', ')}.`);
}

/** Return this from a guard to let nothing through. The user may see the reason, so do not quote the text in it. */
export function block(reason: string): Block {
  return { [BLOCKED]: true, reason: String(reason ?? '') };
}

export function isBlock(verdict: unknown): verdict is Block {
  return typeof verdict === 'object' && verdict !== null && BLOCKED in verdict;
}

export function hasGuard(agent: { guards?: Guard[] } | undefined, on: (typeof CHECKS)[number]): boolean {
  return agent?.guards?.some((one) => one[on]) ?? false;
}
