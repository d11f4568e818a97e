// Adds up an eval's results, and decides whether it passes.
import { ANY_STEP } from '../flow-text.ts';
import type { EvalPlan, EvalResult, EvalTotals, ScorerTotals } from './types.ts';

/** Allows for floating-point error: the mean of ten scores of 0.1 comes out a little under 0.1. */
export const ROUNDING = 1e-9;

export const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Only 1 is a pass, so a lower score is never rounded up to 1. */
export function scoreText(score: number | null | undefined): string {
  if (score === null || score === undefined) return '–';
  return (score < 1 ? Math.min(score, 0.99) : score).toFixed(2);
}

/** Null if any cost is unknown. */
export function sumOfCosts(costs: (number | null)[]): number | null {
  return costs.reduce((sum, cost) => (sum === null || cost === null ? null : sum + cost), 0);
}

export function totalsOf({ thresholds, cases, repeat }: EvalPlan, results: EvalResult[]): EvalTotals {
  const scores = Object.entries(thresholds).map(([name, least]) => [name, scorerTotals(name, least, results)] as const);
  const problems = scores.flatMap(([name, { mean: score, threshold, passed, failed }]) => {
    if (score === null) return `"${name}" scored no case.`;
    if (score >= threshold - ROUNDING) return [];
    return threshold === 1
      ? `"${name}" failed ${failed} of ${passed + failed} checks.`
      : `"${name}" scored ${Number(score.toFixed(4))}, under its threshold of ${threshold}.`;
  });
  // A try that was erased counts as missing too, since it may have been a failure.
  const tries = cases * repeat;
  if (results.length < tries) problems.unshift(`${tries - results.length} of ${tries} tries have no result.`);

  const changes = results.flatMap((result) => result.changes ?? []);
  return {
    finished: results.length,
    failures: results.filter(({ failure }) => failure !== undefined).length,
    cost: sumOfCosts(results.flatMap(({ cost, judgeCost }) => [cost, judgeCost])),
    scores: Object.fromEntries(scores),
    simulated: simulatedIn(results),
    ...(changes.length > 0 && {
      changes: {
        calls: changes.filter(({ calls }) => calls).length,
        output: changes.filter(({ output }) => output !== undefined).length,
        cost: sumOfCosts(changes.map(({ cost }) => cost)),
      },
    }),
    problems,
  };
}

function scorerTotals(name: string, threshold: number, results: EvalResult[]): ScorerTotals {
  const given = results.flatMap(({ scores }) => scores[name] ?? []);
  const values = given.flatMap(({ score }) => score ?? []);
  const passed = values.filter((score) => score === 1).length;
  return {
    mean: values.length > 0 ? mean(values) : null,
    threshold,
    passed,
    failed: values.length - passed,
    errors: given.filter(({ error }) => error !== undefined).length,
    ...(given.some(({ modelLabelled }) => modelLabelled) && { modelLabelled: true }),
  };
}

/** The totals outlive erasure, and a step's name may hold a user's data. The name of a stand-in is in the eval's code. */
export const countedNameOf = ({ name, step, simulated }: EvalResult['calls'][number]) =>
  step && simulated !== 'standIn' ? ANY_STEP : name;

function simulatedIn(results: EvalResult[]): EvalTotals['simulated'] {
  const counts = new Map<string, EvalTotals['simulated'][string]>();
  for (const call of results.flatMap(({ calls }) => calls)) {
    const [name, { simulated }] = [countedNameOf(call), call];
    if (simulated) counts.set(name, { ...counts.get(name), [simulated]: (counts.get(name)?.[simulated] ?? 0) + 1 });
  }
  return Object.fromEntries(counts);
}
