// A streaming chat with one approval. Run it with OPENAI_API_KEY set: node examples/chat.ts
import { createInterface } from 'node:readline/promises';
import { agent, print, tool } from 'perdure';
import { z } from 'zod';

const refund = tool({
  name: 'refund',
  description: 'Refund an order.',
  input: z.object({ order: z.string() }),
  approval: true,
  run: ({ order }) => `Order ${order} is refunded.`,
});
const chat = agent({ id: 'shop', instructions: 'Help customers with their orders.', tools: [refund] }).chat();

for (;;) {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const message = await terminal.question('\nYou (Enter to leave): ').catch(() => '');
  terminal.close();
  if (!message.trim()) break;
  await print(chat.stream(message), { echo: false, ask: true });
}
