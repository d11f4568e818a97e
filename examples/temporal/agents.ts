import { agent, tool } from 'perdure';
import { z } from 'zod';

export const fraud = agent({
  id: 'fraud',
  instructions: 'Judge how likely it is that the order is fraud.',
  input: z.object({ order: z.string(), cents: z.int() }),
  output: z.object({ risk: z.enum(['low', 'high']), why: z.string() }),
});

const ship = tool({
  name: 'ship',
  description: 'Ship an order, and wait until it has arrived.',
  input: z.object({ order: z.string() }),
  workflow: { type: 'shipOrder', taskQueue: 'warehouse' },
  approval: true,
});

export const support = agent({ id: 'support', instructions: 'Replace lost parcels.', tools: [ship] });
