// Requests and streams over fetch, with failures as `PerdureError`s.
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { PerdureError, QuotaError } from '../../agents/errors.ts';
import { anyOf } from '../../util/abort.ts';
import { messageOf } from '../../util/errors.ts';
import { toJson } from '../../util/json.ts';
import { type ErrorBody, KEEP_ALIVE_MS } from './wire.ts';

/** How to reach Perdure's HTTP API. */
export interface RemoteOptions {
  /** Where the API is, with its base path if it has one. */
  url: string | URL;
  /** Sent as a bearer token: the server's key, or whatever its `authenticate` takes. */
  apiKey?: string;
  /** Makes each request in place of the global `fetch`, for example to add cookies. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export type Sending = {
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  files?: Blob[];
  signal?: AbortSignal;
};

/** A connection that has been silent for this long counts as dead, even if it is still open. */
export const SILENCE_MS = 3 * KEEP_ALIVE_MS;
const LONGEST_PAUSE_MS = 5000;
/** How many `internal_error`s in a row are retried. The server gives them while its store is down. */
const MAX_SERVER_ERRORS = 15;

export class Transport {
  readonly #options: RemoteOptions;
  readonly #base: URL;
  readonly #closing = new AbortController();

  constructor(options: RemoteOptions) {
    const url = String(options.url);
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
      throw new PerdureError('invalid_config', 'url must be an http:// or https:// address.');
    }
    // Checked here, because fetch's own error would quote the key.
    if (/[^ -~]/.test(options.apiKey?.trim() ?? '')) {
      throw new PerdureError('invalid_config', 'apiKey must be one line of ASCII.');
    }
    this.#options = options;
    this.#base = new URL(url);
  }

  close(): void {
    this.#closing.abort(new Error('The client is closed.'));
  }

  async json<T>(method: string, path: string, sending: Sending = {}): Promise<T> {
    const disconnect = new AbortController();
    const answer = this.#send(method, path, { ...sending, signal: anyOf(disconnect.signal, sending.signal) });
    // Only reads time out, since an upload or an erasure may take long.
    const response = await (method === 'GET' ? unlessSilent(answer, disconnect) : answer);
    const text = await response.text().catch((error: unknown) => this.#lost(error));
    if (response.status === 204) return undefined as T;
    if (response.headers.get('content-type')?.includes('json')) return JSON.parse(text) as T;
    throw new PerdureError('invalid_config', `What answers at ${this.#base.origin} is not Perdure's API.`);
  }

  /** Yields the data of server-sent events, as fast as the caller reads. Throws `unavailable` if the stream breaks. */
  async *stream(path: string, { query, signal }: Sending): AsyncGenerator<string> {
    const disconnect = new AbortController();
    const messages: EventSourceMessage[] = [];
    const parser = createParser({ onEvent: (message) => messages.push(message) });
    try {
      const sending = { query, signal: anyOf(disconnect.signal, signal) };
      const { body } = await unlessSilent(this.#send('GET', path, sending), disconnect);
      const reader = body!.pipeThrough(new TextDecoderStream()).getReader();
      for (;;) {
        const { value } = await unlessSilent(reader.read(), disconnect).catch((error: unknown) => this.#lost(error));
        parser.feed(value ?? this.#lost('the stream broke off'));
        for (const { event, data } of messages.splice(0)) {
          if (event === 'end' || signal?.aborted) return;
          if (event === 'error') throw toError(JSON.parse(data) as ErrorBody);
          yield data;
        }
      }
    } finally {
      disconnect.abort();
    }
  }

  /** Waits before the next attempt, or throws `error` if another attempt would not help. */
  async recover(error: unknown, failures: number, signal?: AbortSignal): Promise<void> {
    const code = error instanceof PerdureError && !error.run ? error.code : undefined;
    if (code !== 'unavailable' && !(code === 'internal_error' && failures < MAX_SERVER_ERRORS)) throw error;
    const pause = Math.min(100 * 2 ** failures, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2);
    const stop = anyOf(this.#closing.signal, signal);
    if (stop.aborted) return;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(wake, pause);
      stop.addEventListener('abort', wake);
      function wake() {
        clearTimeout(timer);
        stop.removeEventListener('abort', wake);
        resolve();
      }
    });
  }

  async #send(method: string, path: string, { query = {}, body, files = [], signal }: Sending): Promise<Response> {
    const { apiKey, fetch: send = fetch } = this.#options;
    const url = new URL(this.#base.pathname.replace(/\/$/, '') + path, this.#base);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
    const content = body === undefined ? undefined : encode(body, files);
    const headers = {
      ...(apiKey && { authorization: `Bearer ${apiKey.trim()}` }),
      ...(typeof content === 'string' && { 'content-type': 'application/json' }),
    };
    const init = { method, headers, body: content, signal: anyOf(this.#closing.signal, signal) };
    const response = await send(url.href, init).catch((error: unknown) => this.#lost(error));
    if (response.ok) return response;

    const answer = (await response.json().catch(() => undefined)) as Partial<ErrorBody> | undefined;
    if (answer?.error?.code) throw toError({ error: answer.error });
    // The body is not Perdure's error format, so a proxy or another server answered.
    const isTemporary = response.status >= 500 || response.status === 408 || response.status === 429;
    const message = `${url.origin}${url.pathname} answered with HTTP ${response.status}.`;
    throw new PerdureError(isTemporary ? 'unavailable' : 'invalid_config', message);
  }

  #lost(error: unknown): never {
    this.#closing.signal.throwIfAborted();
    const cause = messageOf((error instanceof Error && error.cause) || error);
    throw new PerdureError('unavailable', `The API at ${this.#base.origin} does not answer (${cause}).`);
  }
}

function unlessSilent<T>(answer: Promise<T>, disconnect: AbortController): Promise<T> {
  const timer = setTimeout(() => disconnect.abort(new Error('it has gone silent')), SILENCE_MS);
  return answer.finally(() => clearTimeout(timer));
}

/** A template tag for URL paths. It encodes each value as exactly one segment. */
export function at(parts: TemplateStringsArray, ...ids: string[]): string {
  // URLs drop the segments "." and "..", even when encoded, so the request would reach another route.
  const bad = ids.findIndex((id) => typeof id !== 'string' || /^\.{0,2}$/.test(id) || !id.isWellFormed());
  if (bad >= 0) throw new PerdureError('invalid_input', `${JSON.stringify(ids[bad])} cannot be an id in a URL.`);
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

function encode(body: unknown, files: Blob[]): string | FormData {
  let json: string;
  try {
    json = JSON.stringify(toJson(body));
  } catch (error) {
    throw new PerdureError('invalid_input', `The request is not JSON: ${messageOf(error)}`);
  }
  if (files.length === 0) return json;
  const form = new FormData();
  form.set('body', json);
  for (const file of files) form.append('files', file);
  return form;
}

function toError({ error }: ErrorBody): PerdureError {
  if (error.retryAfter !== undefined) return new QuotaError(error.message, error.retryAfter);
  return new PerdureError(error.code, error.message, error.run);
}
