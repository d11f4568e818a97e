// What the adapters share for reporting a reply's use of hosted tools.
import type { ModelReply, ModelRequest } from '../../../agents/adapter.ts';
import { hostedName, hostedToolsOf } from '../../../agents/hosted-tools.ts';
import { type Model, modelName } from '../../../agents/model.ts';
import type { HostedCall, Source } from '../../../core/content.ts';
import { isObject, type Json, type JsonObject } from '../../../util/json.ts';
import { ModelError } from '../errors.ts';

export type HostedUse = Pick<ModelReply, 'hostedCalls' | 'sources' | 'searches' | 'hostedCost'>;

/** OpenAI's list prices in US dollars: for a file search, and for 20 minutes of a container, by gigabyte of memory. */
const FEES = { fileSearch: 0.0025, containerGigabyte: 0.03 };

export function openaiFees(model: Model, calls: HostedCall[], newContainers: number): number {
  const { container } = hostedToolsOf(model).find(({ type }) => type === 'code_interpreter') ?? {};
  const memory = isObject(container) ? container.memory_limit : undefined;
  const gigabytes = typeof memory === 'string' ? Number.parseInt(memory) : 1;
  const fileSearches = calls.filter(({ name }) => name === 'file_search').length;
  return fileSearches * FEES.fileSearch + newContainers * gigabytes * FEES.containerGigabyte;
}

/** The sources that a reply cites. A typed answer cannot cite any, so without citations they are all that was found. */
export function sourcesOf(cited: Source[], found: Source[]): HostedUse {
  const sources = cited.length > 0 ? cited : found;
  return sources.length > 0 ? { sources } : {};
}

/** The native content of this model's earlier replies, as one list. */
export function earlierParts<Part>(model: Model, { messages }: ModelRequest): Part[] {
  const origin = modelName(model);
  return messages.flatMap((message) =>
    message.role === 'assistant' && message.native?.origin === origin ? (message.native.content as Part[]) : [],
  );
}

/** The model's hosted tools with their names, for an API in which they share a namespace with the agent's tools. */
export function namedTools(model: Model, request: ModelRequest): (JsonObject & { name: string })[] {
  return hostedToolsOf(model).map((tool) => {
    const name = hostedName(tool);
    if (!request.tools.some((own) => own.name === name)) return { ...tool, name };
    throw new ModelError('fail', `the agent has a tool named "${name}", and so has hostedTools. Leave one out.`);
  });
}

/** A result without the encrypted text and the PDF data that only its provider can read. */
export function readable(result: unknown): Json {
  const isOpaque = (key: string, value: Json) =>
    key.startsWith('encrypted') || (isObject(value) && value.type === 'base64');
  return JSON.parse(
    JSON.stringify(result ?? null, (key, value: Json) => (isOpaque(key, value) ? undefined : value)),
  ) as Json;
}
