import { checkOptions } from '../../agents/errors.ts';
import type { Tool, Toolkit } from '../../agents/tool.ts';
import { fields, text } from '../../util/json-schema.ts';

const INSTRUCTIONS =
  'Use think to plan before you act, and analyze to weigh what your tools returned. ' +
  'Neither is your answer: give that once the analysis says that you can.';

const noting = { readOnly: true, run: () => 'Noted.' };

const think: Tool<{ thought: string }> = {
  ...noting,
  name: 'think',
  description: 'Work something out before you act. It changes nothing.',
  input: fields({ thought: text('What you know, what is missing, and what you will do.') }),
  reasoning: ({ thought }) => thought,
};

const analyze: Tool<{ analysis: string; next: string }> = {
  ...noting,
  name: 'analyze',
  description: 'Weigh the results so far, and decide what comes next. It changes nothing.',
  input: fields({
    analysis: text('What the results show, and what is still in doubt.'),
    next: { type: 'string', enum: ['continue', 'verify', 'answer'] },
  }),
  reasoning: ({ analysis, next }) => `${analysis}\nNext: ${next}.`,
};

/**
 * Gives any model the tools `think` and `analyze`, as a scratchpad. `instructions` replaces the built-in advice on how
 * to use them, and `false` leaves the advice out.
 */
export function reasoning(options: { instructions?: string | false } = {}): Toolkit {
  checkOptions('reasoning()', options, 'instructions');
  const { instructions = INSTRUCTIONS } = options;
  return { name: 'reasoning', instructions: instructions || undefined, tools: [think, analyze] };
}
