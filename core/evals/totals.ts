// Adds up an eval's results, and decides whether it passes.
import type { EvalPlan, EvalResult, EvalTotals, ScorerTotals } from './types.ts';

/** A mean such as that of ten scores of 0.1 is a little under its true value. */
export const ROUNDING = 1e-9;

export const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Null if any cost is unknown. */
export function sumOfCosts(costs: (number | null)[]): number | null {
  return costs.reduce((sum, cost) => (sum === null || cost === null ? null : sum + cost), 0);
}

/** `unfinished` is the number of tries that have no result. */
export function totalsOf({ thresholds }: EvalPlan, results: EvalResult[], unfinished: number): EvalTotals {
  const scores = Object.entries(thresholds).map(([name, least]) => [name, scorerTotals(name, least, results)] as const);
  const problems = scores.flatMap(([name, { mean: score, threshold, passed, failed }]) => {
    if (score === null) return `"${name}" scored no case.`;
    if (score >= threshold - ROUNDING) return [];
    return threshold === 1
      ? `"${name}" failed ${failed} of ${passed + failed} checks.`
      : `"${name}" scored ${Number(score.toFixed(4))}, under its threshold of ${threshold}.`;
  });
  if (unfinished > 0) problems.unshift(`${unfinished} of ${unfinished + results.length} tries have no result.`);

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

function simulatedIn(results: EvalResult[]): EvalTotals['simulated'] {
  const counts = new Map<string, EvalTotals['simulated'][string]>();
  for (const { name, simulated } of results.flatMap(({ calls }) => calls)) {
    if (simulated) counts.set(name, { ...counts.get(name), [simulated]: (counts.get(name)?.[simulated] ?? 0) + 1 });
  }
  return Object.fromEntries(counts);
}
