// Makes `run_started`, for a new run, a fork or a retry. It pins the agent's definition and limits.
import { type AgentDefinition, modelsFor, modelsOf } from '../../agents/agent.ts';
import { needsApproval } from '../../agents/approval.ts';
import { PerdureError, withCode } from '../../agents/errors.ts';
import { readLimits } from '../../agents/limits.ts';
import type { Inherited } from '../../core/definition.ts';
import type { NewEvent, Of } from '../../core/events.ts';
import { limitsWithin } from '../../core/handoff.ts';
import type { RunArgs } from '../../core/run.ts';
import { initialState } from '../../core/state.ts';
import { attachAll } from '../../integrations/documents/attachments.ts';
import { INLINE } from '../../store/blobs.ts';
import type { Json } from '../../util/json.ts';
import { ruleFor } from '../approval.ts';
import type { RunContext } from '../context.ts';
import { guardTraits } from '../guards/list.ts';
import { newCallId } from '../model/reply.ts';
import { definitionOf } from './definition.ts';
import { loadFiles } from './files.ts';
import { lackingPrices, limitsOf } from './limits.ts';

/** The context of a run that is opening. It has no conversation yet. */
export type Opener = RunContext & { args: RunArgs; scheduled: boolean; holders?: string[]; inherited?: Inherited };
/** The run's first events, and the event that they follow. */
export type Opened = { head: string | null; events: NewEvent[] };

type Started = Of<NewEvent, 'run_started'>;

/** `input` is what the agent's schema makes of `raw`. */
export async function pin(opener: Opener, raw: Json, input: unknown, model?: string) {
  const { worker, args, run, agent, scheduled, holders, stash } = opener;
  const { definition, traits } = await definitionOf(opener, input, args.chat?.tools);
  const base = { ...definition, ...(model && { model }) };
  const models = await withCode('invalid_input', 'No model', () => modelsFor(agent, base));
  const { limits, runLimits } = limitsFor(opener);
  if (limits.cost !== undefined) {
    const usedBy = (member: AgentDefinition) => (member === agent ? models : modelsOf(member));
    for await (const lack of lackingPrices(worker.catalog, agent, usedBy))
      throw new PerdureError('invalid_input', lack);
  }

  const files = await attachAll(await loadFiles(opener, args.files), stash);
  const parent = run.parent === null ? undefined : await worker.store.runs.get(run.parent);
  if (parent) await worker.store.doubts.adopt(parent);
  const above = parent && worker.store.runs.stateOf(parent);
  if (scheduled || above?.traits.unattended) traits.unattended = true;
  if (args.parent?.flow) traits.belowFlow = true;
  if (agent.approval || above?.traits.gate) traits.gate = newCallId();
  const approval = await withCode('hook_error', 'approval threw', () => needsApproval(agent, input, opener.info));
  // A subagent keeps the rule of the run above it, so that sending a message to the subagent is no way round that rule.
  const rule = await ruleFor(opener, { ...above?.traits.rule, ...approval });
  if (rule) traits.rule = rule;
  const started: Started = {
    type: 'run_started',
    agent: agent.id,
    input: stash.keep(raw, INLINE.public, 'The input'),
    ...(files.length > 0 && { files }),
    ...(args.by && { by: args.by }),
    definition: stash.keep(base, 0),
    limits,
    traits: { ...traits, ...(await guardTraits(opener, opener.inherited)) },
    path: [...(above?.path ?? []), agent.id],
    ...(holders && { holders, runLimits }),
  };
  return { started, base, isGated: approval !== undefined };
}

/** The run has the limits of the agent that it names. Another agent that holds it can only lower them. */
export function limitsFor({ args, run, agent }: Pick<Opener, 'args' | 'run' | 'agent'>) {
  const runLimits = limitsOf(agent.handedFrom?.[0] ?? agent, args);
  const own = agent.id === run.agent ? {} : readLimits(agent.limits);
  return { runLimits, limits: limitsWithin(runLimits, own, initialState(run.id)) };
}
