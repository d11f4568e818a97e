// A flow that reads invoices with an agent, and asks a person about the doubtful ones. Run it with: node examples/pipeline.ts
import { agent, flow, print } from 'perdure';
import { z } from 'zod';

const ledger = { book: async (invoice: { vendor: string; cents: number }, key: string) => ({ ...invoice, key }) };

const reader = agent({
  id: 'reader',
  instructions: 'Read the invoice. Say whether you are sure of the total.',
  output: z.object({ vendor: z.string(), cents: z.number(), sure: z.boolean() }),
});

export const invoices = flow({
  id: 'invoices',
  input: z.object({ documents: z.array(z.string()) }),
  agents: [reader],
  async run({ documents }, f) {
    const booked = await f.map(documents, async (text) => {
      const { vendor, cents, sure } = await f.call(reader, text);
      const total = sure ? { cents } : await f.ask(`What is the total?\n${text}`, z.object({ cents: z.int() }));
      return f.step('book', ({ idempotencyKey }) => ledger.book({ vendor, ...total }, idempotencyKey));
    });
    return { cents: booked.reduce((sum, { cents }) => sum + cents, 0) };
  },
});

const documents = ['Acme, paper: $12.00', 'Globex, toner: $4?.50 (smudged)'];
await print(invoices.stream({ documents }), { ask: true });
