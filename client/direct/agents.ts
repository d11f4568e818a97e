import { type AgentDefinition, delegatesOf, idOf, modelsOf } from '../../agents/agent.ts';
import { listedTools } from '../../agents/define-tool.ts';
import { modelName } from '../../agents/model.ts';
import { jsonSchemaOf } from '../../agents/schema.ts';
import { isToolkit, type Tool } from '../../agents/tool.ts';
import type { Catalog } from '../../engine/catalog.ts';
import { present } from '../../util/json.ts';
import type { AgentSummary } from '../summaries.ts';

export async function describeAgents(catalog: Catalog): Promise<AgentSummary[]> {
  const agents = await catalog.list();
  const restricted = new Map(agents.map((agent) => [agent.id, agent]));
  function open(id: string): void {
    const agent = restricted.get(id);
    restricted.delete(id);
    if (agent && !agent.approval) delegatesOf(agent).map(idOf).forEach(open);
  }
  for (const { id } of agents) if (!catalog.isOnlySubagent?.(id)) open(id);
  return agents.map((agent) => ({ ...describeAgent(agent), ...(restricted.has(agent.id) && { restricted: true }) }));
}

/** A toolkit that has to be asked for its tools is listed by its own name, since asking may start a server. */
function describeAgent(agent: AgentDefinition): AgentSummary {
  const { id, name, description, input, output } = agent;
  const tools = (agent.tools ?? []).flatMap((item): Tool[] => {
    if (!isToolkit(item)) return [item];
    return Array.isArray(item.tools) ? listedTools([item]) : [{ name: `${item.name}/*` }];
  });
  return {
    id,
    ...present({ name, description, input: input && jsonSchemaOf(input), output: output && jsonSchemaOf(output) }),
    ...(agent.flow && { flow: true }),
    ...(agent.context && { hasContext: true }),
    models: modelsOf(agent).map(modelName),
    tools: tools.map((tool) => ({
      name: tool.name,
      description: tool.description,
      approval: Boolean(tool.approval),
      ...(tool.readOnly && { readOnly: true }),
    })),
    agents: (agent.agents ?? []).map(idOf),
    ...(agent.handoffs?.length && { handoffs: agent.handoffs.map(idOf) }),
  };
}
