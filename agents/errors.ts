import type { FailureCode } from '../core/failure.ts';
import { messageOf } from '../util/errors.ts';
import { isObject } from '../util/json.ts';

/** The `code` of a `PerdureError`: why a run failed, or why a request was refused. */
export type ErrorCode = FailureCode | 'not_found' | 'forbidden' | 'unavailable' | 'invalid_config';

/** An error with a stable `code`, and a message that you can show to a user as it is. */
export class PerdureError extends Error {
  /** Always `PerdureError`. */
  override name = 'PerdureError';
  /** What went wrong. Test this rather than the message, which may change. */
  readonly code: ErrorCode;
  /** The id of the run, if this error is a run's failure. */
  declare readonly run?: string;

  constructor(code: ErrorCode, message: string, run?: string) {
    super(message);
    this.code = code;
    if (run) this.run = run;
  }
}

/** A start or a model call was refused because a quota is used up. Its `code` is `quota_exceeded`. */
export class QuotaError extends PerdureError {
  /** How many milliseconds to wait before trying again. */
  readonly retryAfter: number;

  constructor(message: string, retryAfter: number) {
    super('quota_exceeded', message);
    this.retryAfter = retryAfter;
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is PerdureError {
  return error instanceof PerdureError && error.code === code;
}

/** Makes a `catch` handler that swallows errors with this code, and throws all others again. */
export function ignoring(code: ErrorCode): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, code)) throw error;
  };
}

/** Runs `work`, and turns anything that it throws into a `PerdureError` whose message starts with `what`. */
export async function withCode<T>(code: ErrorCode, what: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new PerdureError(code, `${what}: ${messageOf(error)}`);
  }
}

/**
 * Refuses a misspelt option, which might be the one that asks for approval. It checks names only and imports no
 * package, so that `perdure/toolkits` loads none. To check values too, use validate.ts.
 */
export function checkOptions(what: string, options: object, known: string): void {
  const problem = problemWithNames(options, known.split(' '));
  if (problem) throw new TypeError(`${what} ${problem}`);
}

/** The end of an error message, if `options` is not an object or has a key that is not in `names`. */
export function problemWithNames(options: unknown, names: string[]): string | undefined {
  if (!isObject(options)) return `must be an object. Its options are: ${names.join(', ')}`;
  const unknown = Object.keys(options).find((key) => !names.includes(key));
  return unknown && `has no option "${unknown}". There are: ${names.join(', ')}`;
}
