// OpenAI's hosted tools: how they are offered, and what a reply says that they did.
import type * as API from 'openai/resources/responses/responses';
import type { ModelRequest } from '../../../agents/adapter.ts';
import { hostedName, hostedToolsOf } from '../../../agents/hosted-tools.ts';
import type { Model } from '../../../agents/model.ts';
import type { HostedCall, Source } from '../../../core/content.ts';
import { isObject, toJson } from '../../../util/json.ts';
import { earlierParts, type HostedUse, openaiFees, sourcesOf } from './use.ts';

type Item = API.ResponseOutputItem;

/** A reply has a tool's results only if the request asks for them. */
const RESULTS: Record<string, API.ResponseIncludable[]> = {
  web_search: ['web_search_call.action.sources', 'web_search_call.results'],
  file_search: ['file_search_call.results'],
  code_interpreter: ['code_interpreter_call.outputs'],
};

export function offerOf(model: Model): { tools: API.Tool[]; include?: API.ResponseIncludable[] } {
  const given = hostedToolsOf(model);
  const tools = given.map((tool) =>
    tool.type === 'code_interpreter'
      ? { ...tool, container: { type: 'auto', ...(isObject(tool.container) && tool.container) } }
      : tool,
  );
  const include = given.flatMap((tool) => RESULTS[hostedName(tool)] ?? []);
  return { tools: tools as unknown as API.Tool[], ...(include.length > 0 && { include }) };
}

export function hostedUseOf(model: Model, request: ModelRequest, response: API.Response, items: Item[]): HostedUse {
  const hostedCalls = items.flatMap(callOf);
  const sources = sourcesOf(items.flatMap(citedIn), items.flatMap(foundIn));
  if (hostedCalls.length === 0) return sources;

  const used = new Set(containersOf(earlierParts<Item>(model, request)));
  const containers = new Set(containersOf(items).filter((id) => !used.has(id))).size;
  const searches = items.filter((item) => item.type === 'web_search_call' && item.action?.type === 'search').length;
  return {
    ...sources,
    hostedCalls,
    searches: response.tool_usage?.web_search?.num_requests ?? searches,
    hostedCost: openaiFees(model, hostedCalls, containers),
  };
}

const containersOf = (items: Item[]) =>
  items.flatMap((item) => (item.type === 'code_interpreter_call' ? [item.container_id] : []));

function callOf(item: Item): HostedCall[] {
  const call = (name: string, input: unknown, output: unknown) => {
    const isError = 'status' in item && item.status !== 'completed';
    return [{ name, input: toJson(input), output: toJson(output ?? []), ...(isError && { isError }) }];
  };
  if (item.type === 'file_search_call') return call('file_search', { queries: item.queries }, item.results);
  if (item.type === 'code_interpreter_call') {
    // An image's URL may hold the whole image.
    const outputs = item.outputs?.map((output) => (output.type === 'logs' ? output.logs : '(an image)'));
    return call('code_interpreter', { code: item.code }, outputs?.join('\n') ?? '');
  }
  if (item.type !== 'web_search_call') return [];
  const { sources, ...action } = { sources: undefined, ...item.action };
  return call('web_search', action, item.results?.length ? item.results : sources);
}

function citedIn(item: Item): Source[] {
  if (item.type !== 'message') return [];
  const notes = item.content.flatMap((part) => (part.type === 'output_text' ? (part.annotations ?? []) : []));
  return notes.flatMap((note): Source[] => {
    if (note.type === 'url_citation') return [{ source: note.url, title: note.title }];
    return note.type === 'file_citation' ? [{ source: note.filename }] : [];
  });
}

function foundIn(item: Item): Source[] {
  if (item.type === 'file_search_call')
    return item.results?.flatMap(({ filename }) => (filename ? [{ source: filename }] : [])) ?? [];
  if (item.type !== 'web_search_call' || !item.action) return [];
  const pages = item.action.type === 'search' ? (item.action.sources ?? []) : [item.action];
  return pages.flatMap(({ url }) => (url ? [{ source: url }] : []));
}
