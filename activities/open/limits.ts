// The limits that a run pins when it opens, and the prices that a limit on cost needs.
import { type AgentDefinition, guardModelsOf } from '../../agents/agent.ts';
import { readLimits } from '../../agents/limits.ts';
import { type Model, modelName } from '../../agents/model.ts';
import { DEFAULT_LIMITS, FLOW_LIMITS, type Limits } from '../../core/limits.ts';
import type { RunArgs } from '../../core/run.ts';
import type { Catalog } from '../../engine/catalog.ts';
import { targetsOf } from '../../engine/handoffs.ts';
import { subagentsOf } from '../../engine/toolset.ts';
import { hasPrice } from '../../integrations/models/index.ts';

export function limitsOf(agent: AgentDefinition, { limits, parent }: RunArgs): Limits {
  const merged = { ...(agent.flow ? FLOW_LIMITS : DEFAULT_LIMITS), ...readLimits(agent.limits), ...readLimits(limits) };
  for (const name of ['tokens', 'cost', 'depth', 'wait'] as const) {
    const cap = parent?.caps[name];
    if (cap !== undefined) merged[name] = Math.min(cap, merged[name] ?? Infinity);
  }
  return merged;
}

/**
 * Yields a message for each model, of the agent, its subagents or its hand-offs, whose price is unknown.
 * `limits.cost` needs them all.
 */
export async function* lackingPrices(
  catalog: Catalog,
  agent: AgentDefinition,
  usedBy: (member: AgentDefinition) => Model[],
  needer = 'limits.cost',
) {
  const family = new Map([[agent.id, agent]]);
  for (const member of family.values()) {
    const others = [...(await subagentsOf(catalog, member)), ...(await targetsOf(catalog, member))];
    for (const other of others) if (!family.has(other.id)) family.set(other.id, other);
  }
  for (const model of [...family.values()].flatMap((member) => [...usedBy(member), ...guardModelsOf(member)])) {
    const fix = "Give it in the model's settings, as price: { input, output } in dollars per million tokens.";
    if (!(await hasPrice(model))) yield `${needer} needs the price of ${modelName(model)}. ${fix}`;
  }
}
