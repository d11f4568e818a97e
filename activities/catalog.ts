import { type AgentDefinition, familyOf } from '../agents/agent.ts';
import type { Config } from '../agents/config.ts';
import { PerdureError } from '../agents/errors.ts';
import type { Json } from '../workflows/json.ts';

/** The agents that a process knows. */
export interface Catalog {
  /** With the `source` that a run has pinned, the agent as it was then. */
  find(id: string, source?: Json): Promise<AgentDefinition | undefined>;
  list(): Promise<AgentDefinition[]>;
}

export function catalogOf(config: Config): Catalog {
  const agents = familyOf(config.agents ?? []);
  return { find: async (id) => agents.get(id), list: async () => [...agents.values()] };
}

export async function requireAgent(catalog: Catalog, id: string): Promise<AgentDefinition> {
  const agent = await catalog.find(id);
  if (agent) return agent;
  const known = (await catalog.list()).map((other) => other.id).join(', ') || 'none';
  throw new PerdureError('invalid_input', `There is no agent "${id}". Known agents: ${known}.`);
}
