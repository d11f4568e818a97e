// Anthropic's hosted tools: what a reply says that they did, and which replies can be sent back. A call may be left
// open by a pause or by a call of the agent's own tools. Its result then comes in the next reply.
import type Anthropic from '@anthropic-ai/sdk';
import type { HostedCall, Source } from '../../../core/content.ts';
import { isObject } from '../../../util/json.ts';
import type { PreparedMessage } from '../transcript.ts';
import { type HostedUse, readable, sourcesOf } from './use.ts';

/** A part of a reply's native form. Perdure adds the `container` block, which is never sent as content. */
export type Block = Anthropic.ContentBlock | { type: 'container'; id: string; expires_at: string };
type Message = PreparedMessage<Block[]>;
type Result = Extract<Block, { tool_use_id: string }>;

const isUse = (block: Block) => block.type === 'server_tool_use';
const isResult = (block: Block): block is Result => 'tool_use_id' in block;
const isContainer = (block: Block) => block.type === 'container';
const blocksOf = (message?: Message) => (message?.role === 'assistant' && message.native) || [];
const isExpired = ({ expires_at }: { expires_at: string }) => Date.parse(expires_at) <= Date.now();

/** The container that the conversation last used, unless it has expired. An open call can go on only there. */
export function containerOf(messages: Message[]): string | undefined {
  const container = messages.flatMap(blocksOf).findLast(isContainer);
  return container && !isExpired(container) ? container.id : undefined;
}

/**
 * Drops the native form of each reply that has a call without its result, or a result without its call, since the API
 * refuses both. The last reply may have an open call, if its container is alive and the user has not spoken since.
 */
export function withPairedCalls(messages: Message[]): Message[] {
  const blocks = messages.flatMap(blocksOf);
  const asked = new Set(blocks.filter(isUse).map(({ id }) => id));
  const answered = new Set(blocks.filter(isResult).map((result) => result.tool_use_id));
  const sinceUser = messages.slice(messages.findLastIndex(({ role }) => role === 'user') + 1);
  const last = blocksOf(sinceUser.findLast(({ role }) => role === 'assistant'));
  const canGoOn = last.length > 0 && !last.filter(isContainer).some(isExpired);
  const open = new Set(canGoOn ? sinceUser.flatMap(blocksOf) : []);

  const isUnpaired = (block: Block) =>
    isUse(block) ? !answered.has(block.id) && !open.has(block) : isResult(block) && !asked.has(block.tool_use_id);
  const kept = messages.map((message) =>
    blocksOf(message).some(isUnpaired) ? { ...message, native: undefined } : message,
  );
  // A dropped reply may have held the result of an earlier reply's call.
  return kept.every((message, index) => message === messages[index]) ? messages : withPairedCalls(kept);
}

/** Each call is reported with the reply that has its result. `earlier` has the calls of the replies before. */
export function hostedUseOf(content: Block[], earlier: Block[], searches?: number): HostedUse {
  const citations = content
    .flatMap((block) => (block.type === 'text' ? (block.citations ?? []) : []))
    .filter((citation) => citation.type === 'web_search_result_location');
  const results = content.filter(isResult);
  const uses = new Map([...earlier, ...content].filter(isUse).map((use) => [use.id, use]));
  const quotes = Map.groupBy(citations, ({ url }) => url);

  const hostedCalls = results.map(({ type, tool_use_id: id, content: result }): HostedCall => {
    const { name = type.replace('_tool_result', ''), input = {} } = uses.get(id) ?? {};
    // A page's text is encrypted, so the passages that the reply quotes are all that another model can be shown.
    const output = Array.isArray(result)
      ? result.map(({ url, title }) => ({ url, title, quotes: quotes.get(url)?.map((quote) => quote.cited_text) }))
      : result;
    const isError = isObject(result) && 'error_code' in result;
    return { name, input: readable(input), output: readable(output), ...(isError && { isError }) };
  });
  return {
    ...sourcesOf([...citations.map(sourceOf), ...results.flatMap(fetchedIn)], results.flatMap(foundIn)),
    ...(hostedCalls.length > 0 && { hostedCalls }),
    ...(searches && { searches }),
  };
}

const sourceOf = ({ url, title }: { url: string; title: string | null }): Source => ({
  source: url,
  title: title ?? undefined,
});
const foundIn = ({ content }: Result) => (Array.isArray(content) ? content.map(sourceOf) : []);

function fetchedIn({ content }: Result): Source[] {
  if (Array.isArray(content) || content.type !== 'web_fetch_result') return [];
  return [sourceOf({ url: content.url, title: content.content.title })];
}
