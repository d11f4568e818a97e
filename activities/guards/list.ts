// Which guards apply to a run. A subagent's events reach the same readers as its parent's, so it has its parent's guards
// too. After a hand-off, what people send still passes the input guards of the agents that handed the run on.
import type { AgentDefinition } from '../../agents/agent.ts';
import { contextFor } from '../../agents/context.ts';
import { PerdureError } from '../../agents/errors.ts';
import { CHECKS, type Guard } from '../../agents/guard.ts';
import type { RunInfo } from '../../agents/tool.ts';
import type { Inherited, Traits } from '../../core/definition.ts';
import type { RunArgs } from '../../core/run.ts';
import type { RunContext, WorkerContext } from '../context.ts';

type Context = Pick<RunContext, 'worker' | 'run' | 'agent'>;

/** A guard as it applies to one run. `context` is the run's, as the schema of the guard's own agent gives it. */
export type Applied = Guard & { original: Guard; context: RunInfo['context'] };

/**
 * Input meets the guards of the first agent first, so that a later agent's guard cannot send a model what an earlier one
 * removes. For the other checks, the agent's own guards come first. Guards come from today's code, and are not pinned.
 * `holders` are the agents that have had this run's conversation, in order.
 */
export async function guardsOf(
  context: Context,
  { above = [], before = [] } = inheritedIn(context),
  holders: string[] = [],
): Promise<Applied[]> {
  const { worker, agent } = context;
  const find = async (id: string) => {
    const found = await worker.catalog.find(id);
    // This error is retried: another worker may have the agent, or the next deploy may.
    if (!found) throw new PerdureError('unavailable', `This worker has no agent "${id}", whose guards apply here.`);
    return found;
  };
  const guardsIn = async (agents: AgentDefinition[]) =>
    withoutRepeats((await Promise.all(agents.map((one) => guardsBy(context, one)))).flat());
  const earlier = await Promise.all([...before, ...above.toReversed(), ...holders].map(find));
  const onInput = await guardsIn([...earlier, ...(agent.handedFrom ?? []), agent]);
  const onTheRest = await guardsIn([agent, ...(await Promise.all(above.map(find)))]);
  return [
    ...onInput.flatMap((guard) =>
      guard.input ? { ...guard, reply: undefined, call: undefined, result: undefined } : [],
    ),
    ...onTheRest.map((guard) => ({ ...guard, input: undefined })),
  ];
}

export async function guardsBy({ worker, run }: Context, agent: AgentDefinition): Promise<Applied[]> {
  if (!agent.guards?.length) return [];
  const context = await contextFor(agent, worker.store.runs.contextOf(run));
  return agent.guards.map((guard) => ({ ...guard, original: guard, context }));
}

export function withoutRepeats(guards: Applied[]): Applied[] {
  return guards.filter((guard, index) => guards.findIndex(({ original }) => original === guard.original) === index);
}

/** Only a subagent, or a run that goes on from one, inherits guards. */
function inheritedIn({ worker, run }: Context): Inherited {
  return ((run.parent !== null || run.source !== null) && worker.store.runs.stateOf(run).traits.guards) || {};
}

/** What a run that is opening inherits. */
export async function inheritedBy({ store }: WorkerContext, { parent, fork, retry }: RunArgs): Promise<Inherited> {
  const from = parent ?? fork ?? retry;
  const row = from && (await store.runs.get(from.run));
  const state = row && store.runs.stateOf(row);
  if (!state?.traits.guards) return {};
  const { above = [], before = [] } = state.traits.guards;
  if (!parent) return { above, before };
  const holders = state.holders ?? [row!.agent];
  return {
    above: [...new Set([holders.at(-1)!, ...above])],
    before: [...new Set([...holders.slice(0, -1), ...before])],
  };
}

/** What the workflow is told of a run's guards. */
export async function guardTraits(context: Context, { above = [], before = [] }: Inherited = {}): Promise<Traits> {
  const guards = await guardsOf(context, { above, before });
  if (guards.length === 0) return {};
  const names = CHECKS.map((on) => [on, guards.filter((one) => one[on]).map(({ name }) => name)] as const);
  const lists = [...names, ...Object.entries({ above, before })];
  return { guards: Object.fromEntries(lists.filter(([, list]) => list.length > 0)) };
}
