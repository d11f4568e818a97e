import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelReply, ModelRequest } from '../../agents/adapter.ts';
import { type AgentDefinition, everyModelOf, modelsOf } from '../../agents/agent.ts';
import { type Model, modelName, toModel } from '../../agents/model.ts';
import type { Definition } from '../../workflows/events.ts';
import type { Usage } from '../../workflows/usage.ts';
import { CHARACTERS_PER_TOKEN, tokensOf } from '../conversation/size.ts';
import type { Environment } from '../environment.ts';
import { ModelError, usageOf } from '../models/index.ts';

const DEFAULT_ATTEMPTS = 5;

export type Answered = { model: Model; reply: ModelReply; usage: Usage };

export interface Asking {
  signal: AbortSignal;
  /** Called before each model of the list is asked. */
  onTry?(model: Model, index: number): void;
  onDelta?(kind: 'text' | 'reasoning', text: string): void;
}

/** The models for a step. The log names a model at most; its key and address come from the agent's code. */
export function modelsFor(agent: AgentDefinition, { model: name, settings }: Definition): Model[] {
  const chosen = name
    ? [everyModelOf(agent).find((model) => modelName(model) === name) ?? toModel(name)]
    : modelsOf(agent);
  return settings ? chosen.map((model) => ({ ...model, ...settings })) : chosen;
}

/** Asks each model in turn, once. If none answers, the error says whether another round could help. */
export async function ask(env: Environment, models: Model[], request: ModelRequest, asking: Asking): Promise<Answered> {
  const errors: ModelError[] = [];
  for (const [index, model] of models.entries()) {
    asking.onTry?.(model, index);
    try {
      const onDelta = (kind: 'text' | 'reasoning', text: string) => asking.onDelta?.(kind, text);
      const reply = await env.callModel(model, request, { signal: asking.signal, onDelta });
      const usage = reply.tokens ? usageOf(model, reply.tokens) : estimateUsage(model, request, JSON.stringify(reply));
      return { model, reply, usage: await usage };
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      errors.push(error);
    }
  }
  const ofKind = (kind: ModelError['kind']) => errors.find((error) => error.kind === kind);
  const chief = ofKind('overflow') ?? ofKind('retry') ?? errors[0]!;
  chief.message = errors.map(({ message }) => message).join('\n');
  throw chief;
}

/** How long to wait before another round, or undefined if there is to be none. */
export function retryDelay(error: ModelError, models: Model[], attempt: number): number | undefined {
  const attempts = Math.max(...models.map((model) => model.attempts ?? DEFAULT_ATTEMPTS));
  if (error.kind !== 'retry' || attempt >= attempts) return undefined;
  return Math.max(error.retryAfter ?? backoff(attempt), 1);
}

export function backoff(attempt: number): number {
  return Math.min(1000 * 2 ** (attempt - 1), 10_000);
}

/** For a call that Temporal cannot retry by itself, such as one inside a tool. */
export async function askPatiently(env: Environment, models: Model[], request: ModelRequest, signal: AbortSignal) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await ask(env, models, request, { signal });
    } catch (error) {
      const delay = error instanceof ModelError ? retryDelay(error, models, attempt) : undefined;
      if (delay === undefined) throw error;
      await sleep(delay, undefined, { signal });
    }
  }
}

export function plainRequest(system: string, text: string): ModelRequest {
  return { system, messages: [{ role: 'user', text }], tools: [], cacheKey: 'plain' };
}

/** Limits have to hold where a server reports no usage, or was cut off before it could. */
export function estimateUsage(model: Model, { system, tools, messages }: ModelRequest, output: string): Promise<Usage> {
  const fixed = JSON.stringify([system, tools]).length / CHARACTERS_PER_TOKEN;
  const inputTokens = Math.ceil(messages.reduce((total, message) => total + tokensOf(message), fixed));
  const outputTokens = Math.ceil(output.length / CHARACTERS_PER_TOKEN);
  return usageOf(model, { inputTokens, outputTokens, cachedTokens: 0, cacheWriteTokens: 0 });
}
