import { modelsFor } from '../../agents/agent.ts';
import { DEFAULT_MODEL, toModel } from '../../agents/model.ts';
import type { ToolContext } from '../../agents/tool.ts';
import { addUsage, type Usage } from '../../core/usage.ts';
import type { RunContext } from '../context.ts';
import { type Asking, askPlainly, withRetries } from './ask.ts';

/** The `generate` that tools and guards get. It adds what each call uses to `spent`. */
export function generator(context: RunContext, asking: Asking, spent: { usage?: Usage }): ToolContext['generate'] {
  return async (prompt, { model, instructions = '' } = {}) => {
    const chosen = model ?? (context.agent.flow && DEFAULT_MODEL);
    const models = chosen ? [toModel(chosen)] : modelsFor(context.agent, (await context.conversation()).definition);
    const { reply, usage } = await withRetries(() => askPlainly(context, models, instructions, prompt, asking), asking);
    spent.usage = addUsage(usage, spent.usage);
    if (reply.stop === 'end') return reply.text;
    throw new Error(reply.stop === 'refusal' ? 'The model refused.' : 'The model was cut off before it finished.');
  };
}
