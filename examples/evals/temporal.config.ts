// A support agent with a tool that must not run in an eval. Its model is scripted, so the evals need no API key.
import { agent, defineConfig, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

const order = z.object({ order: z.string() });

const lookUp = tool({
  name: 'look_up',
  input: order,
  readOnly: true,
  run: ({ order }) => (order === '9' ? 'delivered' : 'lost'),
});

const refund = tool({
  name: 'refund',
  input: order,
  approval: true,
  run: ({ order }) => console.log(`Paid for order ${order}.`),
});

const model = scriptedModel(({ messages, output }) => {
  // A judge is asked for an object.
  if (output) return { output: { reason: 'It says sorry once.', pass: true } };
  const [asked, last] = [messages.findLast((message) => message.role === 'user')!, messages.at(-1)!];
  const input = { order: /\d+$/.exec(asked.text)?.[0] };
  if (last.role !== 'tool') return { calls: [{ name: 'look_up', input }] };
  if (last.results[0]!.text === 'lost') return { calls: [{ name: 'refund', input }] };
  return `Sorry about that. It was ${last.results[0]!.name === 'refund' ? 'refunded' : 'delivered'}.`;
});

export const support = agent({ id: 'support', model, tools: [lookUp, refund] });

export default defineConfig({ agents: [support] });
