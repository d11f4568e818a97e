// Asks a list of models, in order, until one answers. Each request passes through the worker's middleware.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelReply, ModelRequest, ModelStream } from '../../agents/adapter.ts';
import { type Model, modelName } from '../../agents/model.ts';
import { CHARACTERS_PER_TOKEN, tokensOf } from '../../core/conversation/size.ts';
import { isCompaction, isWorkaround, type Repair } from '../../core/repairs.ts';
import type { Usage } from '../../core/usage.ts';
import { isRepairable } from '../../integrations/models/errors.ts';
import { callModel, ModelError, usageOf, withHostedFees } from '../../integrations/models/index.ts';
import { FEW_ATTEMPTS, retryDelay, RoundFailed } from '../../integrations/models/retry.ts';
import { hasAnswered, noteAnswer } from '../../store/addresses.ts';
import type { RunContext, WorkerContext } from '../context.ts';
import { type ModelCall, through } from '../middleware.ts';
import { type Question, type Reach, Search } from './search.ts';

export type Answered = {
  model: Model;
  request: ModelRequest;
  reply: ModelReply;
  usage: Usage;
  /** Set if the provider first turned the request down. */
  repaired?: { error: string; repairs: Repair[] };
};

export type Deadline = { signal: AbortSignal; timeLeft: () => number };

export interface Asking extends Deadline {
  purpose: ModelCall['purpose'];
  unchecked?: boolean;
  essential?: boolean;
  /** Called before each request, with the model's place in the list. */
  onTry?(model: Model, index: number, request: ModelRequest): void;
  onDelta?: ModelStream['onDelta'];
  onCall?: ModelStream['onCall'];
  /** Called when a request has failed, before anything else is tried. */
  onError?(error: ModelError): Promise<void>;
}

/** How long a reply is taken to be at most, if its model has no `maxTokens`. */
const LONGEST_REPLY = 32_000;

const addressOf = ({ provider, baseURL }: Model) =>
  `${provider} ${baseURL ?? process.env[`${provider.toUpperCase()}_BASE_URL`]}`;

/**
 * How many attempts this failure allows. An outage has no limit but the run's time. An address that has never answered
 * is probably mistyped, and gets only a few.
 */
async function attemptsAfter({ store }: WorkerContext, model: Model, { kind, source }: ModelError): Promise<number> {
  if (kind !== 'retry') return 0;
  if (source !== 'connection' && source !== 'credentials') void noteAnswer(store.sql, addressOf(model));
  const isOutage = source === 'connection' ? await hasAnswered(store.sql, addressOf(model)) : source !== 'reply';
  return model.attempts ?? (isOutage ? Infinity : FEW_ATTEMPTS);
}

/** Makes one request to one model. */
async function askModel({ worker, run, agent }: RunContext, model: Model, request: ModelRequest, asking: Asking) {
  const { purpose, unchecked, essential, signal, onDelta = () => {}, onCall } = asking;
  const layers = worker.middleware.map((layer) => layer.model);
  const call = { run, agent, purpose, unchecked, essential, model, request, stream: { signal, onDelta, onCall } };
  const asked = through(layers, call, (last) => callModel(last.model, last.request, last.stream));
  const reply = await asked.catch(async (error: unknown) => {
    if (error instanceof ModelError) await asking.onError?.(error);
    throw error;
  });
  void noteAnswer(worker.store.sql, addressOf(model));
  return { model, request, reply, usage: await usageOfReply(model, request, reply) };
}

export async function usageOfReply(model: Model, request: ModelRequest, reply: ModelReply): Promise<Usage> {
  const usage = await (reply.tokens
    ? usageOf(model, reply.tokens)
    : estimateUsage(model, request, JSON.stringify(reply)));
  return model.price || reply.cost === undefined ? withHostedFees(model, reply, usage) : { ...usage, cost: reply.cost };
}

/**
 * Asks each model in turn, and then looks for a repair for each that turned the request down. Only a workaround that an
 * error points to is tried before the next model, since the other repairs may lose something that the next model could
 * have read. Throws `RoundFailed` if none answers.
 */
export async function askModels(
  context: RunContext,
  models: Model[],
  question: Question,
  asking: Asking,
): Promise<Answered> {
  const learnedBy = (model: Model) => question.learned[modelName(model)] ?? [];
  const errors: ModelError[] = [];
  const searches = new Map<number, Search>();

  async function ask(index: number, repairs: Repair[] = []): Promise<Answered> {
    const model = models[index]!;
    const workarounds = [
      ...(repairs.includes('reset_workarounds') ? [] : learnedBy(model)),
      ...repairs.filter(isWorkaround),
    ];
    const request = { ...(await question.request(repairs)), ...(workarounds.length > 0 && { workarounds }) };
    const once = () => (asking.onTry?.(model, index, request), askModel(context, model, request, asking));
    // Starting the step again would pay for the summary again, and under a rate limit might never get past it.
    const answered = await (repairs.some(isCompaction) ? withRetries(once, asking, FEW_ATTEMPTS) : once());
    return {
      ...answered,
      repaired: repairs.length > 0 ? { repairs, error: searches.get(index)!.first.message } : undefined,
    };
  }
  async function noting<Result>(index: number, work: Promise<Result>): Promise<Result | undefined> {
    try {
      return await work;
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      errors[index] = error;
      return undefined;
    }
  }
  async function repair(index: number, reach: Reach): Promise<Answered | undefined> {
    const [model, error] = [models[index]!, errors[index]!];
    if (!isRepairable(error)) return undefined;
    const search = searches.get(index) ?? new Search(model, question, learnedBy(model), error);
    searches.set(index, search);
    return noting(
      index,
      search.run(reach, (repairs) => ask(index, repairs)),
    );
  }

  for (const index of models.keys()) {
    const answered = (await noting(index, ask(index))) ?? (await repair(index, 'quick'));
    if (answered) return answered;
  }
  for (const index of question.allows ? models.keys() : []) {
    // Nothing is given up for the sake of one model while another may only be down for a moment.
    const canWait = errors.some(({ kind }) => kind === 'retry') && errors[index]!.kind !== 'overflow';
    const answered = await repair(index, canWait ? 'lossless' : 'any');
    if (answered) return answered;
  }
  const failures = errors.map(async (error, index) => ({
    error: isRepairable(error) ? (searches.get(index)?.failure() ?? error) : error,
    attempts: await attemptsAfter(context.worker, models[index]!, error),
  }));
  throw new RoundFailed(await Promise.all(failures));
}

/** A step is retried by the workflow. This is for a request that has to be retried inside its activity. */
export async function withRetries<Result>(ask: () => Promise<Result>, { signal, timeLeft }: Deadline, most = Infinity) {
  for (let failures = 1; ; failures++) {
    try {
      return await ask();
    } catch (error) {
      const delay =
        error instanceof ModelError && failures < most ? retryDelay(error, failures, timeLeft()) : undefined;
      if (delay === undefined) throw error;
      await sleep(delay, undefined, { signal });
    }
  }
}

/** Asks about one text, outside the conversation and with no tools. */
export async function askPlainly(context: RunContext, models: Model[], system: string, text: string, asking: Asking) {
  const request: ModelRequest = { system, messages: [{ role: 'user', text }], tools: [], cacheKey: 'plain' };
  const { workarounds: learned = {} } = await context.conversation();
  const plain = models.map((model) => (model.hostedTools ? { ...model, hostedTools: undefined } : model));
  return askModels(context, plain, { learned, request: () => request }, asking);
}

/** The most that a request is expected to use. */
export async function mostUsage(model: Model, request: ModelRequest): Promise<Usage> {
  const { inputTokens } = await estimateUsage(model, request, '');
  const outputTokens = model.maxTokens ?? LONGEST_REPLY;
  return usageOf(model, { inputTokens, outputTokens, cachedTokens: 0, cacheWriteTokens: 0 });
}

/** Guesses usage from the length of the text, so that limits hold when a server reports none or is interrupted. */
export function estimateUsage(model: Model, { system, tools, messages }: ModelRequest, output: string): Promise<Usage> {
  const fixed = JSON.stringify([system, tools]).length / CHARACTERS_PER_TOKEN;
  const inputTokens = Math.ceil(messages.reduce((total, message) => total + tokensOf(message), fixed));
  const outputTokens = Math.ceil(output.length / CHARACTERS_PER_TOKEN);
  return usageOf(model, { inputTokens, outputTokens, cachedTokens: 0, cacheWriteTokens: 0 });
}
