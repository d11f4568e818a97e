// Helpers that the built-in adapters share for reading a streamed reply.
import type { ModelReply, ModelRequest, ModelStream, WrittenCall } from '../../agents/adapter.ts';
import type { ResolvedModel } from '../../agents/model.ts';
import { ModelError } from './errors.ts';

export interface ProviderStream extends ModelStream {
  /** Call this whenever the server sends anything, even a ping. It resets the idle timeout. */
  onActivity(): void;
}

export type ProviderAdapter = (
  model: ResolvedModel,
  request: ModelRequest,
  stream: ProviderStream,
) => Promise<ModelReply>;
export type DeltaKind = Parameters<ModelStream['onDelta']>[0];

/** Wraps `response` so that every chunk resets the idle timeout. The SDKs' iterators would hide pings and comments. */
export function reportActivity(response: Response, stream: ProviderStream): Response {
  stream.onActivity();
  if (response.headers.get('content-type')?.startsWith('text/html')) {
    throw new ModelError('fail', 'the server answered with a web page. Check the baseURL.');
  }
  async function* chunks() {
    for await (const chunk of response.body ?? []) {
      stream.onActivity();
      yield chunk;
    }
  }
  // The SDKs read only these two fields, and take any async iterable. A web stream would cost far more CPU.
  return { body: chunks(), headers: response.headers } as unknown as Response;
}

/** Collects a reply's text and reasoning while passing them on, so that the deltas always add up to the whole. */
export class ReplyText {
  readonly written = { text: '', reasoning: '' };
  readonly #parts = { text: '', reasoning: '' };
  readonly #stream: ModelStream;

  constructor(stream: ModelStream) {
    this.#stream = stream;
  }

  /** Appends and streams `text`. If `part` differs from the last call's, the text starts a new paragraph. */
  add(kind: DeltaKind, text: string | null | undefined, part = ''): void {
    if (!text) return;
    const delta = this.written[kind] && part !== this.#parts[kind] ? `\n\n${text}` : text;
    this.#parts[kind] = part;
    this.written[kind] += delta;
    this.#stream.onDelta(kind, delta);
  }

  /** Passes on a tool call whose arguments are whole. */
  addCall(call: WrittenCall): void {
    this.#stream.onCall?.(call);
  }
}

/**
 * The error for a stream that restarts its reply, as a proxy may after losing its upstream connection. The first
 * reply's text has already been streamed and its tool calls must not run, so the whole request is retried.
 */
export function startedOver(): ModelError {
  return new ModelError('retry', 'the stream started a second reply inside the first');
}

/**
 * Throws if a stream of numbered parts starts a second reply. A repeated opening event alone is tolerated, because some
 * gateways send it twice.
 */
export class RestartDetector {
  readonly #parts = new Set<number>();
  #id: string | undefined;
  #isReopened = false;

  reply(id: string | undefined): void {
    this.#isReopened = this.#parts.size > 0;
    if (this.#isReopened && (!id || id !== this.#id)) throw startedOver();
    this.#id = id;
  }

  part(index: number): void {
    if (this.#isReopened && this.#parts.has(index)) throw startedOver();
    this.#parts.add(index);
  }
}

/** Marks the last tool call as cut off if its arguments are incomplete, even if the server says that it finished. */
export function markCut(reply: ModelReply): ModelReply {
  const last = reply.calls.at(-1);
  if (!last || (reply.stop !== 'length' && !endsEarly(last.arguments))) return reply;
  return { ...reply, calls: reply.calls.with(-1, { ...last, cut: true }) };
}

/** Whether `json` is the start of a JSON value, as opposed to a whole one or nonsense. */
function endsEarly(json: string): boolean {
  if (!json.trim()) return false;
  try {
    JSON.parse(json);
    return false;
  } catch (error) {
    return new RegExp(`Unexpected end of JSON|at position ${json.length}\\b`).test(String(error));
  }
}
