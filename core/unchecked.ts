// Clients run no agent code, so they cannot apply guards. A client therefore puts what a guard has yet to check in the
// store, and gives Temporal a reference with no preview. The worker erases the original once the guards have seen it.
import type { Json, JsonObject } from '../util/json.ts';
import type { Attachment } from './content.ts';
import { isRef, type Ref } from './ref.ts';
import type { RunArgs } from './run.ts';

export const UNCHECKED = 'unchecked-';

export function isUnchecked(value: unknown): value is Ref {
  return isRef(value) && value.$blob.startsWith(UNCHECKED);
}

/**
 * The part of a run's arguments that a person wrote. A text file's `data` is its text in base64, and never a reference.
 * `screen` is the context from a chat's front end.
 */
export type Sent = { input: Json; files?: Attachment[]; screen?: string };

/**
 * How a `Sent` is stored. During an upgrade, a worker of release 0.1.0 may take the stored value for the input. So
 * input alone is stored as it is, and anything more goes in a list, which that worker refuses.
 */
export type Packed = string | JsonObject | [Sent];

export function pack(sent: Sent): Packed {
  return sent.input === null || sent.files || sent.screen ? [sent] : (sent.input as Packed);
}

export const unpack = (packed: Packed): Sent => (Array.isArray(packed) ? packed[0] : { input: packed });

export function withSent(args: RunArgs, { input, files, screen }: Sent): RunArgs {
  return { ...args, input, files, chat: args.chat && { ...args.chat, context: screen } };
}

/** The field of each signal that holds what a person wrote. */
export const SAID = {
  message: 'text',
  provide: 'value',
  respond: 'output',
  reject: 'reason',
  approve: 'input',
} as const;

/** What the model is told in place of a result that the guards did not let through. */
export function withheldResult(why: string): string {
  return `The call ran, but its result is withheld. ${why}`;
}

/** Each verdict, in words for a reader. */
export const GUARD_DID = {
  passed: 'passed',
  replaced: 'changed',
  blocked: 'blocked',
  failed: 'failed, and so blocked',
};
