import { type AgentDefinition, idOf, modelsOf } from '../../agents/agent.ts';
import { modelName } from '../../agents/model.ts';
import { jsonSchemaOf } from '../../agents/schema.ts';
import { isToolkit, type Tool } from '../../agents/tool.ts';
import type { AgentSummary } from '../backend.ts';

/** A toolkit that has to be asked for its tools is listed by its own name, since asking may start a server. */
export function describeAgent(agent: AgentDefinition): AgentSummary {
  const { id, name, description, input, output } = agent;
  const tools = (agent.tools ?? []).flatMap((item): Tool[] => {
    if (!isToolkit(item)) return [item];
    return Array.isArray(item.tools) ? item.tools : [{ name: `${item.name}/*` }];
  });
  return {
    id,
    ...(name && { name }),
    ...(description && { description }),
    ...(input && { input: jsonSchemaOf(input) }),
    ...(output && { output: jsonSchemaOf(output) }),
    models: modelsOf(agent).map(modelName),
    tools: tools.map((tool) => ({ name: tool.name, description: tool.description, approval: Boolean(tool.approval) })),
    agents: (agent.agents ?? []).map(idOf),
  };
}
