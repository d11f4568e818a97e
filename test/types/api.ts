// `tsc` checks this file, and nothing runs it. Each `@ts-expect-error` fails the check if its line compiles.
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { google } from '@ai-sdk/google';
import type { LanguageModelV2, LanguageModelV3 } from '@ai-sdk/provider';
import { dynamicTool, jsonSchema, tool as sdkTool } from 'ai';
import { z } from 'zod';
import type * as perdure from '../../entry/index.ts';
import { agent, type Agent, type Client, flow, type Json, tool } from '../../entry/index.ts';

type Equal<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function outputOf<T>(run: Promise<{ output: T }>): { is<U>(same: Equal<T, U>): void };
declare const client: Client;

const input = z.object({ city: z.string(), days: z.number().default(1) });
const typed = agent({ input, output: z.object({ degrees: z.number() }) });
const copy = agent({ ...typed, model: 'openai/other', instructions: ({ input }) => input.days.toFixed() });

// A copy keeps the types of the schemas that it keeps.
outputOf(copy.run({ city: 'Oslo' })).is<{ degrees: number }>(true);
outputOf(agent({ ...copy, output: z.boolean() }).run({ city: 'Oslo' })).is<boolean>(true);
outputOf(agent({ ...agent('Help.'), model: 'openai/other' }).run()).is<string>(true);
outputOf(agent({ input: input.partial(), output: { type: 'object' } }).run()).is<Json>(true);
outputOf((await client.start(copy, { input: { city: 'Oslo' } })).result()).is<{ degrees: number }>(true);
outputOf((await client.start('by-id')).result()).is<Json>(true);

// An answer is JSON, so its dates are text.
outputOf(agent({ output: z.object({ at: z.date().array() }) }).run()).is<{ at: string[] }>(true);

// @ts-expect-error The schema requires an input.
await copy.run();
// @ts-expect-error The schema requires an input.
typed.stream();
// @ts-expect-error The schema requires a city.
await copy.chat().send({});
// @ts-expect-error The schema requires an input.
await client.start(typed);
// @ts-expect-error The schema requires an input.
await client.start(typed, { user: 'ada' });

// An AI SDK language model is a model, and its provider is a provider for prompt files.
declare const earlier: [LanguageModelV2, LanguageModelV3];
agent({ model: [google('gemini-3.8-flash'), ...earlier], otherModels: [createAmazonBedrock()('nova')] });
export const config: perdure.Config = { providers: { google }, concurrency: { google: 5 } };
// @ts-expect-error An embedding model is not a language model.
agent({ model: google.embedding('gemini-embedding-001') });

// A tool of the AI SDK needs only a name, and keeps the type of its input.
const weather = sdkTool({ inputSchema: input, needsApproval: ({ days }) => days > 7, execute: ({ city }) => city });
const asked = sdkTool({
  inputSchema: jsonSchema<{ n: number }>({}),
  outputSchema: z.string(),
  description: () => 'Ask.',
});
const dynamic = dynamicTool({ inputSchema: input, execute: () => 1 });
agent({
  tools: [
    { name: 'weather', ...weather, readOnly: true },
    { name: 'ask', ...asked },
    { name: 'any', ...dynamic },
  ],
});
tool({ name: 'weather', ...weather, approval: ({ days }) => days.toFixed() === '1' });
tool({ name: 'ask', ...asked, approval: ({ n }) => n.toFixed() === '1' });
// @ts-expect-error It has no name.
agent({ tools: [weather] });

// Helpers can take any agent, and can name the types that they need.
export const all: Agent[] = [typed, copy, agent('Help.')];
export const ask = <O, I>(one: Agent<O, I>, input: I, options?: perdure.RunOptions) => one.run(input, options);
export type ForAgents = [perdure.RunInfo, perdure.Memory, perdure.ModelChoice, perdure.Adapter, perdure.Schema];
export type ForRuns = [perdure.StartOptions, perdure.LimitOptions, perdure.StartWorkerOptions, perdure.DirectClient];

// A flow is typed from its input, through each of its calls, to its output.
declare function typeOf<T>(value: T): { is<U>(same: Equal<T, U>): void };
interface Account {
  id: string;
  owners: { name: string; age?: number }[];
}
declare const account: Account;
const double = tool({ name: 'double', input: z.object({ n: z.number() }), run: async ({ n }) => ({ twice: 2 * n }) });
const inner = flow({ id: 'inner', input, run: async ({ days }) => days });
const outer = flow({
  id: 'outer',
  input: z.object({ cities: z.array(z.string()) }),
  context: z.object({ plan: z.string() }),
  async run({ cities }, f) {
    typeOf(f.context.plan).is<string>(true);
    typeOf(await f.call(typed, { city: 'Oslo' })).is<{ degrees: number }>(true);
    typeOf(await f.call(agent('Help.'), 'Go')).is<string>(true);
    typeOf(await f.call(inner, { city: 'Oslo' })).is<number>(true);
    typeOf(await f.call(double, { n: 1 })).is<{ twice: number }>(true);
    typeOf(await f.call('by-id', 'Go')).is<Json>(true);
    typeOf(await f.step('interface', async () => account)).is<Account>(true);
    typeOf(await f.step('list', () => [account])).is<Account[]>(true);
    typeOf(await f.step('maybe', async () => [account].at(1))).is<Account | undefined>(true);
    typeOf(await f.step('context', ({ context }) => context.plan)).is<string>(true);
    await f.step('nothing', async () => {});
    await f.step('unknown', () => new Response().json());
    typeOf(await f.ask('Who?')).is<string>(true);
    typeOf(await f.ask('How many?', z.object({ n: z.number() }))).is<{ n: number }>(true);
    typeOf(await f.waitFor<Account>('account')).is<Account>(true);

    // @ts-expect-error The agent's schema requires an input.
    await f.call(typed);
    // @ts-expect-error The flow's schema requires a city.
    await f.call(inner, { days: 1 });
    // @ts-expect-error The tool takes a number.
    await f.call(double, { n: '1' });
    // @ts-expect-error JSON would turn a Date into text.
    await f.step('date', () => new Date());
    // @ts-expect-error JSON would turn a Date into text, at any depth.
    await f.step('deep', async () => ({ list: [{ at: new Date() }] }));
    // @ts-expect-error JSON would lose what a Map holds.
    await f.step('map', async () => new Map<string, number>());
    // @ts-expect-error JSON has no bigint.
    await f.step('bigint', () => 1n);
    return f.map(cities, (city) => f.call(inner, { city }));
  },
});
outputOf(outer.run({ cities: [] }, { context: { plan: 'pro' } })).is<number[]>(true);
outputOf((await client.start(inner, { input: { city: 'Oslo' } })).result()).is<number>(true);
outputOf(flow({ id: 'dated', output: z.date(), run: async () => new Date(0) }).run()).is<string>(true);
agent({ agents: [inner, outer] });
// @ts-expect-error The result does not fit the output schema.
flow({ id: 'wrong', output: z.number(), run: async () => 'one' });
// @ts-expect-error The schema requires an input.
await inner.run();
