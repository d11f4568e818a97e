// Prepares a conversation for sending, by applying the rules on ids, names and blank text that all the APIs share.
import type { ModelRequest } from '../../agents/adapter.ts';
import { type Model, modelName } from '../../agents/model.ts';
import type { FileData, Message, ToolResult } from '../../core/messages.ts';
import { isObject, parseJson } from '../../util/json.ts';
import { memoised } from '../../util/memoised.ts';
import type { ActivityCall } from '../../workflows/contract.ts';

export type PreparedReply<Native> = { role: 'assistant'; text: string; calls: ActivityCall[]; native?: Native };

/**
 * A message whose ids, names and text the API accepts. `native` is the reply in the provider's own format, and is
 * present only if the same model wrote it.
 */
export type PreparedMessage<Native> =
  | { role: 'user'; text: string; files: FileData[] }
  | PreparedReply<Native>
  | { role: 'tool'; results: ToolResult[] };

/** How one API treats the ids of tool calls. */
export interface Dialect<Native> {
  /** Matches the ids that the API accepts. */
  legalId: RegExp;
  /** Makes a legal id from Perdure's own, if that is not legal as it is. */
  idFrom?(id: string): string;
  /** The provider's ids of the calls in a native reply, in order. */
  callIds(native: Native): unknown[];
}

/** Replaces a blank reply. Omitting it would put two user messages in a row, which some chat templates reject. */
export const NO_REPLY = '(no reply)';
const NO_OUTPUT = '(no output)';

export function prepareMessages<Native>(
  model: Model,
  request: ModelRequest,
  dialect: Dialect<Native>,
): PreparedMessage<Native>[] {
  const origin = modelName(model);
  const used = new Set<string>();
  let calls: ActivityCall[] = [];

  // Prefers the provider's id to the engine's. Only earlier calls affect the choice, so ids are stable across requests.
  function chooseId(own: unknown, engineId: string): string {
    const id = typeof own === 'string' && dialect.legalId.test(own) && !used.has(own) ? own : engineId;
    used.add(id);
    return id;
  }

  return request.messages.map(cleaned).map((message) => {
    if (message.role === 'user') return { role: 'user', text: message.text, files: message.files ?? [] };
    if (message.role === 'tool') {
      const results = message.results.map((result, n) => ({
        ...result,
        id: calls[n]?.id ?? result.id,
        text: isBlank(result.text) ? NO_OUTPUT : result.text,
      }));
      return { role: 'tool', results };
    }
    const own = message.native?.origin === origin ? (message.native.content as Native) : undefined;
    const ownIds = own ? dialect.callIds(own) : [];
    const native = own && ownIds.length === message.calls.length ? own : undefined;
    calls = message.calls.map(({ id, name, input }, n) => ({
      id: chooseId(native && ownIds[n], dialect.idFrom?.(id) ?? id),
      name: legalName(name),
      input,
    }));
    return { role: 'assistant', text: isBlank(message.text) ? '' : message.text, calls, native };
  });
}

/** A call's name in a form that every API accepts. The model may have made the name up. */
export function legalName(name: string): string {
  return name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';
}

/** The arguments as the model wrote them if they are a JSON object, and otherwise as the engine read them. */
export function argumentsOf(call: ActivityCall, written?: unknown): string {
  return typeof written === 'string' && isObject(parseJson(written)) ? written : JSON.stringify(call.input);
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

export function isImage(file: FileData): boolean {
  return file.mediaType.startsWith('image/');
}

export function dataUrl(file: FileData): string {
  return `data:${file.mediaType};base64,${file.data}`;
}

/** A tool result's text, marked if it is an error, because OpenAI's APIs have no error flag. */
export function resultText({ text, isError }: ToolResult): string {
  return isError && !/^error\b/i.test(text) ? `Error: ${text}` : text;
}

/** `value` with its lone surrogates replaced. Providers reject a body that holds one. */
export function wellFormed<Value>(value: Value): Value {
  if (typeof value === 'string') return value.toWellFormed() as Value;
  if (Array.isArray(value)) return value.map(wellFormed) as Value;
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key.toWellFormed(), wellFormed(item)]);
  return Object.fromEntries(entries) as Value;
}

/** Memoised, because every step of a run passes the same message objects again. */
const cleaned = memoised<Message, Message>(wellFormed);
