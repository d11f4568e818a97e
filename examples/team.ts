// An editor that hands work to a subagent, within a budget, and gives a typed answer.
import { agent } from 'perdure';
import { z } from 'zod';

const checker = agent({
  id: 'checker',
  description: 'Checks one claim.',
  instructions: 'Say whether the claim is true, and why.',
  input: z.object({ claim: z.string() }),
});

const editor = agent({
  id: 'editor',
  instructions: 'Have each claim in the text checked.',
  agents: [checker],
  output: z.object({ publish: z.boolean(), corrections: z.array(z.string()) }),
  limits: { tokens: 50_000, cost: 0.1 },
});

const { output } = await editor.run('The Moon is larger than Mars. Water boils at 100 °C at sea level.');
console.log(output.publish ? 'Ready.' : output.corrections.join('\n'));
