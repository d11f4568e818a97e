// Agents whose input says what they do, so that a test can make each figure of the statistics.
import { agent, tool } from '../../entry/index.ts';
import { scriptedModel } from '../../entry/testing.ts';

const lookUp = tool({ name: 'look_up', readOnly: true, run: () => Promise.reject(new Error('No such order.')) });
const refund = tool({ name: 'refund', approval: true, run: () => 'Refunded' });

/** Calls the tool that each word of its input names, and then answers. A subagent is told to do the rest. */
function script({ messages }) {
  const { results, text } = messages.at(-1);
  if (results) return 'That is all.';
  const [own, passed] = text.split('\n').at(-1).split(' then ');
  const calls = own.split(' ').map((name) => ({ name, input: name === 'helper' ? { task: passed } : {} }));
  return own === 'Hello' ? 'Hello to you.' : { calls };
}

const model = { ...scriptedModel(script), price: { input: 30, output: 150 } };
const tools = [lookUp, refund];
const helper = agent({ id: 'helper', model, tools });

export default {
  agents: [
    agent({ id: 'support', model, tools, agents: [helper] }),
    agent({ id: 'unpriced', model: { ...model, price: undefined } }),
  ],
};
