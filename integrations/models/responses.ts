// The adapter for OpenAI's Responses API.
import { toResponseInputItems } from 'openai/lib/responses/ResponseInputItems';
import type * as API from 'openai/resources/responses/responses';
import type { ModelReply, ModelRequest } from '../../agents/adapter.ts';
import type { Model } from '../../agents/model.ts';
import type { FileData } from '../../core/messages.ts';
import type { Json } from '../../util/json.ts';
import { unfinished } from './errors.ts';
import { hostedUseOf, offerOf } from './hosted/openai.ts';
import { eventsOf, openaiClient } from './openai.ts';
import { withOptions } from './options.ts';
import { type DeltaKind, type ProviderAdapter, ReplyText, RestartDetector } from './reply.ts';
import { openaiFormat, systemText, toolOf } from './schemas.ts';
import {
  argumentsOf,
  dataUrl,
  type Dialect,
  isBlank,
  isImage,
  NO_REPLY,
  type PreparedMessage,
  type PreparedReply,
  prepareMessages,
  resultText,
} from './transcript.ts';

type Item = API.ResponseOutputItem;

const isCall = (item: Item) => item.type === 'function_call';
const DIALECT: Dialect<Item[]> = {
  legalId: /^[\w-]{1,64}$/,
  callIds: (items) => items.filter(isCall).map((call) => call.call_id),
};

export const callResponses: ProviderAdapter = async (model, request, stream) => {
  const client = openaiClient(model);
  const response = await client.responses
    .create(withOptions(model, bodyOf(model, request)), { signal: stream.signal })
    .asResponse();
  return read(eventsOf(client, response, stream), new ReplyText(stream), model, request);
};

function bodyOf(model: Model, request: ModelRequest): API.ResponseCreateParamsStreaming {
  const { effort, toolChoice } = model;
  const hasSummary = effort !== 'none' && !request.workarounds?.includes('no_reasoning_summary');
  const { tools: hosted, include } = offerOf(model);
  const own = request.tools
    .map(toolOf)
    .map(({ schema, ...tool }) => ({ type: 'function' as const, ...tool, parameters: schema }));
  const tools = [...hosted, ...own];
  return {
    model: model.id,
    stream: true,
    store: false,
    include,
    prompt_cache_key: request.cacheKey.slice(-64).toWellFormed(),
    instructions: systemText(request.system) || undefined,
    input: prepareMessages(model, request, DIALECT).flatMap(itemsOf),
    ...(tools.length > 0 && {
      tools,
      tool_choice: typeof toolChoice === 'object' ? { type: 'function', name: toolChoice.tool } : toolChoice,
    }),
    text: request.output && { format: { type: 'json_schema', ...openaiFormat(request.output) } },
    reasoning: effort && { effort, summary: hasSummary ? 'auto' : undefined },
    max_output_tokens: model.maxTokens && Math.max(16, model.maxTokens),
    temperature: model.temperature,
    top_p: model.topP,
  };
}

function itemsOf(message: PreparedMessage<Item[]>): API.ResponseInputItem[] {
  if (message.role === 'user') return [{ role: 'user', content: contentOf(message.text, message.files) }];
  if (message.role === 'tool') {
    return message.results.map((result) => ({
      type: 'function_call_output',
      call_id: result.id,
      output: contentOf(resultText(result), result.files),
    }));
  }
  const replayed = replay(message);
  if (replayed.length > 0) return replayed;
  const calls = message.calls.map((call) => ({
    type: 'function_call' as const,
    call_id: call.id,
    name: call.name,
    arguments: argumentsOf(call),
  }));
  return message.text || calls.length === 0
    ? [{ role: 'assistant', content: message.text || NO_REPLY }, ...calls]
    : calls;
}

/** The reply's original items, without those that the API would reject. Empty if the original cannot be sent. */
function replay({ native = [], calls }: PreparedReply<Item[]>): API.ResponseInputItem[] {
  // Requests use `store: false`, so OpenAI rejects a reasoning item without content, and the items after it.
  if (native.some((item) => item.type === 'reasoning' && !item.encrypted_content && !item.content?.length)) return [];
  const unmatched = [...calls];
  const items = native.flatMap((item): Item[] => {
    if (item.type === 'message') return isBlank(textOf(item)) ? [] : [item];
    const call = isCall(item) && unmatched.shift();
    return call
      ? [{ ...item, call_id: call.id, name: call.name, arguments: argumentsOf(call, item.arguments) }]
      : [item];
  });
  while (items.at(-1)?.type === 'reasoning') items.pop();
  return toResponseInputItems(items);
}

function contentOf(text: string, files: FileData[] = []) {
  if (files.length === 0) return text;
  const parts = files.map((file) =>
    isImage(file)
      ? ({ type: 'input_image', image_url: dataUrl(file), detail: 'auto' } as const)
      : ({ type: 'input_file', file_data: dataUrl(file), filename: file.name ?? 'document.pdf' } as const),
  );
  return isBlank(text) ? parts : [{ type: 'input_text', text } as const, ...parts];
}

function textOf(message: API.ResponseOutputMessage): string {
  return message.content
    .map((part) => (part.type === 'refusal' ? part.refusal : 'text' in part ? part.text : ''))
    .join('');
}

async function read(
  events: AsyncIterable<API.ResponseStreamEvent>,
  replyText: ReplyText,
  model: Model,
  request: ModelRequest,
): Promise<ModelReply> {
  const items = new Map<number, Item>();
  const streamed = new Map<number, string>();
  const restarts = new RestartDetector();
  let response: API.Response | undefined;

  function say(index: number, text: string): void {
    const item = items.get(index);
    // When the answer must be JSON, commentary counts as reasoning so that it does not end up in the JSON.
    const kind: DeltaKind =
      request.output && item?.type === 'message' && item.phase === 'commentary' ? 'reasoning' : 'text';
    streamed.set(index, (streamed.get(index) ?? '') + text);
    replyText.add(kind, text, `${index}`);
  }

  function finish(index: number, item: Item): void {
    items.set(index, item);
    if (item.type === 'message') say(index, textOf(item).slice(streamed.get(index)?.length));
    if (isCall(item) && item.status !== 'incomplete') replyText.addCall({ name: item.name, arguments: item.arguments });
  }

  for await (const event of events) {
    if (event.type === 'response.created') restarts.reply(event.response?.id);
    else if (event.type === 'response.output_item.added') {
      restarts.part(event.output_index);
      items.set(event.output_index, event.item);
    } else if (event.type === 'response.output_item.done') finish(event.output_index, event.item);
    else if (event.type === 'response.output_text.delta' || event.type === 'response.refusal.delta') {
      say(event.output_index, event.delta);
    } else if (event.type === 'response.reasoning_summary_text.delta') {
      replyText.add('reasoning', event.delta, `${event.output_index}.${event.summary_index}`);
    } else if (event.type === 'response.reasoning_text.delta') {
      replyText.add('reasoning', event.delta, `${event.output_index}`);
    } else if (event.type === 'response.function_call_arguments.delta') {
      const item = items.get(event.output_index);
      if (item && isCall(item)) item.arguments += event.delta;
    } else if (event.type === 'error') throw Object.assign(new Error(event.message), { error: event });
    else if (
      event.type === 'response.completed' ||
      event.type === 'response.incomplete' ||
      event.type === 'response.failed'
    ) {
      response = event.response;
    }
  }
  if (response?.error) throw Object.assign(new Error(response.error.message), { error: response.error });
  if (response?.status !== 'completed' && response?.status !== 'incomplete') throw unfinished();
  if (items.size === 0) response.output.forEach((item, index) => finish(index, item));
  const output = [...items.values()];
  return { ...replyText.written, ...outcomeOf(response, output), ...hostedUseOf(model, request, response, output) };
}

function outcomeOf(response: API.Response, items: Item[]): Omit<ModelReply, DeltaKind> {
  const { usage, status, incomplete_details: incomplete, input_transformations: dropped } = response;
  const tokens = usage && {
    inputTokens: usage.input_tokens,
    outputTokens: usage.output_tokens,
    cachedTokens: usage.input_tokens_details?.cached_tokens ?? 0,
    cacheWriteTokens: usage.input_tokens_details?.cache_write_tokens ?? 0,
  };
  const reasons = [...new Set(dropped?.map(({ reason }) => reason))];
  const common = {
    tokens: tokens ?? undefined,
    ...(reasons.length > 0 && { warnings: [`OpenAI left out earlier reasoning: ${reasons.join(', ')}`] }),
  };
  const refused = items.some((item) => item.type === 'message' && item.content.some(({ type }) => type === 'refusal'));
  if (refused || incomplete?.reason === 'content_filter') return { ...common, calls: [], stop: 'refusal' };
  return {
    ...common,
    calls: items.filter(isCall).map((call) => ({ name: call.name, arguments: call.arguments })),
    stop: status === 'incomplete' ? 'length' : 'end',
    native: items as unknown as Json,
  };
}
