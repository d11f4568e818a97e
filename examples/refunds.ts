// An agent with a gated tool, and the config that its worker and its clients share.
import { agent, defineConfig, tool } from 'perdure';
import { z } from 'zod';

const payments = { refund: async (order: string, cents: number, key: string) => ({ order, cents, key }) };

const refund = tool({
  name: 'refund',
  description: 'Refund an order.',
  input: z.object({ order: z.string(), cents: z.number() }),
  approval: ({ cents }) => cents > 5000,
  run: ({ order, cents }, ctx) => payments.refund(order, cents, ctx.idempotencyKey),
});

export const support = agent({
  id: 'support',
  instructions: 'Help customers with their orders.',
  tools: [refund],
  limits: { steps: 40, time: '15m', wait: '3d' },
});

export default defineConfig({ agents: [support] });
