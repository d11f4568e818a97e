// The adapter for Anthropic's Messages API.
import Anthropic from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import type { ModelReply, ModelRequest } from '../../agents/adapter.ts';
import type { Model } from '../../agents/model.ts';
import type { FileData } from '../../core/messages.ts';
import { isObject, type Json, type JsonObject, parseJson } from '../../util/json.ts';
import { memoised } from '../../util/memoised.ts';
import { clientCache } from './connection.ts';
import { ModelError, unfinished } from './errors.ts';
import { type Block, containerOf, hostedUseOf, withPairedCalls } from './hosted/anthropic.ts';
import { earlierParts, namedTools } from './hosted/use.ts';
import { withOptions } from './options.ts';
import { type ProviderAdapter, ReplyText, reportActivity, RestartDetector } from './reply.ts';
import { fitsAnthropic, portableSchema, systemText, toolOf } from './schemas.ts';
import {
  type Dialect,
  isBlank,
  isImage,
  NO_REPLY,
  type PreparedMessage,
  type PreparedReply,
  prepareMessages,
} from './transcript.ts';
import { proxiedFetch } from '../../util/proxy.ts';

type Counts = Partial<Anthropic.MessageDeltaUsage> & { iterations?: (Counts & { type: string })[] };

/** The API requires a limit, and every current model allows this one. */
const MAX_TOKENS = 32_000;
const STOPS: Record<string, ModelReply['stop']> = { max_tokens: 'length', refusal: 'refusal', pause_turn: 'pause' };
const NO_SAMPLING = 'temperature and topP were left out, since the Messages API no longer takes them';

const isCall = (block: Block) => block.type === 'tool_use';
const DIALECT: Dialect<Block[]> = {
  legalId: /^[\w-]+$/,
  callIds: (blocks) => blocks.filter(isCall).map((call) => call.id),
};

const anthropicClient = clientCache(
  ({ baseURL, apiKey, headers }) =>
    new Anthropic({
      baseURL,
      // Without a key the SDK would look for a profile on disk.
      apiKey: apiKey ?? 'unused',
      authToken: null,
      defaultHeaders: { ...(!apiKey && { authorization: null }), ...headers },
      fetch: proxiedFetch,
      maxRetries: 0,
      streamIdleTimeout: null,
      openTelemetry: false,
      logLevel: 'off',
    }),
);

const formatOf = memoised((output: JsonObject): Anthropic.JSONOutputFormat | undefined =>
  fitsAnthropic(output) && output.type === 'object' && output.properties
    ? { type: 'json_schema', schema: transformJSONSchema(portableSchema(output)) }
    : undefined,
);

export const callMessages: ProviderAdapter = async (model, request, stream) => {
  const client = anthropicClient(model);
  const response = await client.messages
    .create(withOptions(model, bodyOf(model, request)), { signal: stream.signal })
    .asResponse();
  const events = Stream.fromSSEResponse<Anthropic.RawMessageStreamEvent>(
    reportActivity(response, stream),
    new AbortController(),
    client,
  );
  const reply = await read(events, new ReplyText(stream), earlierParts(model, request));
  return (model.temperature ?? model.topP) === undefined ? reply : { ...reply, warnings: [NO_SAMPLING] };
};

function bodyOf(model: Model, request: ModelRequest): Anthropic.MessageCreateParamsStreaming {
  const format = request.output && formatOf(request.output);
  const system = systemText(request.system, format ? undefined : request.output);
  const effort = model.effort === 'none' || model.effort === 'minimal' ? 'low' : model.effort;
  const own = request.tools.map(toolOf).map(({ name, description, schema }) => ({
    name,
    description,
    input_schema: schema as Anthropic.Tool.InputSchema,
  }));
  const hosted = namedTools(model, request) as unknown as Anthropic.ToolUnion[];
  const tools = [...hosted, ...own];
  const messages = withPairedCalls(prepareMessages(model, request, DIALECT));
  return {
    model: model.id,
    stream: true,
    max_tokens: model.maxTokens ?? MAX_TOKENS,
    // Two cache breakpoints: this one caches the conversation so far, and the one on `system` lets all conversations
    // share the cached tools and instructions.
    cache_control: { type: 'ephemeral' },
    system: system ? [{ type: 'text', text: system, cache_control: { type: 'ephemeral' } }] : undefined,
    messages: messages.flatMap(messagesOf),
    ...(hosted.length > 0 && { container: containerOf(messages) }),
    ...(tools.length > 0 && { tools, tool_choice: toolChoiceOf(model) }),
    ...((effort ?? format) && { output_config: { effort, format } }),
    ...(effort && model.effort !== 'none' && { thinking: { type: 'adaptive', display: 'summarized' } }),
  };
}

function toolChoiceOf({ toolChoice }: Model): Anthropic.ToolChoice | undefined {
  if (typeof toolChoice === 'object') return { type: 'tool', name: toolChoice.tool };
  return toolChoice && { type: toolChoice === 'required' ? 'any' : toolChoice };
}

function messagesOf(
  message: PreparedMessage<Block[]>,
  index: number,
  all: PreparedMessage<Block[]>[],
): Anthropic.MessageParam[] {
  if (message.role === 'user') return [{ role: 'user', content: contentOf(message.text, message.files) }];
  if (message.role === 'tool') {
    const content = message.results.map(({ id, text, files, isError }) => ({
      type: 'tool_result' as const,
      tool_use_id: id,
      content: contentOf(text, files),
      is_error: isError || undefined,
    }));
    return [{ role: 'user', content }];
  }
  const replayed = replay(message);
  if (replayed.length > 0) return [{ role: 'assistant', content: replayed }];

  const calls = message.calls.map((call) => ({ type: 'tool_use' as const, ...call }));
  const text = message.text || (calls.length > 0 ? '' : NO_REPLY);
  const reply: Anthropic.MessageParam = { role: 'assistant', content: [...contentOf(text), ...calls] };
  // The API rejects a request that ends with an assistant message, unless that is the model's own paused reply.
  const answered = (all[index + 1]?.role ?? 'assistant') !== 'assistant';
  return answered ? [reply] : [reply, { role: 'user', content: contentOf('Continue.') }];
}

/** The reply's original blocks, without those that the API would reject. Empty if the original was not kept. */
function replay({ native = [], calls }: PreparedReply<Block[]>): Anthropic.ContentBlockParam[] {
  const unmatched = [...calls];
  const blocks = native.flatMap((block): Block[] => {
    if (block.type === 'container') return [];
    if (block.type === 'text') return isBlank(block.text) ? [] : [block];
    if (block.type === 'thinking') return block.signature ? [block] : [];
    const call = isCall(block) && unmatched.shift();
    return call ? [{ ...block, ...call, input: isObject(block.input) ? block.input : call.input }] : [block];
  });
  while (blocks.at(-1)?.type.endsWith('thinking')) blocks.pop();
  return blocks as Anthropic.ContentBlockParam[];
}

function contentOf(text: string, files: FileData[] = []) {
  const blocks = files.map((file): Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam => {
    const source = { type: 'base64', media_type: file.mediaType, data: file.data };
    return isImage(file)
      ? { type: 'image', source: source as Anthropic.Base64ImageSource }
      : { type: 'document', source: source as Anthropic.Base64PDFSource, title: file.name };
  });
  return isBlank(text) ? blocks : [...blocks, { type: 'text', text } as const];
}

async function read(
  events: AsyncIterable<Anthropic.RawMessageStreamEvent>,
  replyText: ReplyText,
  earlier: Block[],
): Promise<ModelReply> {
  const blocks = new Map<number, Block>();
  const inputs = new Map<Block, string>();
  const usage: Counts = {};
  let ending: Anthropic.RawMessageDeltaEvent.Delta | undefined;
  let container: Anthropic.Container | null | undefined;
  let paragraph = '';
  let finished = false;
  const restarts = new RestartDetector();
  const written = (call: Anthropic.ToolUseBlock) => ({
    name: call.name,
    arguments: inputs.get(call) || JSON.stringify(call.input ?? {}),
  });

  for await (const event of events) {
    if (event.type === 'message_start') {
      restarts.reply(event.message.id);
      Object.assign(usage, event.message.usage);
      container = event.message.container;
    } else if (event.type === 'message_stop') finished = true;
    else if (event.type === 'message_delta') {
      ending = event.delta;
      container = ending.container ?? container;
      // The counts are cumulative, and null where they have not changed.
      Object.assign(usage, Object.fromEntries(Object.entries(event.usage ?? {}).filter(([, count]) => count !== null)));
    } else if (event.type === 'content_block_start') {
      const block = event.content_block;
      restarts.part(event.index);
      blocks.set(event.index, block);
      // Citations split a sentence into several text blocks, so only another kind of block ends a paragraph.
      if (block.type === 'text') replyText.add('text', block.text, paragraph);
      else paragraph = `${event.index}`;
    } else if (event.type === 'content_block_delta') {
      const { delta, index } = event;
      const block = blocks.get(index);
      if (!block) throw unfinished();
      if (delta.type === 'input_json_delta') inputs.set(block, (inputs.get(block) ?? '') + delta.partial_json);
      else extend(block, delta);
      if (delta.type === 'text_delta') replyText.add('text', delta.text, paragraph);
      if (delta.type === 'thinking_delta') replyText.add('reasoning', delta.thinking, `${index}`);
    } else if (event.type === 'content_block_stop') {
      const block = blocks.get(event.index);
      if (block && isCall(block)) replyText.addCall(written(block));
    }
  }

  const reason = ending?.stop_reason;
  if (!finished || !reason) throw unfinished();
  if (reason === 'schema_enforcement_failed') throw new ModelError('retry', `the reply broke its schema (${reason})`);
  if (reason === 'model_context_window_exceeded') throw new ModelError('overflow', `the reply did not fit (${reason})`);
  const stop = STOPS[reason] ?? 'end';
  const tokens = tokensOf(usage);
  const content = [...blocks.values()];
  for (const [block, json] of inputs) if (json) Object.assign(block, { input: parseJson(json) ?? null });
  const hosted = hostedUseOf(content, earlier, usage.server_tool_use?.web_search_requests);
  if (stop === 'refusal') {
    replyText.add('text', ending?.stop_details?.explanation, 'refusal');
    return { ...replyText.written, ...hosted, calls: [], stop, tokens };
  }

  const calls = content.filter(isCall).map(written);
  if (container) content.push({ type: 'container', id: container.id, expires_at: container.expires_at });
  return { ...replyText.written, ...hosted, calls, stop, tokens, native: content as unknown as Json };
}

/** Appends each field of a delta to the block's field of the same name. This also works for unknown block types. */
function extend(block: Block, { type: _, ...fields }: Anthropic.RawContentBlockDelta): void {
  const target = block as unknown as Record<string, unknown>;
  for (const [key, value] of Object.entries(fields)) {
    const before = target[key];
    if (key === 'citation') target.citations = [target.citations ?? [], value].flat();
    else target[key] = typeof before === 'string' && typeof value === 'string' ? before + value : value;
  }
}

function tokensOf(usage: Counts): ModelReply['tokens'] {
  if (typeof usage.input_tokens !== 'number') return undefined;
  // Tokens used by Anthropic's server-side compaction are billed, but are missing from the top-level counts.
  const parts = [usage, ...(usage.iterations ?? []).filter(({ type }) => type === 'compaction')];
  const sum = (key: keyof Counts & `${string}_tokens`) => parts.reduce((total, part) => total + (part[key] ?? 0), 0);
  const cachedTokens = sum('cache_read_input_tokens');
  const cacheWriteTokens = sum('cache_creation_input_tokens');
  const inputTokens = sum('input_tokens') + cachedTokens + cacheWriteTokens;
  return { inputTokens, outputTokens: sum('output_tokens'), cachedTokens, cacheWriteTokens };
}
