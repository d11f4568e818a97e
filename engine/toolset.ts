// Everything that an agent can call. Subagents, knowledge and memory are offered as tools too, so the run loop needs no
// code for them.
import { type AgentDefinition, idOf, transferName } from '../agents/agent.ts';
import { asTool } from '../agents/ai-sdk-tool.ts';
import { PerdureError } from '../agents/errors.ts';
import { check, type Checked, jsonSchemaOf } from '../agents/schema.ts';
import { isToolkit, type Tool, type Toolkit, wireName } from '../agents/tool.ts';
import { knowledgeOf } from '../integrations/knowledge/definition.ts';
import { knowledgeToolkit } from '../integrations/knowledge/toolkit.ts';
import { findTools } from '../integrations/toolkits/find-tools.ts';
import { readMore } from '../integrations/toolkits/read-more.ts';
import { userMemoryToolkit } from '../integrations/toolkits/user-memory.ts';
import type { RunRow } from '../store/database.ts';
import type { Store } from '../store/index.ts';
import { fields } from '../util/json-schema.ts';
import type { Json } from '../util/json.ts';
import type { Catalog } from './catalog.ts';
import type { Engine } from './engine.ts';
import { targetsOf } from './handoffs.ts';

/** `agent` is the id of the subagent that the tool stands for, and `handoff` the agent that it hands off to. The result of an `exact` tool, which is a flow's step, is refused if JSON would change it. */
export type AgentTool = Tool & { agent?: string; handoff?: AgentDefinition; exact?: boolean };

/** A subagent that takes no object is given text. */
const TASK = fields({ task: { type: 'string', description: 'What to do, with all that is needed to do it.' } });

const TRANSFER = fields({}, { reason: { type: 'string', description: 'Why, in one sentence.' } });

export function takesObject(agent: AgentDefinition): boolean {
  return agent.input !== undefined && jsonSchemaOf(agent.input).type === 'object';
}

/** Made once for each agent, so that their schemas are compiled once. */
const builtIn = new WeakMap<AgentDefinition, { store: Store; toolkits: Toolkit[] }>();
const originals = new WeakMap<AgentDefinition, AgentDefinition>();

/** Lets a copy of an agent, with the same knowledge and memory, use the toolkits that were made for the original. */
export function shareBuiltIns(original: AgentDefinition, copy: AgentDefinition): void {
  originals.set(copy, original);
}

export async function toolkitsOf(
  { store }: Pick<Engine, 'store' | 'catalog'>,
  agent: AgentDefinition,
): Promise<Toolkit[]> {
  const original = originals.get(agent) ?? agent;
  if (builtIn.get(original)?.store !== store) {
    const toolkits = knowledgeOf(agent).map((knowledge) => knowledgeToolkit(store, knowledge));
    if (agent.userMemory) toolkits.push(userMemoryToolkit(store.sql, agent.userMemory));
    builtIn.set(original, { store, toolkits });
  }
  return [...(agent.tools?.filter(isToolkit) ?? []), ...builtIn.get(original)!.toolkits];
}

/** The agent's tools, by the names that the model calls them by. */
export async function toolsOf(
  engine: Pick<Engine, 'store' | 'catalog'>,
  agent: AgentDefinition,
  run: RunRow,
): Promise<Map<string, AgentTool>> {
  const listed = async ({ tools }: Toolkit) => (Array.isArray(tools) ? tools : await tools()).map(asTool);
  const tools: AgentTool[] = [
    ...(agent.tools ?? []).filter((item): item is Tool => !isToolkit(item)),
    ...(await Promise.all((await toolkitsOf(engine, agent)).map(listed))).flat(),
    ...(await subagentsOf(engine.catalog, agent)).map((child) => ({
      name: child.id,
      description: child.description ?? `Hand a task to the agent ${child.name ?? child.id}.`,
      input: takesObject(child) ? child.input : TASK,
      agent: child.id,
    })),
    ...(await targetsOf(engine.catalog, agent)).map((target) => ({
      name: transferName(target),
      description:
        `Hand the conversation to the agent ${target.name ?? target.id}, which sees all of it and answers in your place. ${target.description ?? ''}`.trim(),
      input: TRANSFER,
      readOnly: true,
      handoff: target,
    })),
    readMore(engine.store, run.scope),
  ];
  const byName = new Map<string, AgentTool>();
  for (const tool of tools) {
    const name = wireName(tool.name);
    if (byName.has(name))
      throw new PerdureError('invalid_input', `The agent "${agent.id}" has two tools named "${name}".`);
    byName.set(name, tool);
  }
  // A tool of the agent's own may have this name, and the agent then has no tool search.
  return byName.has(findTools.name) ? byName : byName.set(findTools.name, findTools);
}

/** A subagent that a deploy has removed is left out, like a removed tool. */
export async function subagentsOf(catalog: Catalog, agent: AgentDefinition): Promise<AgentDefinition[]> {
  const found = await Promise.all((agent.agents ?? []).map((child) => catalog.find(idOf(child))));
  return found.filter((child) => child !== undefined);
}

export async function checkInput(tool: Pick<Tool, 'input'>, input: Json): Promise<Checked> {
  return tool.input ? check(tool.input, input) : { value: input };
}
