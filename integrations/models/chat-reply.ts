// Reads a Chat Completions stream. The SDK's accumulator throws on, or loses, much of what compatible servers send.
import type { CompletionUsage } from 'openai/resources/completions';
import type { ModelReply } from '../../agents/adapter.ts';
import { asText, isObject, type Json, type JsonObject, parseJson } from '../../util/json.ts';
import { ModelError, unfinished } from './errors.ts';
import { type ReplyText, startedOver } from './reply.ts';

/** An assistant message with every field that its server gave it. */
export type ChatMessage = JsonObject & { tool_calls?: JsonObject[] };
/** What OpenRouter, and gateways like it, add to the usage. */
type Charges = { cost?: unknown; is_byok?: boolean; cost_details?: { upstream_inference_cost?: unknown } };
type Chunk = {
  id?: string;
  choices?: { delta?: JsonObject; finish_reason?: string | null }[];
  usage?: (CompletionUsage & Charges) | null;
};
type Call = { index: Json | undefined; fields: JsonObject };

/** Fields whose deltas are joined into one text. Other fields are sent whole, sometimes again with every delta. */
const STREAMED = /^(content|text|arguments|summary|refusal|thinking|reasoning(_content|_text)?)$/;
const STOPS: Record<string, ModelReply['stop']> = {
  length: 'length',
  model_length: 'length',
  content_filter: 'refusal',
};
const FAILED = ['error', 'abort', 'insufficient_system_resource'];

export async function readChat(chunks: AsyncIterable<Chunk>, replyText: ReplyText): Promise<ModelReply> {
  const message: JsonObject = {};
  const calls: Call[] = [];
  let passedOn = 0;
  let usage: Chunk['usage'];
  let reason: string | null | undefined;
  const refuseSecondReply = watchForSecondReply();

  for await (const chunk of chunks) {
    refuseSecondReply(chunk);
    usage = chunk.usage ?? usage;
    const choice = chunk.choices?.[0];
    reason = choice?.finish_reason || reason;
    // `channel` and `index` describe the delta, and servers refuse them on a message.
    const { tool_calls: deltas, role: _role, channel: _channel, index: _index, ...fields } = choice?.delta ?? {};
    replyText.add(
      'reasoning',
      textIn(fields.reasoning_content) || textIn(fields.reasoning) || thinkingIn(fields.content),
    );
    replyText.add('text', textIn(fields.content) + textIn(fields.refusal));
    merge(message, fields);
    for (const delta of objectsIn(deltas)) addToCall(calls, delta);
    while (deltas && isWhole(calls, passedOn)) replyText.addCall(functionOf(calls[passedOn++]!.fields));
  }

  if (!reason) throw unfinished();
  if (FAILED.includes(reason)) throw new ModelError('retry', `the server gave up on the reply (${reason})`);
  const stop = message.refusal ? 'refusal' : (STOPS[reason] ?? 'end');
  const common = { ...replyText.written, stop, tokens: tokensOf(usage), ...costOf(usage) };
  if (stop === 'refusal') return { ...common, calls: [] };
  return {
    ...common,
    calls: calls.map(({ fields }) => functionOf(fields)),
    native: { ...message, ...(calls.length > 0 && { tool_calls: calls.map(({ fields }) => fields) }) },
  };
}

/**
 * Returns a check that throws if the stream starts a second reply. This API has no "reply started" event, and some
 * servers put a role or a new id on every chunk. So the signs are a role with a new id after the id had been steady, or
 * a role by itself after a tool call. Either counts only if content follows.
 */
function watchForSecondReply(): (chunk: Chunk) => void {
  let before = { id: undefined as string | undefined, hasRole: true };
  let [isSteady, hasCalled, isReopened] = [false, false, false];
  return ({ id, choices }) => {
    const { role, content, tool_calls: calls } = choices?.[0]?.delta ?? {};
    const hasCalls = objectsIn(calls).length > 0;
    const hasContent = hasCalls || textIn(content) !== '';
    const isSame = !!id && id === before.id;
    if (role && !isSame) isReopened ||= (isSteady && !!id) || (hasCalled && !hasContent && !before.hasRole);
    if (isReopened && hasContent) throw startedOver();
    isSteady ||= isSame;
    hasCalled ||= hasCalls;
    before = { id: id || before.id, hasRole: !!role };
  };
}

/** Adds a delta to its tool call. Some servers omit `index` or `id`, and some give every call the same value. */
function addToCall(calls: Call[], { index, ...fields }: JsonObject): void {
  if (isObject(fields.function)) fields.function = { ...fields.function, arguments: functionOf(fields).arguments };
  const candidates = calls.filter((call) => typeof index !== 'number' || call.index === index);
  const call = candidates.findLast(({ fields: { id } }) => !fields.id || !id || id === fields.id);
  if (call && !startsAnother(call.fields, fields)) merge(call.fields, fields);
  else calls.push({ index, fields });
}

/**
 * This API does not mark the end of a call, so a call is whole once its arguments parse. Long arguments are parsed only
 * when another call has begun, since parsing them at each delta would take quadratic time.
 */
function isWhole(calls: Call[], place: number): boolean {
  const { name, arguments: text } = functionOf(calls[place]?.fields ?? {});
  const isWorthParsing = text.length < 4096 || place < calls.length - 1;
  return name !== '' && isWorthParsing && text.trimEnd().endsWith('}') && isObject(parseJson(text));
}

/** Some servers repeat the name in every delta, so the same name starts a new call only after complete arguments. */
function startsAnother(call: JsonObject, delta: JsonObject): boolean {
  const [before, next] = [functionOf(call), functionOf(delta)];
  if (!before.name || !next.name) return false;
  return before.name !== next.name || (next.arguments.startsWith('{') && before.arguments.trimEnd().endsWith('}'));
}

function functionOf(call: JsonObject): { name: string; arguments: string } {
  const { name, arguments: written } = isObject(call.function) ? call.function : {};
  return { name: textIn(name), arguments: asText(written ?? '') };
}

function merge(target: JsonObject, delta: JsonObject): void {
  for (const [key, value] of Object.entries(delta)) {
    const before = Object.hasOwn(target, key) ? target[key] : undefined;
    if (value === null || key === '__proto__' || (value === '' && before !== undefined)) continue;
    if (Array.isArray(value) || (key === 'content' && Array.isArray(before))) {
      target[key] = mergeParts(partsIn(before), partsIn(value));
    } else if (isObject(value) && isObject(before)) merge(before, value);
    else target[key] = typeof before === 'string' && STREAMED.test(key) ? before + asText(value) : value;
  }
}

/** Joins neighbouring text parts of the same type, such as those in OpenRouter's `reasoning_details`. */
function mergeParts(parts: Json[], deltas: Json[]): Json[] {
  for (const delta of deltas) {
    const last = parts.at(-1);
    const textual = isObject(last) && Object.keys(last).some((key) => STREAMED.test(key));
    if (textual && isObject(delta) && last.type === delta.type && last.index === delta.index) merge(last, delta);
    else parts.push(delta);
  }
  return parts;
}

function partsIn(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : value ? [{ type: 'text', text: value }] : [];
}

function objectsIn(value: Json | undefined): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

function textIn(value: Json | undefined): string {
  return typeof value === 'string' ? value : objectsIn(value).reduce((text, part) => text + textIn(part.text), '');
}

function thinkingIn(content: Json | undefined): string {
  return objectsIn(content).reduce((text, part) => text + textIn(part.thinking), '');
}

function costOf(usage: Chunk['usage']): Pick<ModelReply, 'cost'> {
  // With the user's own key for the provider, `cost` is only the gateway's fee.
  const charges = [usage?.cost, usage?.is_byok ? usage.cost_details?.upstream_inference_cost : 0];
  const isAmount = (charge: unknown): charge is number => Number.isFinite(charge) && Number(charge) >= 0;
  return charges.every(isAmount) ? { cost: charges[0]! + charges[1]! } : {};
}

function tokensOf(usage: Chunk['usage']): ModelReply['tokens'] {
  // No prompt is empty: a count of zero means that the server does not count.
  if (!usage?.prompt_tokens) return undefined;
  return {
    inputTokens: usage.prompt_tokens,
    // Some servers count reasoning tokens only in the total.
    outputTokens: Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - usage.prompt_tokens),
    cachedTokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
    cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens ?? 0,
  };
}
