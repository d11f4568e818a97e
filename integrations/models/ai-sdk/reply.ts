// Reads an AI SDK model's stream into a reply. Versions 2, 3 and 4 of the interface differ only in the last part.
import type * as SDK from '@ai-sdk/provider';
import type { ModelReply, ModelRequest } from '../../../agents/adapter.ts';
import type { Model } from '../../../agents/model.ts';
import type { Source } from '../../../core/content.ts';
import { parseJson, toJson } from '../../../util/json.ts';
import { ModelError, unfinished } from '../errors.ts';
import { hostedUseOf, sourceOf } from '../hosted/ai-sdk.ts';
import type { DeltaKind, ReplyText } from '../reply.ts';
import type { Part } from './prompt.ts';

type StreamPart = SDK.LanguageModelV4StreamPart;
type Finish = Extract<StreamPart | SDK.LanguageModelV2StreamPart, { type: 'finish' }>;
type Written = SDK.LanguageModelV4TextPart | SDK.LanguageModelV4ReasoningPart;

const STOPS: Record<string, ModelReply['stop']> = { length: 'length', 'content-filter': 'refusal' };
/** Reasons for which the provider gave up on a reply, and which some packages report only as `other`. */
const UNUSABLE = /^(malformed_|schema_enforcement_failed|unexpected_tool_call)/i;

export async function readStream(
  model: Model,
  request: ModelRequest,
  stream: AsyncIterable<StreamPart>,
  replyText: ReplyText,
  onActivity: () => void,
): Promise<ModelReply> {
  const content = new Content(replyText, model.provider.includes('anthropic'));
  let finish: Finish | undefined;
  for await (const part of stream) {
    onActivity();
    if (part.type === 'error') throw part.error;
    if (part.type === 'finish') finish = part;
    else content.add(part);
  }
  if (!finish) throw unfinished();

  const stop = stopOf(finish);
  const hosted = hostedUseOf(model, request, content, finish.providerMetadata);
  const reply = { ...replyText.written, ...hosted, stop, tokens: tokensOf(finish), warnings: [...content.warnings] };
  if (stop === 'refusal') return { ...reply, calls: [] };
  const cut = [...content.unfinishedCalls.values()].map((call) => ({ ...call, cut: true }));
  return { ...reply, calls: [...content.calls, ...cut], native: toJson(content.parts) };
}

/** Collects the parts of a reply, in the form in which a later prompt takes them. */
class Content {
  readonly parts: Part[] = [];
  readonly calls: ModelReply['calls'] = [];
  /** The calls whose arguments have begun and not ended, by id. */
  readonly unfinishedCalls = new Map<string, ModelReply['calls'][number]>();
  readonly sources: Source[] = [];
  readonly warnings = new Set<string>();
  readonly #open = new Map<string, { written: Written; place: number }>();
  readonly #replyText: ReplyText;
  /** Anthropic's citations split a sentence into several text parts, which must not become paragraphs. */
  readonly #joinsText: boolean;

  constructor(replyText: ReplyText, joinsText: boolean) {
    this.#joinsText = joinsText;
    this.#replyText = replyText;
  }

  add(part: StreamPart): void {
    switch (part.type) {
      case 'stream-start':
        for (const warning of part.warnings ?? []) this.warnings.add(describe(warning));
        break;
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        this.#write('text', part);
        break;
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        this.#write('reasoning', part);
        break;
      case 'tool-input-start':
        if (!part.providerExecuted) this.unfinishedCalls.set(part.id, { name: part.toolName, arguments: '' });
        break;
      case 'tool-call': {
        const { type, toolCallId, toolName, input, providerExecuted, providerMetadata: providerOptions } = part;
        this.unfinishedCalls.delete(toolCallId);
        this.parts.push({ type, toolCallId, toolName, input: parseJson(input), providerExecuted, providerOptions });
        if (providerExecuted) break;
        this.calls.push({ name: toolName, arguments: input });
        this.#replyText.addCall({ name: toolName, arguments: input });
        break;
      }
      case 'tool-result': {
        const { type, toolCallId, toolName, result: value, isError, providerMetadata: providerOptions } = part;
        const output = { type: isError ? 'error-json' : 'json', value } as const;
        if (!part.preliminary) this.parts.push({ type, toolCallId, toolName, output, providerOptions });
        break;
      }
      case 'source':
        this.sources.push(sourceOf(part));
        break;
      case 'custom':
        this.parts.push({ type: 'custom', kind: part.kind, providerOptions: part.providerMetadata });
        break;
      case 'file':
        this.warnings.add('a file that the model made was left out, since a reply can hold only text and tool calls');
        break;
      default:
    }
  }

  #write(type: DeltaKind, part: Extract<StreamPart, { type: `${DeltaKind}-${'start' | 'delta' | 'end'}` }>): void {
    const key = `${type} ${part.id}`;
    // A package may use an id again for a later part.
    if (part.type.endsWith('-start') || !this.#open.has(key)) {
      const written = { type, text: '' };
      this.#open.set(key, { written, place: this.parts.push(written) });
    }
    const { written, place } = this.#open.get(key)!;
    written.providerOptions = part.providerMetadata ?? written.providerOptions;
    if (!('delta' in part)) return;
    written.text += part.delta;
    const paragraph =
      this.#joinsText && type === 'text' ? this.parts.findLastIndex((other) => other.type !== 'text') : place;
    this.#replyText.add(type, part.delta, `${paragraph}`);
  }
}

function stopOf({ finishReason }: Finish): ModelReply['stop'] {
  const { unified, raw } = typeof finishReason === 'string' ? { unified: finishReason, raw: undefined } : finishReason;
  // Each version has its own word for a stream that closed before the provider gave a reason.
  if (
    unified === 'interrupted' ||
    unified === 'unknown' ||
    (unified === 'other' && typeof finishReason === 'object' && !raw)
  )
    throw unfinished();
  if (raw === 'model_context_window_exceeded') throw new ModelError('overflow', `the reply did not fit (${raw})`);
  if (unified === 'error' || UNUSABLE.test(raw ?? '')) {
    throw new ModelError('retry', `the provider gave up on the reply (${raw ?? unified})`, { source: 'reply' });
  }
  return raw === 'pause_turn' ? 'pause' : (STOPS[unified] ?? 'end');
}

function tokensOf({ usage }: Finish): ModelReply['tokens'] {
  const { inputTokens, outputTokens } = usage;
  const cacheRead = 'cachedInputTokens' in usage ? usage.cachedInputTokens : undefined;
  const input = typeof inputTokens === 'object' ? inputTokens : { total: inputTokens, cacheRead, cacheWrite: 0 };
  const output = typeof outputTokens === 'object' ? outputTokens.total : outputTokens;
  if (!Number.isFinite(input?.total) || !Number.isFinite(output)) return undefined;
  return {
    inputTokens: input.total!,
    outputTokens: output!,
    cachedTokens: input.cacheRead ?? 0,
    cacheWriteTokens: input.cacheWrite ?? 0,
  };
}

function describe({ type, ...fields }: SDK.SharedV4Warning): string {
  const texts = Object.values(fields).filter((value) => typeof value === 'string');
  return (type === 'other' ? texts : [type, ...texts]).join(': ');
}
