// HTTP helpers for the built-in toolkits. They tell a request that surely failed from one that may have had an effect.
import { OutcomeUnknown } from '../../agents/tool.ts';
import { preview } from '../../core/ref.ts';
import { anyOf } from '../../util/abort.ts';
import { messageOf, wasNeverSent } from '../../util/errors.ts';
import { proxiedFetch } from '../../util/proxy.ts';

/**
 * Options for calling a toolkit's method directly. Inside a tool, pass the tool's context. `signal` aborts the request,
 * and `idempotencyKey` lets a service that supports it recognise a repeat.
 */
export type CallOptions = { signal?: AbortSignal; idempotencyKey?: string };

const TIMEOUT_MS = 60_000;

const causeOf = (error: unknown) => (error instanceof Error && error.cause instanceof Error ? error.cause : error);

/** `fetch` says only "fetch failed", and keeps the reason in the cause. */
export const reasonOf = (error: unknown) => messageOf(causeOf(error));

export function keyOf(given: string | undefined, variable: string): string {
  const key = (given ?? process.env[variable])?.trim();
  if (!key) throw new Error(`${variable} is not set.`);
  return key;
}

export function urlOf(base: string, path: string, query: Record<string, string> = {}): URL {
  const url = new URL(base.replace(/\/$/, '') + path);
  url.search = new URLSearchParams(query).toString();
  return url;
}

type Init = RequestInit & {
  /** The request changes something. A failure throws `OutcomeUnknown`, unless the change surely did not happen. */
  hasEffect?: boolean;
  /** Matches text to redact from the body of an error response. */
  secret?: RegExp;
};

/** Makes one request, without retries. Throws unless the response has a success status. */
export async function request(service: string, url: URL, { hasEffect, secret, ...init }: Init) {
  const UncertainError = hasEffect ? OutcomeUnknown : Error;
  const signal = anyOf(AbortSignal.timeout(TIMEOUT_MS), init.signal);
  // Following a redirect can turn a POST into a GET, which would succeed without making the change.
  const prepared = new Request(url, { ...init, signal, redirect: hasEffect ? 'manual' : 'follow' });
  const exchange = async () => {
    const response = await proxiedFetch(prepared);
    return { ok: response.ok, status: response.status, headers: response.headers, body: await response.text() };
  };
  const answer = await exchange().catch((error: unknown) => {
    throw new (wasNeverSent(error) ? Error : UncertainError)(`${service} did not answer: ${reasonOf(error)}.`);
  });
  if (answer.ok) return answer;
  const said = secret ? answer.body.replace(secret, '[redacted]') : answer.body;
  throw new (answer.status >= 500 ? UncertainError : Error)(
    `${service} answered ${answer.status}: ${preview(said, 1000)}`,
  );
}
