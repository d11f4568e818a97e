// The outcome of running a tool's code, before it is turned into events.
import type { Outcome, Simulated } from '../../core/call-types.ts';
import type { Source } from '../../core/content.ts';
import type { NewEvent } from '../../core/events.ts';
import type { Usage } from '../../core/usage.ts';
import type { Json } from '../../util/json.ts';

/** What a call has done through its `ToolContext`. In `writes`, undefined means that the key was removed. */
export type CallRecord = {
  writes: Map<string, Json | undefined>;
  sources: Source[];
  usage?: Usage;
  usedKey?: boolean;
  /** Set in an eval if something else ran in the tool's place. */
  simulated?: Simulated;
  /** A guard has yet to see the result. */
  unchecked?: boolean;
  /** The call has its outcome, although the tool's code may still be running. */
  ended?: boolean;
  /**
   * The call timed out before it read its idempotency key, and was reported as a plain error. The model may have asked
   * again, so code that is still running must not get the key.
   */
  keyWithheld?: boolean;
};

/** `checked` is set once guards have seen the result. Its `files` have then been taken out of `value`. */
export type Execution = {
  outcome: Outcome;
  value: unknown;
  effects: CallRecord;
  /** `value` only says why the real one was not kept. */
  withheld?: boolean;
  checked?: { verdicts: NewEvent[]; files: Blob[] };
};

export const noEffects = (): CallRecord => ({ writes: new Map(), sources: [] });
