// A run's first event, however it begins.
import { type AgentDefinition, modelsOf } from '../../agents/agent.ts';
import { blame, PerdureError } from '../../agents/errors.ts';
import { INLINE, type Stash } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import type { RunArgs } from '../../workflows/contract.ts';
import type { Fact, Of } from '../../workflows/events.ts';
import { asText, type Json } from '../../workflows/json.ts';
import type { Environment } from '../environment.ts';
import { attach, fileOf } from '../files.ts';
import { modelsFor } from '../steps/ask.ts';
import { newCallId } from '../steps/judge.ts';
import { definitionOf, lackingPrices, limitsOf } from './definition.ts';

export type Opener = {
  env: Environment;
  args: RunArgs;
  run: RunRow;
  agent: AgentDefinition;
  scheduled: boolean;
  stash: Stash;
};

/** The run's first events, and the event that they follow. */
export type Opened = { head: string | null; facts: Fact[] };

type Started = Of<Fact, 'run_started'>;

/** `input` is what the agent's schema makes of `raw`. */
export async function pin(
  { env, args, run, agent, scheduled, stash }: Opener,
  raw: Json,
  input: unknown,
  model?: string,
) {
  const { definition, traits } = await definitionOf(env, agent, run, input);
  const base = { ...definition, ...(model && { model }) };
  const models = await blame('invalid_input', 'No model', () => modelsFor(agent, base));
  const limits = limitsOf(agent, args);
  if (limits.cost !== undefined) {
    const usedBy = (member: AgentDefinition) => (member === agent ? models : modelsOf(member));
    for await (const lack of lackingPrices(env.catalog, agent, usedBy)) throw new PerdureError('invalid_input', lack);
  }

  const files = [];
  for (const { name, data } of args.files ?? []) {
    files.push(await attach(fileOf(name, asText(await env.store.blobs.load(run.scope, data))), stash));
  }
  const parent = run.parent === null ? undefined : await env.store.runs.get(run.parent);
  if (parent) await env.store.doubts.adopt(parent);
  const above = parent && env.store.runs.stateOf(parent);
  if (scheduled || above?.traits.unattended) traits.unattended = true;
  if (agent.approval || above?.traits.gate) traits.gate = newCallId();
  const started: Started = {
    type: 'run_started',
    agent: agent.id,
    input: stash.keep(raw, INLINE.public, 'The input'),
    ...(files.length > 0 && { files }),
    ...(args.by && { by: args.by }),
    definition: stash.keep(base, 0),
    limits,
    traits,
    path: [...(above?.path ?? []), agent.id],
  };
  return { started, base };
}
