import { type AgentDefinition, familyOf } from '../agents/agent.ts';
import type { Config } from '../agents/config.ts';
import { PerdureError } from '../agents/errors.ts';
import type { Knowledge } from '../agents/knowledge.ts';
import type { StandIns } from '../agents/stand-ins.ts';
import { fingerprintOf, knowledgeOf } from '../integrations/knowledge/definition.ts';
import type { PromptFolder } from '../integrations/prompts/folder.ts';
import { describeMistake, type Mistake } from '../integrations/prompts/mistakes.ts';
import type { RunRow } from '../store/database.ts';
import type { Json } from '../util/json.ts';

/** The agents that a process knows: those of the config, and prompt files with no mistakes. */
export interface Catalog {
  /** With the `source` that a run has pinned, it gives a prompt file's agent as it was when that run began. */
  find(id: string, source?: Json): Promise<AgentDefinition | undefined>;
  /** With `in code`, it does not load the prompt files. */
  list(which?: 'in code'): Promise<AgentDefinition[]>;
  /** Whether the config has the agent only inside another, and does not list it. */
  isOnlySubagent?(id: string): boolean;
  /** Throws for a run that this process must leave alone. */
  checkRun?(run: Pick<RunRow, 'agent' | 'root' | 'session'>): void;
  /** Set in the process that runs an eval. Returns what replaces the tools of one of that eval's runs. */
  standIns?(run: RunRow): StandIns | undefined;
  /** The mistakes in the prompt file with this id. */
  obstacles?(id: string): Promise<Mistake[]>;
}

export function catalogOf(config: Config): Catalog {
  const agents = familyOf(config.agents ?? []);
  const listed = new Set(config.agents?.map(({ id }) => id));
  const isOnlySubagent = (id: string) => agents.has(id) && !listed.has(id);
  if (!config.prompts)
    return { find: async (id) => agents.get(id), list: async () => [...agents.values()], isOnlySubagent };

  let loading: Promise<PromptFolder> | undefined;
  const files = () =>
    (loading ??= import('../integrations/prompts/folder.ts').then((module) => new module.PromptFolder(config, agents)));
  return {
    async find(id, source) {
      if (agents.has(id)) return agents.get(id);
      return source === undefined ? (await files()).find(id) : (await files()).restore(id, source);
    },
    async list(which) {
      if (which) return [...agents.values()];
      const folder = await files();
      const found = await Promise.all(folder.ids().map(async (id) => (agents.has(id) ? undefined : folder.find(id))));
      return [...agents.values(), ...found.filter((agent) => agent !== undefined)];
    },
    isOnlySubagent,
    obstacles: async (id) => (await files()).obstacles(id),
  };
}

export async function requireAgent(catalog: Catalog, id: string): Promise<AgentDefinition> {
  const agent = await catalog.find(id);
  if (agent) return agent;
  const obstacles = (await catalog.obstacles?.(id)) ?? [];
  if (obstacles.length > 0) throw new PerdureError('invalid_config', obstacles.map(describeMistake).join('\n'));
  const known = (await catalog.list()).map((other) => other.id).join(', ') || 'none';
  throw new PerdureError('invalid_input', `There is no agent "${id}". Known agents: ${known}.`);
}

export async function allKnowledge(catalog: Catalog): Promise<Knowledge[]> {
  return (await catalog.list()).flatMap(knowledgeOf);
}

/** The definition with this fingerprint, or else the only one of that name. */
export async function findKnowledge(catalog: Catalog, name: string, fingerprint?: string): Promise<Knowledge> {
  const all = await allKnowledge(catalog);
  const named = all.filter((knowledge) => knowledge.name === name);
  const exact = named.find((knowledge) => fingerprintOf(knowledge) === fingerprint);
  if (exact) return exact;
  if (new Set(named.map(fingerprintOf)).size > 1) {
    throw new PerdureError('invalid_config', `Two different definitions of knowledge are named "${name}".`);
  }
  if (named[0]) return named[0];
  const known = [...new Set(all.map((knowledge) => knowledge.name))].join(', ') || 'none';
  throw new PerdureError('not_found', `No agent has a knowledge named "${name}". Known: ${known}.`);
}
