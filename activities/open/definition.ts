// Builds the definition that a run pins when it opens.
import { idOf, whyNoHandoff } from '../../agents/agent.ts';
import { PerdureError, withCode } from '../../agents/errors.ts';
import { answerSchemaOf, jsonSchemaOf, loadSchema } from '../../agents/schema.ts';
import type { Toolkit } from '../../agents/tool.ts';
import { READ_MORE } from '../../core/conversation/fold.ts';
import type { Definition, Traits } from '../../core/definition.ts';
import { requireAgent } from '../../engine/catalog.ts';
import { offerFrontEndTools } from '../../engine/front-end.ts';
import { toolkitsOf, toolsOf } from '../../engine/toolset.ts';
import { findTools } from '../../integrations/toolkits/find-tools.ts';
import type { RunContext } from '../context.ts';
import { withToolSearch } from './tool-search.ts';

const NO_INPUT = { type: 'object', properties: {} };

export async function definitionOf(context: RunContext, input: unknown, frontEnd: Definition['tools'] = []) {
  const { worker, agent, run } = context;
  for (const child of agent.agents ?? []) await requireAgent(worker.catalog, idOf(child));
  for (const target of agent.handoffs ?? []) {
    const problem = whyNoHandoff(agent, await requireAgent(worker.catalog, idOf(target)));
    if (problem) throw new PerdureError('invalid_input', `The agent "${agent.id}": ${problem}`);
  }
  if (agent.flow)
    return { definition: { instructions: '', tools: [] }, traits: { ...worker.traits, flow: true } as Traits };
  const toolset = await withCode('hook_error', 'The tools could not be listed', () => toolsOf(worker, agent, run));
  const own = new Map(toolset);
  toolset.delete(READ_MORE.name);
  if (toolset.get(findTools.name) === findTools) toolset.delete(findTools.name);
  for (const [name, { input }] of toolset)
    await withCode('hook_error', `The schema of "${name}" could not be loaded`, () => loadSchema(input));
  const definition: Definition = {
    instructions: await instructionsOf(context, input),
    tools: [...toolset].map(([name, tool]) => ({
      name,
      description: tool.description ?? '',
      input: tool.input ? jsonSchemaOf(tool.input) : NO_INPUT,
    })),
    ...(agent.output && { output: answerSchemaOf(agent.output) }),
    ...(agent.source !== undefined && { source: agent.source }),
  };
  const keys = [...toolset.values()].flatMap((tool) => tool.waitFor ?? []);
  const traits: Traits = {
    ...worker.traits,
    ...(agent.turns && { turns: true }),
    ...(agent.onStep && { onStep: true }),
    ...(agent.lastAnswer && { lastAnswer: true }),
    ...(keys.length > 0 && { keys: Object.fromEntries(keys.map((key) => [key, false])) }),
  };
  // The front end cannot know who holds the conversation, so a tool that the holder cannot take is left out.
  const offered = agent.handedFrom ? frontEnd.filter(({ name }) => !agent.approval && !own.has(name)) : frontEnd;
  const searchable = withToolSearch(agent, definition, offered.filter(({ name }) => !own.has(name)).length);
  return { definition: offerFrontEndTools(searchable, own, offered), traits };
}

/** `own` replaces the agent's instructions, for a turn. The text that toolkits and options add stays. */
export async function instructionsOf({ worker, agent, info }: RunContext, input: unknown, own?: string) {
  const given = own ?? agent.instructions ?? '';
  const written = await withCode('hook_error', 'instructions threw', () =>
    typeof given === 'function' ? given({ ...info, input }) : given,
  );
  const textOf = ({ name, instructions }: Toolkit) =>
    withCode('hook_error', `The toolkit "${name}" could not be loaded`, () =>
      typeof instructions === 'function' ? instructions({ root: worker.root ?? '.' }) : instructions,
    );
  const parts = [
    [written].flat().join('\n'),
    ...(await Promise.all((await toolkitsOf(worker, agent)).map(textOf))),
    agent.markdown && 'Write your answers in Markdown.',
  ];
  return parts.filter(Boolean).join('\n\n');
}
