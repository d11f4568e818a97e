// A flow acts on what `f.waitFor` gives it, such as news of a payment. So the value comes from the application or an admin,
// and never from the run's own user.
import type { RunSummary } from '../client/summaries.ts';
import type { Pending } from '../core/pending.ts';
import { forbidden, type View } from './tenant.ts';

export const isWaitFor = ({ kind, flow }: Pending) => kind === 'memory' && Boolean(flow);

/** Throws if a value that a user provides under this key could reach a flow. */
export async function checkProvide(backend: View, run: RunSummary, key: string): Promise<void> {
  const waiting = run.pending.filter(({ keys }) => keys?.includes(key));
  if (waiting.length > 0 ? waiting.some(isWaitFor) : await mayReachFlow(backend, run))
    throw forbidden('Only an admin or the API key may provide a value that a flow could take.');
}

/** A subagent's wait may begin just after the check, so every flow that the agent can call counts. */
async function mayReachFlow(backend: View, { flow, agent, parent }: RunSummary): Promise<boolean> {
  if (flow) return true;
  const known = new Map((await backend.agents()).map((one) => [one.id, one]));
  // The config does not list a subagent that a flow's function has made, so what that can call is unknown.
  if (parent !== undefined && !known.has(agent)) return true;
  const reached = new Set([agent]);
  for (const id of reached) {
    const { agents = [], handoffs = [] } = known.get(id) ?? {};
    for (const other of [...agents, ...handoffs]) reached.add(other);
  }
  return [...reached].some((id) => known.get(id)?.flow);
}
