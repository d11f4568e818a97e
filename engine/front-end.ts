// Tools that a chat front end offers for one run. The front end runs them itself, and answers with `respond`.
import { PerdureError } from '../agents/errors.ts';
import { targetOf } from '../agents/tool.ts';
import { USE_TOOL } from '../core/conversation/tool-search.ts';
import type { Definition } from '../core/definition.ts';
import type { AgentTool } from './toolset.ts';

type Toolset = Map<string, AgentTool>;

/** Adds the front end's tools to a definition. They never take the place of one of the agent's own, in `toolset`. */
export function offerFrontEndTools(definition: Definition, toolset: Toolset, offered: Definition['tools']): Definition {
  const added = offered.filter(({ name }) => {
    const own = toolset.get(name);
    // A front end may well list a tool that the agent leaves to its caller. The agent's description of it stands.
    if (!own?.run && !own?.agent && !(own && targetOf(own)) && name !== USE_TOOL.name) return !own;
    throw new PerdureError('invalid_input', `The front end's tool "${name}" has the name of one of the agent's own.`);
  });
  if (added.length === 0) return definition;
  const frontEnd = added.map(({ name }) => name);
  const { tools, toolSearch } = definition;
  const alwaysListed = toolSearch && { toolSearch: { listed: [...toolSearch.listed, ...frontEnd] } };
  return { ...definition, tools: [...tools, ...added], frontEnd, ...alwaysListed };
}

export function frontEndToolsIn({ tools, frontEnd = [] }: Definition): Definition['tools'] {
  return tools.filter(({ name }) => frontEnd.includes(name));
}

/**
 * The toolset with the front end's tools. Their arguments are not checked, because a schema from a browser could hold a
 * pattern that stalls the worker.
 */
export function withFrontEnd(toolset: Toolset, { frontEnd }: Definition): Toolset {
  return frontEnd ? new Map([...toolset, ...frontEnd.map((name) => [name, { name }] as const)]) : toolset;
}
