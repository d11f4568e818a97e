// Two agents that take predefined turns. Run it with OPENAI_API_KEY set: node examples/turns.ts
import { agent } from 'perdure';
import { z } from 'zod';

const writer = agent({
  id: 'writer',
  output: z.object({ title: z.string(), text: z.string() }),
  turns: [
    'Write a first draft about this.',
    ({ answers }) => ({ prompt: `Name the weakest part of this draft:\n\n${answers[0] as string}`, isolated: true }),
    ({ answers }) => `A reader says: ${answers[1] as string}\n\nRewrite the draft.`,
  ],
});

const shortener = agent({
  id: 'shortener',
  turns({ input, answers }) {
    if (answers.length === 0) return `Say this in at most 80 characters:\n\n${input as string}`;
    const { length } = answers.at(-1) as string;
    return length > 80 ? `That has ${length} characters. Make it shorter.` : undefined;
  },
});

const { output } = await writer.run('Why bees dance');
console.log(output.title);
console.log((await shortener.run(output.text)).output);
