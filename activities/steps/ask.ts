import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelReply, ModelRequest } from '../../agents/adapter.ts';
import { type AgentDefinition, everyModelOf, modelsOf } from '../../agents/agent.ts';
import { type Model, modelName, toModel } from '../../agents/model.ts';
import { hasAnswered, noteAnswer } from '../../store/addresses.ts';
import type { Definition } from '../../workflows/events.ts';
import type { Usage } from '../../workflows/usage.ts';
import { CHARACTERS_PER_TOKEN, tokensOf } from '../conversation/size.ts';
import type { Environment } from '../environment.ts';
import { ModelError, usageOf } from '../models/index.ts';

/** For a failure that is not an outage, and that waiting will not cure. */
const FEW_ATTEMPTS = 5;
const LONGEST_BACKOFF_MS = 30_000;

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

/** No model of a list has answered. It is the error that says most about what to do next, with the text of all. */
export class RoundFailed extends ModelError {
  /** The most rounds that are worth trying. */
  readonly attempts: number;

  constructor(failures: { error: ModelError; attempts: number }[]) {
    const byUse = failures.toSorted(
      (a, b) => b.attempts - a.attempts || (a.error.retryAfter ?? 0) - (b.error.retryAfter ?? 0),
    );
    const { error, attempts } = failures.find((one) => one.error.kind === 'overflow') ?? byUse[0]!;
    super(error.kind, failures.map((one) => one.error.message).join('\n'), error);
    this.attempts = attempts;
  }
}

const addressOf = ({ provider, baseURL }: Model) =>
  `${provider} ${baseURL ?? process.env[`${provider.toUpperCase()}_BASE_URL`]}`;

/** An outage is waited out for as long as the run has time, unless the model's settings say otherwise. */
async function attemptsAfter({ store }: Environment, model: Model, { kind, source }: ModelError): Promise<number> {
  if (kind !== 'retry') return 0;
  if (source !== 'connection') void noteAnswer(store.sql, addressOf(model));
  const isOutage = source === 'connection' ? await hasAnswered(store.sql, addressOf(model)) : source !== 'reply';
  return model.attempts ?? (isOutage ? Infinity : FEW_ATTEMPTS);
}

/** Asks each model in turn, once. Throws `RoundFailed` if none answers. */
export async function ask(env: Environment, models: Model[], request: ModelRequest, asking: Asking): Promise<Answered> {
  const failures = [];
  for (const [index, model] of models.entries()) {
    asking.onTry?.(model, index);
    try {
      const onDelta = (kind: 'text' | 'reasoning', text: string) => asking.onDelta?.(kind, text);
      const reply = await env.callModel(model, request, { signal: asking.signal, onDelta });
      void noteAnswer(env.store.sql, addressOf(model));
      const usage = reply.tokens ? usageOf(model, reply.tokens) : estimateUsage(model, request, JSON.stringify(reply));
      return { model, reply, usage: await usage };
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      failures.push({ error, attempts: await attemptsAfter(env, model, error) });
    }
  }
  throw new RoundFailed(failures);
}

/** How long to wait after so many rounds have failed, or undefined if there is to be no other. */
export function retryDelay(error: ModelError, failures: number, timeLeft: number, attempts = FEW_ATTEMPTS) {
  if (error.kind !== 'retry' || failures >= (error instanceof RoundFailed ? error.attempts : attempts))
    return undefined;
  // Runs that failed together should not come back together.
  const backoff = Math.min(1000 * 2 ** (failures - 1), LONGEST_BACKOFF_MS) * (1 - Math.random() / 5);
  // A server that keeps asking for the shortest of pauses must not be asked in a tight loop.
  const delay = Math.ceil(Math.max(error.retryAfter ?? backoff, failures > FEW_ATTEMPTS ? backoff / 10 : 1));
  return delay < timeLeft ? delay : undefined;
}

export type Patience = { signal: AbortSignal; timeLeft: () => number };

/** For a call that the workflow cannot ask for again, such as one inside a tool. */
export async function askPatiently(env: Environment, models: Model[], request: ModelRequest, patience: Patience) {
  const { signal, timeLeft } = patience;
  for (let failures = 1; ; failures++) {
    try {
      return await ask(env, models, request, { signal });
    } catch (error) {
      const delay = error instanceof ModelError ? retryDelay(error, failures, timeLeft()) : undefined;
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
