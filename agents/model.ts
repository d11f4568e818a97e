import type { Duration } from '../workflows/duration.ts';
import type { Definition } from '../workflows/events.ts';
import type { Adapter } from './adapter.ts';

export interface ModelSettings {
  temperature?: number;
  topP?: number;
  /** The most tokens that one reply may hold, reasoning included. */
  maxTokens?: number;
  /** Reasoning effort. Which values a model takes is up to its provider. */
  effort?: 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  apiKey?: string;
  baseURL?: string;
  headers?: Record<string, string>;
  /** Requests for one step before the run fails. Default 5. */
  attempts?: number;
  /** How long the server may stay silent before the attempt is given up. Default 5 minutes. */
  idleTimeout?: Duration;
  /** Tokens that the model can read, for a model that the bundled table lacks. */
  contextWindow?: number;
  /** US dollars per million tokens, for a model that the bundled table lacks. */
  price?: { input: number; output: number; cachedInput?: number; cacheWrite?: number };
}

export interface Model extends ModelSettings {
  provider: 'openai' | 'anthropic' | 'compatible' | 'custom';
  id: string;
  /** What answers for a `custom` model, such as a scripted one. */
  adapter?: Adapter;
}

/** `'openai/ID'`, `'anthropic/ID'`, or a model with settings. */
export type ModelChoice = string | Model;

export const DEFAULT_MODEL = 'openai/gpt-6-luna';

/** A model on OpenAI's Responses API. */
export function openai(id: string, settings: ModelSettings = {}): Model {
  return { ...settings, provider: 'openai', id };
}

/** A model on Anthropic's Messages API. */
export function anthropic(id: string, settings: ModelSettings = {}): Model {
  return { ...settings, provider: 'anthropic', id };
}

/** A model on any server that speaks Chat Completions, such as Ollama, vLLM or OpenRouter. */
export function compatible(id: string, settings: ModelSettings & { baseURL: string }): Model {
  if (!settings?.baseURL) throw new TypeError(`compatible('${id}') needs a baseURL, such as http://localhost:11434/v1`);
  return { ...settings, provider: 'compatible', id };
}

export function toModel(choice: ModelChoice): Model {
  if (typeof choice !== 'string') return choice;
  const [, provider, id] = /^(openai|anthropic)\/(.+)$/i.exec(choice) ?? [];
  if (provider && id) return provider.toLowerCase() === 'openai' ? openai(id) : anthropic(id);
  throw new TypeError(`"${choice}" is not a model. Write 'openai/ID', 'anthropic/ID' or compatible(ID, { baseURL }).`);
}

export function modelName(model: Model): string {
  return `${model.provider}/${model.id}`;
}

/** The settings that a turn may change without naming another model. */
export const SAMPLING = ['temperature', 'topP', 'maxTokens'];

export function samplingOf(settings: ModelSettings): Definition['settings'] {
  const given = Object.entries(settings).filter(([key, value]) => SAMPLING.includes(key) && value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}
