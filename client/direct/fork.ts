import { type AgentDefinition, everyModelOf } from '../../agents/agent.ts';
import { readContext } from '../../agents/context.ts';
import { hasCode, PerdureError } from '../../agents/errors.ts';
import { modelName, toModel } from '../../agents/model.ts';
import type { Engine } from '../../engine/engine.ts';
import { possibleHolders } from '../../engine/handoffs.ts';
import { readArgs, readInput } from '../../engine/runs/checks.ts';
import { INLINE } from '../../store/blobs.ts';
import { evalMarkOf } from '../../store/runs.ts';
import type { ForkOptions } from '../backend.ts';
import { findRun, isFlow } from './find.ts';
import { launch } from './launch.ts';

export async function fork(engine: Engine, from: string, options: ForkOptions) {
  const { id, step, message, model, limits, by } = options;
  const source = await findRun(engine, from);
  if (await isFlow(engine, source))
    throw new PerdureError('invalid_input', `Run ${from} is a flow, and has no conversation to fork.`);
  const { steps } = engine.store.runs.stateOf(source);
  if (step !== undefined && !(Number.isInteger(step) && step >= 0 && step <= steps)) {
    throw new PerdureError('invalid_input', `Run ${from} can be forked at steps 0 to ${steps}, not at ${step}.`);
  }
  if (message !== undefined) await readInput(undefined, message);
  const agent = await engine.catalog.find(source.agent);
  if (agent && model !== undefined) checkForkModel(await possibleHolders(engine.catalog, agent), model);
  await readContext(agent, engine.store.runs.contextOf(source));
  const stash = engine.store.blobs.stash();
  const input = message === undefined ? undefined : stash.keep(message, INLINE.public, 'The message');
  const args = {
    agent: source.agent,
    user: source.user,
    tenant: source.tenant,
    by,
    input,
    limits,
    eval: evalMarkOf(source),
  };
  const forkAt = (at: number) => launch(engine, id, readArgs({ ...args, fork: { run: from, step: at, model } }), stash);
  return forkAt(step ?? steps).catch(async (error: unknown) => {
    if (id === undefined || step !== undefined || !hasCode(error, 'conflict')) throw error;
    // This may be a repeat of a fork of "all steps", made when the run had fewer.
    const earlier = await findRun(engine, id).catch(() => undefined);
    const { fork: first } = earlier ? await engine.store.runs.sourceOf(earlier) : {};
    if (!first) throw error;
    return forkAt(first.step);
  });
}

/** `agents` are those that may have the run at the step that it is forked from. */
export function checkForkModel(agents: AgentDefinition[], model: string): void {
  // Only the worker knows which models a function gives.
  if (agents.some((agent) => typeof agent.model === 'function')) return;
  const own = [...new Set(agents.flatMap(everyModelOf).map(modelName))];
  try {
    if (!own.includes(model)) toModel(model);
  } catch {
    const choices = `Use one of the agent's (${own.join(', ')}), or openai/ID or anthropic/ID.`;
    throw new PerdureError('invalid_input', `There is no model "${model}". ${choices}`);
  }
}
