// The agents of the part `additions`, and the sizes at which each is timed.
import { agent, maskPersonalData, openai, tool, webhook } from '../../dist/entry/index.js';
import { scriptedModel } from '../../dist/entry/testing.js';
import { skills } from '../../dist/entry/toolkits.js';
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

export function configFor({ pager }) {
  const secret = `whsec_${Buffer.alloc(32, 1).toString('base64')}`;
  const quota = ({ tenant }) => (tenant === 'metered' ? { runs: 1e6, tokens: 1e12, cost: 1e9, per: '1d' } : undefined);
  return {
    on: { approval_requested: webhook({ url: pager, secret }) },
    quotas: { user: quota, tenant: quota },
    agents: [
      agent({ ...base, id: 'reader' }),
      agent({ id: 'filing', model: scriptedModel(() => 'Done') }),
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
