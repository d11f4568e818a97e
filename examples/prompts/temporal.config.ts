// From this folder, with OPENAI_API_KEY set: perdure run refund.promptl --order 7
import { defineConfig, tool } from 'perdure';
import { z } from 'zod';

const lookupOrder = tool({
  name: 'lookup_order',
  description: "An order's history.",
  input: z.object({ order: z.string() }),
  idempotent: true,
  run: ({ order }) => `Order ${order} was paid on 2 May, packed on 3 May and lost in the warehouse.`,
});

const refundOrder = tool({
  name: 'refund_order',
  description: 'Refund an order.',
  input: z.object({ order: z.string() }),
  approval: true,
  run: ({ order }) => `Order ${order} is refunded.`,
});

export default defineConfig({ prompts: '.', tools: [lookupOrder, refundOrder] });
