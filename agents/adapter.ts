// The request and reply that pass between the engine and a model's adapter.
import type { HostedCall, Source } from '../core/content.ts';
import type { Message, ToolSchema } from '../core/messages.ts';
import type { Workaround } from '../core/repairs.ts';
import type { Json, JsonObject } from '../util/json.ts';

/** What a model is sent in one call, in a form that is the same for every provider. */
export interface ModelRequest {
  /** The system prompt. */
  system: string;
  /** The conversation so far, oldest first. */
  messages: Message[];
  /** The tools that the model may call. */
  tools: ToolSchema[];
  /** JSON Schema of the final answer, always with an object at its root. */
  output?: JsonObject;
  /** The model must answer and call no tool. `tools` is still filled, since providers tie earlier reasoning to it. */
  answerNow?: boolean;
  /** A key for the provider's prompt cache. It is the same for every request of a conversation. */
  cacheKey: string;
  /** What this model needs in order to accept the request. A custom adapter may ignore the list. */
  workarounds?: Workaround[];
}

/** A model's finished reply, in a form that is the same for every provider. */
export interface ModelReply {
  /** What the model said, or an empty string. */
  text: string;
  /** The reasoning that the provider shows, or an empty string. */
  reasoning: string;
  /** The tool calls. `arguments` is the model's text, valid JSON or not. `cut` means that the reply ended mid-call. */
  calls: { name: string; arguments: string; cut?: boolean }[];
  /**
   * Why the reply ended. `length`: the model ran out of tokens. `pause`: the provider continues once it gets the reply
   * back.
   */
  stop: 'end' | 'length' | 'refusal' | 'pause';
  /** Token counts, if the server reported any. `inputTokens` includes both kinds of cache tokens. */
  tokens?: { inputTokens: number; outputTokens: number; cachedTokens: number; cacheWriteTokens: number };
  /** What the provider says that the call cost, in US dollars. The model's `price`, if set, is used instead. */
  cost?: number;
  /** The calls of tools that the provider ran by itself, with their results. */
  hostedCalls?: HostedCall[];
  /** The pages and files that the reply draws on. They join the run's `sources`. */
  sources?: Source[];
  /** How many web searches the provider charges for. Their price is added to the cost of the tokens. */
  searches?: number;
  /** What the other hosted calls cost, in US dollars. It is added to the cost of the tokens. */
  hostedCost?: number;
  /** The reply in the provider's own format. Later requests carry it as the message's `native.content`. */
  native?: Json;
  /** Problems to log that did not stop the call, such as an ignored setting. */
  warnings?: string[];
}

/** A tool call as the model wrote it. */
export type WrittenCall = ModelReply['calls'][number];

/** How an adapter streams a reply, and learns that it should stop. */
export interface ModelStream {
  /** Aborts when the reply is no longer wanted. */
  signal: AbortSignal;
  /**
   * Call it with each new piece of the reply. The pieces of each kind must add up to the reply's `text` and
   * `reasoning`.
   */
  onDelta(this: void, kind: 'text' | 'reasoning', text: string): void;
  /**
   * Call it with each of the reply's `calls`, in order, once its arguments are whole. A `readOnly` tool can then start
   * while the reply still streams. If an adapter never calls it, such tools start when the reply has ended.
   */
  onCall?(this: void, call: { name: string; arguments: string }): void;
}

/** An adapter throws this for a failure that will pass, such as an outage. The request is then made again. */
export class TemporaryError extends Error {
  /** Always `TemporaryError`. */
  override name = 'TemporaryError';
  /** How many milliseconds to wait before the next attempt. Default: exponential backoff. */
  retryAfter?: number;

  constructor(message: string, options: ErrorOptions & { retryAfter?: number } = {}) {
    super(message, options);
    this.retryAfter = options.retryAfter;
  }
}
