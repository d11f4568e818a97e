import { z } from 'zod';
import type { Definition } from '../core/definition.ts';
import { type Duration, milliseconds } from '../util/duration.ts';
import { isObject, type JsonObject } from '../util/json.ts';
import type { ModelReply, ModelRequest, ModelStream } from './adapter.ts';
import { checkHostedTools, type HostedTool } from './hosted-tools.ts';
import { optionsSchema, text, validate } from './validate.ts';

/**
 * Gives a model's key or headers. It is called before each request, so cache what is slow to get. `refresh` is true when
 * the provider has just refused the last value with status 401. If it throws, the request is retried like an outage.
 */
export type Credential<Value> = (request: { refresh: boolean; signal: AbortSignal }) => Value | PromiseLike<Value>;

/** Whether the model may call a tool (`auto`), may not (`none`), must call one (`required`) or must call this one. */
export type ToolChoice = 'auto' | 'none' | 'required' | { tool: string };

/** How to reach a model, and how it should answer. */
export interface ModelSettings {
  /** How random the reply is. Default: the provider's. It is not sent to Anthropic, whose API no longer takes it. */
  temperature?: number;
  /** Nucleus sampling. Default: the provider's. It is not sent to Anthropic, whose API no longer takes it. */
  topP?: number;
  /** The most tokens in one reply, reasoning included. Default: no limit, or 32,000 on Anthropic. */
  maxTokens?: number;
  /** How much the model reasons. The provider decides which values a model takes. Default: the model's own. */
  effort?: 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /** Default `auto`. A forced call applies only to the first step of each turn, so that the model can then answer. */
  toolChoice?: ToolChoice;
  /** Tools that the provider runs while it writes a reply, such as `'web_search'`. They need no approval. */
  hostedTools?: HostedTool[];
  /**
   * Options that only this provider has. An AI SDK model takes them under the provider's name, as in the AI SDK. Other
   * models merge them into the body of each request, where `null` removes a field.
   */
  providerOptions?: JsonObject;
  /**
   * The provider's key, or a function that gives it. Default: `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`, and none for a
   * compatible model.
   */
  apiKey?: string | Credential<string>;
  /** The API's address. Default: from the provider's environment variable, or else its public API. */
  baseURL?: string;
  /**
   * More headers for each request, or a function that gives them. An `Authorization`, `api-key` or `x-api-key` header can
   * replace the key.
   */
  headers?: Record<string, string> | Credential<Record<string, string>>;
  /** How many times a model call is tried. Default: a temporary failure is retried until the run's time is up. */
  attempts?: number;
  /** How long the server may stay silent before the attempt is given up. Default 5 minutes. */
  idleTimeout?: Duration;
  /** How many tokens the model can read. Default: from the bundled table of models. */
  contextWindow?: number;
  /** US dollars per million tokens, and for `search` per thousand web searches. Default: from the bundled table of models. */
  price?: { input: number; output: number; cachedInput?: number; cacheWrite?: number; search?: number };
}

/** A model with its settings, as `openai()`, `anthropic()`, `compatible()` and `aiSdk()` return it. */
export interface Model extends ModelSettings {
  /**
   * Which API is called. A `custom` model is called through its `adapter`. An AI SDK model has its package's name for the
   * API, such as `google.generative-ai`.
   */
  provider: 'openai' | 'anthropic' | 'compatible' | 'custom' | (string & {});
  /** The provider's name for the model. */
  id: string;
  /** The function that makes each request of a `custom` model. */
  adapter?: Adapter;
  /** The AI SDK model that makes each request. `aiSdk()` sets it. */
  languageModel?: AiSdkModel;
}

/** A model as an adapter gets it: its credential functions have been called, and `toolChoice` is for this request. */
export interface ResolvedModel extends Model {
  /** The key for this request. */
  apiKey?: string;
  /** The headers for this request. */
  headers?: Record<string, string>;
}

/** A language model from an AI SDK provider package, such as `google('gemini-3.8-flash')`. */
export interface AiSdkModel {
  /** The version of the AI SDK's provider interface. AI SDK 5, 6 and 7 use `v2`, `v3` and `v4`. */
  readonly specificationVersion: 'v2' | 'v3' | 'v4';
  /** The package's name for the API. */
  readonly provider: string;
  /** The provider's name for the model. */
  readonly modelId: string;
  /** Makes one streamed request. */
  doStream(options: never): PromiseLike<unknown>;
}

/**
 * Makes one request to a model. It returns only a reply that the provider finished, and throws otherwise. A
 * `TemporaryError` is retried, an error with an HTTP `status` is treated as that status, and any other fails the call.
 */
export type Adapter = (model: ResolvedModel, request: ModelRequest, stream: ModelStream) => Promise<ModelReply>;

/** `'openai/ID'`, `'anthropic/ID'`, a model with settings, or an AI SDK model. */
export type ModelChoice = string | Model | AiSdkModel;

export const DEFAULT_MODEL = 'openai/gpt-6-luna';

/** A model on OpenAI's Responses API. */
export function openai(id: string, settings: ModelSettings = {}): Model {
  return modelOf('openai', id, settings);
}

/** A model on Anthropic's Messages API. */
export function anthropic(id: string, settings: ModelSettings = {}): Model {
  return modelOf('anthropic', id, settings);
}

/** A model on any server that speaks Chat Completions, such as Ollama, vLLM or OpenRouter. */
export function compatible(id: string, settings: ModelSettings & { baseURL: string }): Model {
  const model = modelOf('compatible', id, settings ?? {});
  if (model.baseURL) return model;
  throw new TypeError(`compatible('${id}') needs a baseURL, such as http://localhost:11434/v1`);
}

/** An AI SDK model with settings. Its key and address belong to its provider, as in `createGoogle({ apiKey })`. */
export function aiSdk(model: AiSdkModel, settings: Omit<ModelSettings, 'apiKey' | 'baseURL'> = {}): Model {
  if (!isAiSdkModel(model)) throw new TypeError("aiSdk() takes an AI SDK language model, such as google('ID').");
  if (!isObject(settings)) throw new TypeError('The settings of aiSdk() must be an object, such as { maxTokens }.');
  return checkModel({ ...settings, ...toModel(model) });
}

function modelOf(provider: Model['provider'], id: string, settings: ModelSettings): Model {
  if (!isObject(settings)) throw new TypeError(`The settings of ${provider}() must be an object, such as { apiKey }.`);
  return checkModel({ ...settings, provider, id });
}

export const PROVIDERS = ['openai', 'anthropic', 'compatible', 'custom'];
const HOW_TO_NAME = "Write 'openai/ID', 'anthropic/ID' or compatible(ID, { baseURL }), or give an AI SDK model.";
/** Perdure reads the reply and keeps the conversation valid on the basis of these fields of a request. */
const OWN_FIELDS = ['model', 'stream', 'messages', 'input', 'tools', 'tool_choice'];

const number = z.number('must be a number');
// Not `z.number()`, which refuses Infinity.
const count = z.custom((value) => typeof value === 'number' && value >= 1, 'must be a number from 1');
const header = z.custom((value) => Object(value) !== value, 'must be text');
export const HEADERS = z.record(text, header, 'must be a plain object of texts');
const toolChoice = z.union(
  [z.enum(['auto', 'none', 'required']), z.strictObject({ tool: text })],
  "must be 'auto', 'none', 'required' or { tool: NAME }",
);

/** The settings that a turn may change without naming another model. */
export const SAMPLING = { temperature: number, topP: number, maxTokens: count };

const SETTINGS = {
  ...SAMPLING,
  effort: text,
  toolChoice,
  hostedTools: z.array(z.union([text, z.looseObject({})], 'must be a name or an object'), 'must be a list'),
  providerOptions: z.record(text, z.unknown(), 'must be a plain object'),
  apiKey: z.union([text, z.function()], 'must be text, or a function that gives it'),
  baseURL: text,
  headers: z.preprocess((given) => (typeof given === 'function' ? {} : given), HEADERS),
  attempts: count,
  idleTimeout: z.union([text, number], 'must be a duration'),
  contextWindow: count,
  price: optionsSchema({ search: number }, 'input output cachedInput cacheWrite').and(
    z.object({ input: number, output: number }),
  ),
  dimensions: count,
};
const SETTINGS_SCHEMA = optionsSchema(SETTINGS);

/** A misspelt `baseURL` would send requests past a proxy. No error quotes text that may be a key. */
export function checkSettings(what: string, settings: ModelSettings): void {
  validate(what, settings, SETTINGS_SCHEMA);
  if (settings.idleTimeout != null) milliseconds(settings.idleTimeout, `${what}: idleTimeout`);
}

/** Checks a model that may come from code with no type check. */
export function checkModel(choice: ModelChoice): Model {
  const model = toModel(choice);
  const { provider, id, adapter, languageModel, ...rest } = Object(model) as Model;
  if (!languageModel && !PROVIDERS.includes(provider)) {
    const type = model instanceof Promise ? 'promise' : typeof model;
    throw new TypeError(`A value of type ${type} is not a model. ${HOW_TO_NAME}`);
  }
  if (typeof id !== 'string' || !id) throw new TypeError(`A model of the provider "${provider}" needs an id, as text.`);
  const what = `The model "${modelName(model)}"`;
  const isCustom = provider === 'custom';
  if (isCustom && typeof adapter !== 'function') throw new TypeError(`${what} has no adapter.`);
  // A custom model may have extra fields for its adapter, such as a scripted model's `requests`.
  checkSettings(what, Object.fromEntries(Object.entries(rest).filter(([name]) => !isCustom || name in SETTINGS)));
  if (languageModel) checkAiSdkSettings(what, model);
  else if (!isCustom) checkBodyFields(what, model);
  if (!isCustom) checkHostedTools(what, model);
  return model;
}

function checkAiSdkSettings(what: string, { apiKey, baseURL, providerOptions }: Model): void {
  if ((apiKey ?? baseURL) != null) {
    throw new TypeError(`${what} takes its apiKey and baseURL from its provider, as in createGoogle({ apiKey }).`);
  }
  if (!Object.values(providerOptions ?? {}).every(isObject)) {
    throw new TypeError(`${what}: providerOptions go under the provider's name, as in { google: { ... } }.`);
  }
}

function checkBodyFields(what: string, { provider, providerOptions }: Model): void {
  const fields = Object.keys(providerOptions ?? {});
  const own = fields.find((name) => OWN_FIELDS.includes(name));
  if (own) throw new TypeError(`${what}: providerOptions cannot set "${own}", which Perdure sets.`);
  if (fields.includes(provider)) {
    throw new TypeError(
      `${what}: providerOptions are fields of the request's body. Leave out the level "${provider}".`,
    );
  }
}

const isAiSdkModel = (choice: unknown): choice is AiSdkModel => isObject(choice) && 'specificationVersion' in choice;

function fromAiSdk(languageModel: AiSdkModel): Model {
  const { specificationVersion: version, provider, modelId: id } = languageModel;
  const what = `The AI SDK model "${provider}/${id}"`;
  if (typeof languageModel.doStream !== 'function') throw new TypeError(`${what} is not a language model.`);
  if (!['v2', 'v3', 'v4'].includes(version)) {
    throw new TypeError(`${what} has the specification ${version}. Use a provider package for AI SDK 5, 6 or 7.`);
  }
  // Stored reasoning goes back to the model of the same name, so the name must differ from a built-in adapter's.
  return { provider: PROVIDERS.includes(provider) ? `${provider}.ai-sdk` : provider, id, languageModel };
}

export function toModel(choice: ModelChoice): Model {
  if (isAiSdkModel(choice)) return fromAiSdk(choice);
  if (typeof choice !== 'string') return choice;
  const [, provider, id] = /^(openai|anthropic)\/(.+)$/i.exec(choice) ?? [];
  if (provider && id) return { provider: provider.toLowerCase(), id };
  throw new TypeError(`"${choice}" is not a model. ${HOW_TO_NAME}`);
}

export function modelName(model: Model): string {
  return `${model.provider}/${model.id}`;
}

/** The provider without the name of its API, such as `google` for `google.generative-ai`. */
export function vendorOf({ provider }: Model): string {
  return provider.split('.')[0]!;
}

export function samplingOf(settings: ModelSettings): Definition['settings'] {
  const given = Object.entries(settings).filter(([key, value]) => key in SAMPLING && value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}
