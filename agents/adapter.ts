// What the engine and a model's adapter say to each other, in no provider's terms.
import type { Json, JsonObject } from '../workflows/json.ts';
import type { Model } from './model.ts';

/** An image or a PDF. `data` is base64. */
export type FileData = { mediaType: string; data: string; name?: string };

/** A reply as its provider wrote it, with reasoning, signatures and unknown fields. `origin` is the model's name. */
export type Native = { origin: string; content: Json };

/** `id` is the engine's: unique, and legal on every wire. `name` may be one that no tool has. */
export type ToolCall = { id: string; name: string; input: JsonObject };
export type ToolResult = { id: string; name: string; text: string; isError: boolean; files?: FileData[] };

/**
 * An assistant message with calls is always followed by one `tool` message that has their results in the same order.
 * An assistant's text may be blank; no other text is. Two messages of one role may follow each other.
 */
export type Message =
  | { role: 'user'; text: string; files?: FileData[] }
  | { role: 'assistant'; text: string; calls: ToolCall[]; native?: Native }
  | { role: 'tool'; results: ToolResult[] };

export type ToolSchema = { name: string; description: string; input: JsonObject };

export interface ModelRequest {
  system: string;
  messages: Message[];
  tools: ToolSchema[];
  /** JSON Schema of the final answer, always with an object at its root. */
  output?: JsonObject;
  /** The model must answer now. The tools stay in the request, since earlier reasoning is bound to them. */
  answerNow?: boolean;
  /** The same for every request of a conversation. */
  cacheKey: string;
}

export interface ModelReply {
  text: string;
  reasoning: string;
  /** `arguments` is the text as the model wrote it, valid or not. `cut` marks a call that the reply ended in. */
  calls: { name: string; arguments: string; cut?: boolean }[];
  /** `length`: out of tokens. `pause`: the provider wants the reply sent back as it is. */
  stop: 'end' | 'length' | 'refusal' | 'pause';
  /** Undefined where the server reported none. `inputTokens` includes both kinds of cache tokens. */
  tokens?: { inputTokens: number; outputTokens: number; cachedTokens: number; cacheWriteTokens: number };
  /** Comes back in later requests as `Native.content`. */
  native?: Json;
  warnings?: string[];
}

export interface ModelStream {
  signal: AbortSignal;
  /** The deltas of each kind add up to the reply's `text` and `reasoning`. */
  onDelta(kind: 'text' | 'reasoning', text: string): void;
}

/** Makes one request. Returns only a reply that the provider finished, and throws otherwise. */
export type Adapter = (model: Model, request: ModelRequest, stream: ModelStream) => Promise<ModelReply>;
