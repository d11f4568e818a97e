// What a run pins when it opens.
import { type AgentDefinition, idOf } from '../../agents/agent.ts';
import { blame } from '../../agents/errors.ts';
import { type Model, modelName } from '../../agents/model.ts';
import { answerSchemaOf, jsonSchemaOf } from '../../agents/schema.ts';
import type { RunRow } from '../../store/database.ts';
import type { RunArgs } from '../../workflows/contract.ts';
import type { Definition, Traits } from '../../workflows/events.ts';
import { DEFAULT_LIMITS, type Limits, readLimits } from '../../workflows/limits.ts';
import { type Catalog, requireAgent } from '../catalog.ts';
import { type Environment, infoOf } from '../environment.ts';
import { hasPrice } from '../models/index.ts';
import { equipmentOf, subagentsOf, toolkitsOf } from '../tools/equipment.ts';
import { READ_MORE } from '../tools/read-more.ts';

const NO_INPUT = { type: 'object', properties: {} };

export async function definitionOf(env: Environment, agent: AgentDefinition, run: RunRow, input: unknown) {
  for (const child of agent.agents ?? []) await requireAgent(env.catalog, idOf(child));
  const equipment = await blame('hook_error', 'The tools could not be listed', () => equipmentOf(env, agent, run));
  equipment.delete(READ_MORE.name);
  const definition: Definition = {
    instructions: await instructionsOf(env, agent, run, input),
    tools: [...equipment].map(([name, tool]) => ({
      name,
      description: tool.description ?? '',
      input: tool.input ? jsonSchemaOf(tool.input) : NO_INPUT,
    })),
    ...(agent.output && { output: answerSchemaOf(agent.output) }),
    ...(agent.source !== undefined && { source: agent.source }),
  };
  const keys = [...equipment.values()].flatMap((tool) => tool.waitFor ?? []);
  const traits: Traits = {
    ...env.traits,
    ...(agent.turns && { turns: true }),
    ...(agent.onStep && { onStep: true }),
    ...(agent.lastAnswer && { lastAnswer: true }),
    ...(keys.length > 0 && { keys: Object.fromEntries(keys.map((key) => [key, false])) }),
  };
  return { definition, traits };
}

/** `own` stands in for the agent's instructions. What its toolkits and options add stays. */
export async function instructionsOf(
  env: Environment,
  agent: AgentDefinition,
  run: RunRow,
  input: unknown,
  own?: string,
) {
  const given = own ?? agent.instructions ?? '';
  const written = await blame('hook_error', 'instructions threw', () =>
    typeof given === 'function' ? given({ ...infoOf(run), input }) : given,
  );
  const parts = [
    [written].flat().join('\n'),
    ...(await toolkitsOf(env, agent)).map((toolkit) => toolkit.instructions),
    agent.markdown && 'Write your answers in Markdown.',
  ];
  return parts.filter(Boolean).join('\n\n');
}

export function limitsOf(agent: AgentDefinition, { limits, parent }: RunArgs): Limits {
  const merged = { ...DEFAULT_LIMITS, ...readLimits(agent.limits), ...readLimits(limits) };
  for (const name of ['tokens', 'cost', 'depth', 'wait'] as const) {
    const cap = parent?.caps[name];
    if (cap !== undefined) merged[name] = Math.min(cap, merged[name] ?? Infinity);
  }
  return merged;
}

/** A cost limit can be kept only if every model that the run may use has a price, its subagents' too. */
export async function* lackingPrices(
  catalog: Catalog,
  agent: AgentDefinition,
  usedBy: (member: AgentDefinition) => Model[],
) {
  const family = new Map([[agent.id, agent]]);
  for (const member of family.values()) {
    for (const child of await subagentsOf(catalog, member)) if (!family.has(child.id)) family.set(child.id, child);
  }
  for (const model of [...family.values()].flatMap(usedBy)) {
    const fix = "Give it in the model's settings, as price: { input, output } in dollars per million tokens.";
    if (!(await hasPrice(model))) yield `limits.cost needs the price of ${modelName(model)}. ${fix}`;
  }
}
