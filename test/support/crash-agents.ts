// Agents for workers that get killed. Their tools act by calling the test's ledger, which outlives them.
import { agent, defineConfig, tool } from 'perdure';

const effect = (name, options = {}) =>
  tool({
    name,
    ...options,
    run: async (_, { idempotencyKey }) => (await fetch(`${process.env.LEDGER}/${name}/${idempotencyKey}`)).text(),
  });

const tools = [
  effect('charge'),
  effect('count'),
  effect('refund', { approval: true }),
  ...['a', 'b', 'c'].map((name) => effect(name, { idempotent: true })),
];
const relay = (id, to) => agent({ id, instructions: `Ask ${to.id}.`, agents: [to] });
const clerk = agent({ id: 'clerk', tools });

export default defineConfig({ agents: [clerk, relay('root', relay('middle', clerk))] });
