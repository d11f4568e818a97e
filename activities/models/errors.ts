import { type Model, modelName } from '../../agents/model.ts';
import { head, isObject, type JsonObject } from '../../workflows/json.ts';
import { modelSecrets } from './connection.ts';

/** `overflow`: the conversation is too long for the model, and a shorter one may succeed. `refused`: a policy forbids it. */
type Kind = 'retry' | 'fail' | 'overflow' | 'refused';

export class ModelError extends Error {
  override name = 'ModelError';
  kind: Kind;
  /** Milliseconds that the provider asked to be left alone. */
  retryAfter?: number;

  constructor(kind: Kind, message: string, retryAfter?: number) {
    super(message);
    this.kind = kind;
    this.retryAfter = retryAfter;
  }
}

/** The SDKs' iterators end quietly when a stream is closed early. */
export function unfinished(): ModelError {
  return new ModelError('retry', 'the stream ended before the reply was complete');
}

/** What both SDKs put on their errors. `error` is the provider's body, or the part of it under `error`. */
type Failure = { status?: unknown; headers?: unknown; error?: unknown };

const LONGEST_MESSAGE = 600;
const BILLING =
  /insufficient_quota|credit.balance|billing_(error|hard_limit|not_active)|(spend|usage)_limit|reached your specified/i;
const OVERFLOW =
  /context_length_exceeded|exceed_context_size|request_too_large|(prompt|input) is too long|maximum (context|prompt) length|exceeds? (the )?(\w+ )?context (window|size|length|limit)|input token count.*exceeds/i;
/** Groq reports a call that the model wrote badly as a 400. Another attempt may write it well. */
const BAD_LUCK = /tool_use_failed|schema_enforcement_failed/;
const POLICY = /policy|content_filter|invalid_prompt/;
const PERMANENT = /invalid_|authentication|permission|not_found|unsupported/;

/** The one place that decides what a failure means. `otherwise` is for an error that no server reported. */
export function classify(model: Model, error: unknown, otherwise: Kind): ModelError {
  const { kind, message, retryAfter } = error instanceof ModelError ? error : interpret(error, otherwise);
  // Scrubbed before it is cut, or the start of a secret could remain.
  const scrubbed = modelSecrets(model).reduce((text, secret) => text.replaceAll(secret, '[redacted]'), message);
  const line = head(`${modelName(model)}: ${scrubbed}`, LONGEST_MESSAGE).replace(/[\s\p{Cc}]+/gu, ' ');
  return new ModelError(kind, line.toWellFormed(), retryAfter);
}

function interpret(error: unknown, otherwise: Kind): ModelError {
  const failure: Failure = isObject(error) ? error : {};
  const outer = isObject(failure.error) ? failure.error : {};
  const body = isObject(outer.error) ? outer.error : outer;
  const status = [failure.status, body.status_code, body.code].map(Number).find((code) => code >= 400 && code < 600);
  if (!status && !failure.error) return new ModelError(otherwise, describe(error));

  const headers = failure.headers instanceof Headers ? failure.headers : new Headers();
  const codes = codesOf(body);
  const detail = typeof body.message === 'string' ? body.message : describe(error).replace(/^\d{3} /, '');
  const message = `${[status, ...codes].filter(Boolean).join(' ') || 'error'}: ${detail}`;
  const kind = kindOf(status, codes.join(' '), message, headers.get('x-should-retry'));
  return new ModelError(kind, message, kind === 'retry' ? retryAfterOf(headers) : undefined);
}

function codesOf({ type, code, details }: JsonObject): string[] {
  const codes = [type, code, isObject(details) ? details.error_code : undefined];
  return [...new Set(codes.filter((value) => typeof value === 'string'))].filter((value) => value !== 'error');
}

function kindOf(status: number | undefined, codes: string, message: string, shouldRetry: string | null): Kind {
  if (status === 402 || BILLING.test(message)) return 'fail';
  if (status === 413 || (status !== 429 && OVERFLOW.test(message))) return 'overflow';
  if (POLICY.test(codes)) return 'refused';
  if (BAD_LUCK.test(codes)) return 'retry';
  if (!status) return PERMANENT.test(codes) ? 'fail' : 'retry';
  if (shouldRetry) return shouldRetry === 'true' ? 'retry' : 'fail';
  return status >= 500 || [408, 409, 429].includes(status) ? 'retry' : 'fail';
}

function retryAfterOf(headers: Headers): number | undefined {
  const hint = headers.get('retry-after') ?? '';
  const delays = [Number(headers.get('retry-after-ms')), Number(hint) * 1000];
  if (Number.isNaN(Number(hint))) delays.push(Date.parse(hint) - Date.now());
  const delay = delays.find((value) => value > 0 && Number.isFinite(value));
  return delay && Math.ceil(delay);
}

/** "Connection error." says little; its innermost cause names the address and what went wrong. */
function describe(error: unknown): string {
  if (!(error instanceof Error)) return typeof error === 'string' ? error : String(JSON.stringify(error));
  let root = error;
  for (let depth = 0; depth < 5; depth++) {
    const inner: unknown = root instanceof AggregateError ? root.errors[0] : root.cause;
    if (inner instanceof Error) root = inner;
  }
  return root === error ? error.message : `${error.message.replace(/\.$/, '')} (${root.message})`;
}
