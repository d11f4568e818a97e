// Checks a call of `transfer_to_ID`.
import type { AgentDefinition } from '../../agents/agent.ts';
import { needsApproval } from '../../agents/approval.ts';
import type { Call } from '../../core/call-types.ts';
import { takesInput } from '../../engine/handoffs.ts';
import { readInput } from '../../engine/runs/checks.ts';
import { INLINE } from '../../store/blobs.ts';
import type { JsonObject } from '../../util/json.ts';
import { ruleFor } from '../approval.ts';
import { heldBy, type RunContext } from '../context.ts';

/** Why the model cannot hand off to `target`, if it cannot. `earlier` are the calls before this one in the reply. */
export async function whyNoTransfer(
  { worker, run, conversation }: RunContext,
  target: AgentDefinition,
  earlier: Call[],
) {
  const first = earlier.find(({ via }) => via === 'handoff');
  if (first) return `Only one agent can take over, and ${first.name} came first.`;
  const { input } = await conversation();
  const fits = await takesInput(target, input, worker.store.runs.contextOf(run));
  return fits ? undefined : `The agent ${target.id} cannot take this kind of request.`;
}

/**
 * A hand-off to an agent with `approval` always asks, since its rule judges an input and cannot judge a conversation. The
 * rule still says who may decide, and the approver is shown the run's input. Handing back does not ask again.
 */
export async function howToTransfer(context: RunContext, target: AgentDefinition, given: unknown) {
  const { input, holders = [context.run.agent] } = await context.conversation();
  const how: Partial<Call> = { via: 'handoff', agent: target.id, readOnly: true, parallel: true };
  if (!target.approval || holders.includes(target.id)) return how;
  const { info } = await heldBy(context, [...holders, target.id]);
  const rule = await ruleFor(context, await needsApproval(target, await readInput(target, input), info));
  return {
    ...how,
    approval: true,
    ...(rule && { rule }),
    parsed: context.stash.keep({ ...(given as JsonObject), input }, INLINE.public),
  };
}
