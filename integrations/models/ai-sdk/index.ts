// The adapter for AI SDK language models. It calls the provider interface directly, and imports only its types.
import type { LanguageModelV4, LanguageModelV4CallOptions, SharedV4ProviderOptions } from '@ai-sdk/provider';
import type { ModelRequest } from '../../../agents/adapter.ts';
import { type ResolvedModel, vendorOf } from '../../../agents/model.ts';
import { offerOf } from '../hosted/ai-sdk.ts';
import { type ProviderAdapter, ReplyText } from '../reply.ts';
import { openaiFormat, systemText, toolOf } from '../schemas.ts';
import { failureOf, redacted } from './errors.ts';
import { promptOf, withToolsAsText } from './prompt.ts';
import { readStream } from './reply.ts';
import { watchingCredentials } from './sent.ts';
import { isFromOpenaiPackage } from './vendor.ts';

const NO_EFFORT = 'effort was left out, since it needs a provider package for AI SDK 7. Use providerOptions';
/** Google's package warns of each call without a signature, which is normal after a compaction, a fork or a fallback. */
const UNSIGNED_CALL = /skip_thought_signature_validator/;

export const callAiSdk: ProviderAdapter = async (model, given, stream) => {
  const languageModel = model.languageModel as LanguageModelV4;
  const request = model.toolChoice === 'none' || given.tools.length === 0 ? withToolsAsText(given) : given;
  const sent: string[] = [];
  try {
    const reply = await watchingCredentials(languageModel, sent, async () => {
      const result = await languageModel.doStream({ ...optionsOf(model, request), abortSignal: stream.signal });
      return readStream(model, given, result.stream, new ReplyText(stream), () => stream.onActivity());
    });
    const lacksEffort = model.effort && model.languageModel?.specificationVersion !== 'v4';
    const warnings = [...(reply.warnings ?? []), ...(lacksEffort ? [NO_EFFORT] : [])];
    // OpenAI's package does not send hosted results back, so later requests need the reply as text, which has them.
    const losesResults = reply.hostedCalls && isFromOpenaiPackage(model);
    return {
      ...reply,
      // Providers bind reasoning to the request, and later requests will have the tools again.
      native: request === given && !losesResults ? reply.native : undefined,
      warnings: warnings.filter((warning) => !UNSIGNED_CALL.test(warning)).map((warning) => redacted(warning, sent)),
    };
  } catch (error) {
    throw failureOf(error, sent);
  }
};

function optionsOf(model: ResolvedModel, request: ModelRequest): LanguageModelV4CallOptions {
  const { toolChoice } = model;
  const system = systemText(request.system, request.output);
  const own = request.tools
    .map(toolOf)
    .map(({ name, description, schema }) => ({ type: 'function' as const, name, description, inputSchema: schema }));
  const tools = toolChoice === 'none' ? own : [...offerOf(model, request), ...own];
  // Many models cannot call a tool when a response format is set.
  const format = request.output && tools.length === 0 ? openaiFormat(request.output) : undefined;
  return {
    prompt: [...(system ? [{ role: 'system' as const, content: system }] : []), ...promptOf(model, request)],
    ...(tools.length > 0 && {
      tools,
      toolChoice:
        typeof toolChoice === 'object' ? { type: 'tool', toolName: toolChoice.tool } : { type: toolChoice ?? 'auto' },
    }),
    responseFormat: format && { type: 'json', name: format.name, schema: format.schema },
    maxOutputTokens: model.maxTokens,
    temperature: model.temperature,
    topP: model.topP,
    reasoning: model.effort,
    headers: model.headers,
    providerOptions: providerOptionsOf(model, request, format?.strict),
    // Raw chunks reset the idle timeout while the provider sends nothing that the package passes on.
    includeRawChunks: true,
  };
}

/** The model's own options, over the defaults that the packages for OpenAI's APIs need. */
function providerOptionsOf(model: ResolvedModel, { cacheKey }: ModelRequest, isStrict?: boolean) {
  const own = (model.providerOptions ?? {}) as SharedV4ProviderOptions;
  if (!isFromOpenaiPackage(model)) return own;
  const vendor = vendorOf(model);
  const options = {
    // By default the packages ask for strict mode, which refuses a schema with an optional property.
    strictJsonSchema: isStrict,
    // By default they refer to replies that the provider has stored, which expire and which Perdure cannot erase.
    ...(model.provider.endsWith('.responses') && { store: false, promptCacheKey: cacheKey.slice(-64) }),
    ...own.openai,
    ...own[vendor],
  };
  return { ...own, openai: options, [vendor]: options };
}
