import { PerdureError } from '../../agents/errors.ts';
import type { Batch, Done } from '../../workflows/contract.ts';
import { arrive, type Environment, infoOf } from '../environment.ts';
import { orAbort, untilStopped } from '../lifeline.ts';
import { safeMessage } from '../secrets.ts';

/** Hands the step that has just ended to the agent's `onStep`. */
export async function observe(env: Environment, batch: Batch): Promise<Done> {
  const { stored, run, agent, conversation } = await arrive(env, batch);
  const step = structuredClone((await conversation()).step!);
  const order = step.calls.map(({ id }) => id);
  step.results.sort((a, b) => order.indexOf(a.id) - order.indexOf(b.id));
  const notify = async () => agent.onStep?.(step, infoOf(run));
  await untilStopped(env, run, (signal) => orAbort(notify(), signal)).catch((error: unknown) => {
    throw new PerdureError('hook_error', `onStep threw: ${safeMessage(error, agent)}`);
  });
  return { ...stored, facts: [{ type: 'step_observed', step: step.step }] };
}
