import type { Failure } from './failure.ts';
import { loweredBy } from './handoff.ts';
import type { Budget } from './limits.ts';
import type { State } from './state.ts';
import { spentBy } from './status.ts';
import { totalTokens } from './usage.ts';

/**
 * Fails the run once it has spent its tokens or dollars. The cost of a model call is known only afterwards, so each run
 * of a tree can overshoot by one call.
 */
export function overBudget(state: State): Failure | undefined {
  const [{ limits }, usage] = [state, spentBy(state)];
  const spent = (what: string, name: keyof Budget = 'cost'): Failure => ({
    code: 'budget_limit',
    message: `The run has spent ${what}.${loweredBy(state, name)}`,
  });
  if (limits.tokens !== undefined && totalTokens(usage) >= limits.tokens) {
    return spent(`${totalTokens(usage)} tokens, and its limit is ${limits.tokens}`, 'tokens');
  }
  if (limits.cost === undefined) return undefined;
  if (usage.cost === null) return spent(`an unknown amount, so it cannot keep its limit of $${limits.cost}`);
  return usage.cost >= limits.cost ? spent(`$${usage.cost.toFixed(4)}, and its limit is $${limits.cost}`) : undefined;
}

/**
 * The budget for the next subagent: what is left, less what running subagents were given, split among those yet to
 * start.
 */
export function shareOfBudget(state: State): Budget {
  const [{ limits, calls }, usage] = [state, spentBy(state)];
  const unstarted = calls.filter((call) => call.via === 'agent' && !call.running).length;
  const share = (kind: keyof Budget, limit: number, spent: number) =>
    calls.reduce((left, call) => left - (call.budget?.[kind] ?? 0), limit - spent) / unstarted;
  return {
    ...(limits.tokens !== undefined && { tokens: Math.floor(share('tokens', limits.tokens, totalTokens(usage))) }),
    ...(limits.cost !== undefined && { cost: share('cost', limits.cost, usage.cost ?? 0) }),
  };
}

/** False while the subagents that are running have been given all that is left, apart from rounding. */
export function hasBudgetToShare(state: State): boolean {
  const { tokens, cost } = state.limits;
  if (tokens === undefined && cost === undefined) return true;
  const shares = Object.values(shareOfBudget(state));
  return shares.every((share) => share > 1e-9) || !state.calls.some(({ budget }) => budget);
}
