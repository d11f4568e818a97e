// The hosted tools of an AI SDK model: how they are offered, and what a reply says that they did.
import type * as SDK from '@ai-sdk/provider';
import type { ModelRequest } from '../../../agents/adapter.ts';
import type { Model } from '../../../agents/model.ts';
import type { HostedCall, Source } from '../../../core/content.ts';
import { isObject } from '../../../util/json.ts';
import type { Part } from '../ai-sdk/prompt.ts';
import { isFromOpenaiPackage } from '../ai-sdk/vendor.ts';
import { earlierParts, type HostedUse, namedTools, openaiFees, readable, sourcesOf } from './use.ts';

export function offerOf(model: Model, request: ModelRequest): SDK.LanguageModelV4ProviderTool[] {
  // The type is the tool's own, since AI SDK 5 calls it `provider-defined`.
  return namedTools(model, request).map(
    ({ type, id, name, args = {} }) => ({ type, id, name, args }) as SDK.LanguageModelV4ProviderTool,
  );
}

export function sourceOf(part: SDK.LanguageModelV4Source): Source {
  return { source: part.sourceType === 'url' ? part.url : (part.filename ?? part.title), title: part.title };
}

/** Each call is reported with the reply that has its result. `metadata` is from the stream's last part. */
export function hostedUseOf(
  model: Model,
  request: ModelRequest,
  { parts, sources }: { parts: Part[]; sources: Source[] },
  metadata: SDK.SharedV4ProviderMetadata = {},
): HostedUse {
  const earlier = earlierParts<Part>(model, request);
  const asked = [...earlier, ...parts].filter((part) => part.type === 'tool-call');
  const inputs = new Map(asked.map(({ toolCallId, input }) => [toolCallId, input]));
  const hostedCalls = parts.flatMap((part): HostedCall[] => {
    if (part.type !== 'tool-result') return [];
    const output = readable('value' in part.output ? part.output.value : null);
    const isError = part.output.type.startsWith('error');
    return [{ name: part.toolName, input: readable(inputs.get(part.toolCallId)), output, ...(isError && { isError }) }];
  });
  // Gemini reports its searches only as metadata.
  const queries = [...new Set(Object.values(metadata).flatMap(queriesIn))];
  if (queries.length > 0) hostedCalls.unshift({ name: 'google_search', input: { queries }, output: readable(sources) });
  if (hostedCalls.length === 0) return sourcesOf(sources, []);

  const searches = queries.length + hostedCalls.filter(({ name, isError }) => name === 'web_search' && !isError).length;
  const containers = containersOf(parts).size;
  const hostedCost = isFromOpenaiPackage(model) ? openaiFees(model, hostedCalls, containers) : 0;
  return { ...sourcesOf(sources, []), hostedCalls, searches, hostedCost };
}

function queriesIn({ groundingMetadata: grounding }: SDK.JSONObject): string[] {
  const queries = isObject(grounding) ? grounding.webSearchQueries : undefined;
  return Array.isArray(queries) ? queries.filter((query) => typeof query === 'string').filter(Boolean) : [];
}

function containersOf(parts: Part[]): Set<unknown> {
  const calls = parts.filter((part) => part.type === 'tool-call').filter(({ providerExecuted }) => providerExecuted);
  return new Set(calls.flatMap(({ input }) => (isObject(input) && input.containerId) || []));
}
