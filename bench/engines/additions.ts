// The agents of the part `additions`, and the sizes at which each is timed.
import { createOpenAI } from '@ai-sdk/openai';
import { join } from 'node:path';
import { agent, flow, maskPersonalData, openai, policy, tool, webhook } from '../../dist/entry/index.js';
import { scriptedModel } from '../../dist/entry/testing.js';
import { mcp, skills } from '../../dist/entry/toolkits.js';
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL, SCHEMA, TOOL_NAMES } from '../workload.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const lookup = (name, options = {}) => tool({ name, description: DESCRIPTION, input: SCHEMA, run: lookUp, ...options });
const calling = (name, input = {}) => ({ calls: [{ name, input }] });

const tools = TOOL_NAMES.map((name) => lookup(name));
const base = { instructions: INSTRUCTIONS, tools, limits: { steps: 10_000, time: '2h' } };

/** The first of `count` agents, each of which hands the conversation to the next. */
function relay(count, id = `relay-${count}`) {
  if (count === 0) return agent({ ...base, id, model: scriptedModel(() => 'Done') });
  const next = relay(count - 1, `${id.replace(/_.*/, '')}_${count}`);
  return agent({ ...base, id, handoffs: [next], model: scriptedModel(() => calling(`transfer_to_${next.id}`)) });
}

const searching = (count) =>
  agent({
    id: `search-${count}`,
    tools: times(count, (index) => lookup(`other_${index}`, { description: lookUp({ page: index, size: 200 }) })),
    toolSearch: true,
    model: scriptedModel([
      calling('find_tools', { query: 'page 77' }),
      calling('use_tool', { name: 'other_77', input: { page: 1, size: 2000 } }),
      'Done',
    ]),
  });

const skilled = (count) =>
  agent({
    id: `skills-${count}`,
    tools: [skills(`skills-${count}`)],
    model: scriptedModel([calling('read_skill', { skill: 'skill-7' }), 'Done']),
  });

/** A tool whose schema is of draft 7, and is rewritten before it is used. */
function formFilling(count) {
  const names = times(count, (index) => `field_${index}`);
  const input = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    type: 'object',
    properties: Object.fromEntries(names.map((name) => [name, { $ref: '#/definitions/text' }])),
    definitions: { text: { type: 'string', nullable: true } },
  };
  const filled = Object.fromEntries(names.map((name) => [name, name]));
  const model = scriptedModel([calling('fill', filled), 'Done']);
  return agent({ id: `form-${count}`, tools: [tool({ name: 'fill', input, run: () => 'Filled' })], model });
}

/** Calls one tool as many times as its input says. */
const repeating = (id, tools, name, input) =>
  agent({
    ...base,
    id,
    tools,
    model: scriptedModel(({ messages }) =>
      messages.length < 2 * JSON.parse(messages[0].text).steps ? calling(name, input) : 'Done',
    ),
  });

const MCP_SERVER = join(
  import.meta.dirname,
  '../../node_modules/@modelcontextprotocol/server-everything/dist/index.js',
);

export const filing = agent({ id: 'filing', model: scriptedModel(() => 'Done') });

const FLOWS = {
  async steps({ steps }, f) {
    for (let page = 0; page < steps; page++) await f.step('read', () => lookUp({ page, size: 2000 }));
    return 'Done';
  },
  map: async ({ steps }, f) => (await f.map(times(steps, String), (text) => f.call(filing, text))).at(-1),
};

export function configFor({ pager, ownQueue }) {
  const demo = mcp({ name: 'demo', command: 'node', args: [MCP_SERVER], filter: ['echo'], approval: false });
  const own = tool({ name: 'own', input: SCHEMA, activity: { type: 'lookUp', taskQueue: ownQueue } });
  const judged = policy({ rules: 'No spam.', on: ['result'], model: scriptedModel(() => 'ALLOW') });
  const secret = `whsec_${Buffer.alloc(32, 1).toString('base64')}`;
  const quota = ({ tenant }) => (tenant === 'metered' ? { runs: 1e6, tokens: 1e12, cost: 1e9, per: '1d' } : undefined);
  return {
    on: { approval_requested: webhook({ url: pager, secret }) },
    quotas: { user: quota, tenant: quota },
    agents: [
      agent({ ...base, id: 'reader' }),
      filing,
      agent({ ...base, id: 'read-only', tools: TOOL_NAMES.map((name) => lookup(name, { readOnly: true })) }),
      agent({ ...base, id: 'ai-sdk', model: createOpenAI().responses(MODEL) }),
      agent({ ...base, id: 'judged', guards: [judged] }),
      repeating('mcp', [demo], 'demo_echo', { message: lookUp({ page: 1, size: 2000 }) }),
      repeating('own-activity', [own], 'own', { page: 1, size: 2000 }),
      ...Object.entries(FLOWS).map(([id, run]) => flow({ id: `flow-${id}`, run })),
      agent({ ...base, id: 'guarded', guards: [maskPersonalData()] }),
      agent({
        ...base,
        id: 'own-key',
        model: ({ tenant }) => openai(MODEL, { apiKey: async () => `sk-0123456789-of-${tenant}` }),
        tools: () => tools,
      }),
      agent({ ...base, id: 'gated', parallel: true, tools: [lookup('refund', { approval: { roles: ['manager'] } })] }),
      ...[2, 20].map((count) => relay(count)),
      ...[200, 2000].map(searching),
      ...[20, 200].map(skilled),
      ...[50, 500].map(formFilling),
    ],
  };
}
