// `perdure check --live`: asks each model for one tool call and then a typed answer, and reports what worked.
import { randomInt } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import PQueue from 'p-queue';
import { usageOfReply } from '../activities/model/ask.ts';
import { newCallId } from '../activities/model/reply.ts';
import { Search } from '../activities/model/search.ts';
import type { ModelReply, ModelRequest } from '../agents/adapter.ts';
import { declaredModelsOf } from '../agents/agent.ts';
import type { Config } from '../agents/config.ts';
import { type Model, modelName } from '../agents/model.ts';
import type { Message } from '../core/messages.ts';
import { isWorkaround, type Repair, type Workaround } from '../core/repairs.ts';
import { addUsage, NO_USAGE, totalTokens, type Usage } from '../core/usage.ts';
import { catalogOf } from '../engine/catalog.ts';
import { safeMessage } from '../engine/secrets.ts';
import { isRepairable } from '../integrations/models/errors.ts';
import { callModel, contextWindow, ModelError } from '../integrations/models/index.ts';
import { describeCost, describeUsage } from '../terminal/text.ts';
import { isObject, parseAnswer, parseJson } from '../util/json.ts';
import { count } from '../util/text.ts';
import { table } from './table.ts';

/** What one model did. A feature that is missing here was not reached. */
export type LiveResult = {
  model: string;
  /** The agents that use the model with these settings. */
  agents: string[];
  works: boolean;
  answers: boolean;
  streams?: boolean;
  callsTools?: boolean;
  typedOutput?: boolean;
  contextWindow?: number;
  usage: Usage;
  /** Errors and warnings. */
  notes: string[];
};

const MODELS_AT_ONCE = 4;
/** Someone is waiting at the terminal, so a silent server is given up sooner than in a run. */
const IDLE_TIMEOUT = '1m';

const objectWith = (name: string, type: string) => ({
  type: 'object',
  properties: { [name]: { type } },
  required: [name],
  additionalProperties: false,
});
const TOOL = { name: 'get_number', description: 'Get the number of a locker.', input: objectWith('owner', 'string') };
const QUESTION: Message = { role: 'user', text: `Call ${TOOL.name} for the owner "guest", then give me the number.` };
const REQUEST = { system: 'Be brief.', tools: [TOOL], output: objectWith('number', 'integer'), cacheKey: 'check' };

export async function checkLive(config: Config): Promise<LiveResult[]> {
  const found: { model: Model; agents: Set<string> }[] = [];
  for (const agent of await catalogOf(config).list()) {
    for (const model of declaredModelsOf(agent)) {
      const same = found.find((entry) => isDeepStrictEqual(entry.model, model));
      if (same) same.agents.add(agent.id);
      else found.push({ model, agents: new Set([agent.id]) });
    }
  }
  const checks = found.map((entry) => () => checkModel(entry.model, [...entry.agents]));
  return new PQueue({ concurrency: MODELS_AT_ONCE }).addAll(checks);
}

async function checkModel(listed: Model, agents: string[]): Promise<LiveResult> {
  // A `toolChoice` is about the agent's tools, which this check does not offer.
  const model = { idleTimeout: IDLE_TIMEOUT, ...listed, toolChoice: undefined };
  const result: LiveResult = {
    model: modelName(model),
    agents,
    works: false,
    answers: false,
    usage: NO_USAGE,
    notes: [],
  };
  result.contextWindow = await contextWindow(model);

  const workarounds: Workaround[] = [];
  /** As in a run, a request that is turned down is sent again with any workaround that the error points to. */
  async function send(request: ModelRequest): Promise<ModelReply> {
    const stream = { signal: new AbortController().signal, onDelta: () => void (result.streams = true) };
    async function sendWith(repairs: Repair[]) {
      const more = repairs.filter(isWorkaround);
      const reply = await callModel(model, { ...request, workarounds: [...workarounds, ...more] }, stream);
      workarounds.push(...more);
      result.notes.push(...more.map((name) => `It needs the workaround ${name}, which runs apply by themselves.`));
      return reply;
    }
    return sendWith([]).catch(async (error: unknown) => {
      if (!(error instanceof ModelError && isRepairable(error))) throw error;
      const search = new Search(model, { learned: {}, request: () => request }, workarounds, error);
      return (await search.run('quick', sendWith)) ?? Promise.reject(search.failure());
    });
  }

  async function ask(request: ModelRequest): Promise<ModelReply> {
    const reply = await send(request);
    result.usage = addUsage(result.usage, await usageOfReply(model, request, reply));
    result.answers = true;
    if (reply.text) result.streams ??= false;
    result.notes.push(...(reply.warnings ?? []));
    if (!reply.tokens) result.notes.push('It reports no token counts, so its usage is an estimate.');
    if (reply.stop === 'length') result.notes.push('Its reply was cut off at the limit of output tokens (maxTokens).');
    return reply;
  }

  try {
    const first = await ask({ ...REQUEST, messages: [QUESTION] });
    const calls = first.calls.map(({ name, arguments: text }) => {
      const input = parseJson(text);
      return { id: newCallId(), name, input: isObject(input) ? input : {} };
    });
    result.callsTools = calls.some(({ name, input }) => name === TOOL.name && typeof input.owner === 'string');
    if (!result.callsTools) throw new Error('It did not call the tool with valid arguments.');

    const number = randomInt(100, 1000);
    const native = first.native === undefined ? undefined : { origin: result.model, content: first.native };
    const results = calls.map(({ id, name }) => ({ id, name, text: `${number}`, isError: false }));
    const messages: Message[] = [
      QUESTION,
      { role: 'assistant', text: first.text, calls, native },
      { role: 'tool', results },
    ];
    const isRight = ({ text }: ModelReply) => isDeepStrictEqual(parseAnswer(text), { number });
    // As in a run, a model that misses the schema is asked again, and may then call no tool.
    result.typedOutput =
      isRight(await ask({ ...REQUEST, messages })) || isRight(await ask({ ...REQUEST, messages, answerNow: true }));
    if (!result.typedOutput) throw new Error("Its answer did not give the tool's result in the schema.");
    result.works = true;
  } catch (error) {
    result.notes.push(safeMessage(error).replace(`${result.model}: `, ''));
  }
  return { ...result, notes: [...new Set(result.notes)] };
}

export function describeLive(results: LiveResult[]): string {
  const mark = (works?: boolean) => (works === undefined ? '-' : works ? 'yes' : 'no');
  const rows = results.map(({ model, answers, streams, callsTools, typedOutput, contextWindow, usage }) => [
    model,
    ...[answers, streams, callsTools, typedOutput].map(mark),
    `${contextWindow ?? 'unknown'}`,
    `${totalTokens(usage)}`,
    describeCost(usage),
  ]);
  const notes = results.flatMap(({ model, agents, notes }) =>
    notes.map((note) => `${model} (${agents.join(', ')}): ${note}`),
  );
  const working = results.filter(({ works }) => works).length;
  const total = results.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE);
  return [
    table(['MODEL', 'ANSWERS', 'STREAMS', 'TOOLS', 'TYPED', 'WINDOW', 'TOKENS', 'COST'], rows),
    ...notes,
    `${working} of ${count(results.length, 'model')} passed. In all: ${describeUsage(total)}.`,
  ].join('\n');
}
