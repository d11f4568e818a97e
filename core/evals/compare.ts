// Compares two evals case by case. Pairing removes the spread between easy and hard cases from the difference.
import { mean, ROUNDING } from './totals.ts';
import type { Baseline, CaseChange, Comparison, PairedDifference } from './types.ts';

/** How often an unchanged agent may be called worse, over all its scorers together: one tail of a 95% interval. */
const FALSE_ALARMS = 0.025;
/**
 * A difference is put down to chance if more than this many shuffles give one as large. The number of shuffles is this
 * divided by the significance level, so the p-value is about as precise at every level.
 */
const SHUFFLES_BEYOND = 50;

type Try = Baseline['results'][number];
/** One case's values in each eval, one for each repeat. */
type Pair = { id: string; baseline: number[]; current: number[] };

/** The paired differences between two evals, over the cases that both have. */
export function compare(baseline: Baseline, current: Baseline): Comparison {
  const [before, after] = [byCase(baseline), byCase(current)];
  const shared = [...after.keys()].filter((id) => before.has(id));
  function pairsOf(valueOf: (result: Try) => number | null | undefined): Pair[] {
    const values = (tries: Try[]) => tries.flatMap((result) => valueOf(result) ?? []);
    return shared
      .map((id) => ({ id, baseline: values(before.get(id)!), current: values(after.get(id)!) }))
      .filter((pair) => pair.baseline.length > 0 && pair.current.length > 0);
  }

  const names = new Set(current.results.flatMap(({ scores }) => Object.keys(scores)));
  const scorers = [...names]
    .map((name) => ({ name, pairs: pairsOf(({ scores }) => scores[name]?.score) }))
    .filter(({ pairs }) => pairs.length > 0);
  // Each scorer whose scores vary is another chance of a false alarm, so they share the allowance (Bonferroni).
  const level = FALSE_ALARMS / Math.max(scorers.filter(({ pairs }) => pairs.some(varies)).length, 1);
  const changes = scorers.flatMap(({ name, pairs }) =>
    pairs.map((pair) => ({ case: pair.id, scorer: name, baseline: mean(pair.baseline), current: mean(pair.current) })),
  );
  const gain = (change: CaseChange) => change.current - change.baseline;
  const costs = pairsOf(({ cost }) => cost);
  return {
    baseline: headOf(baseline),
    current: headOf(current),
    cases: {
      paired: shared.length,
      onlyBaseline: before.size - shared.length,
      onlyCurrent: after.size - shared.length,
    },
    scores: Object.fromEntries(
      scorers.map(({ name, pairs }) => [name, { ...differenceOf(pairs), verdict: verdictOn(pairs, level) }]),
    ),
    ...(costs.length > 0 && { cost: differenceOf(costs) }),
    worse: changes.filter((change) => gain(change) < -ROUNDING).sort((a, b) => gain(a) - gain(b)),
    better: changes.filter((change) => gain(change) > ROUNDING).sort((a, b) => gain(b) - gain(a)),
  };
}

/** Why the comparison fails the gate. One that compares nothing fails too, since it could never find a regression. */
export function regressionsIn({ scores }: Comparison): string[] {
  if (Object.keys(scores).length === 0) return ['The baseline has no case and scorer in common with this eval.'];
  return Object.entries(scores).flatMap(([name, { verdict, baseline, current }]) =>
    verdict === 'worse' ? `"${name}" fell from ${baseline.toFixed(2)} to ${current.toFixed(2)}.` : [],
  );
}

export const headOf = ({ id, name, model, label }: Baseline) => ({
  id,
  name,
  ...(model && { model }),
  ...(label && { label }),
});

function byCase({ results }: Baseline): Map<string, Try[]> {
  return Map.groupBy(results, (result) => result.case);
}

const gainIn = ({ baseline, current }: Pair) => mean(current) - mean(baseline);
const varies = ({ baseline, current }: Pair) => new Set([...baseline, ...current]).size > 1;

/** Student's t interval over the cases. Repeats of a case are not independent of each other, so they count as one. */
function differenceOf(pairs: Pair[]): PairedDifference {
  const gains = pairs.map(gainIn);
  const [cases, difference] = [pairs.length, mean(gains)];
  const standardError = Math.sqrt(mean(gains.map((gain) => (gain - difference) ** 2)) / (cases - 1));
  const margin = tQuantile(cases - 1) * standardError;
  return {
    cases,
    baseline: mean(pairs.map(({ baseline }) => mean(baseline))),
    current: mean(pairs.map(({ current }) => mean(current))),
    difference,
    interval: cases > 1 ? [difference - margin, difference + margin] : null,
  };
}

/** The 97.5th percentile of Student's t: a table up to 4 degrees of freedom, and the Cornish-Fisher series above. */
function tQuantile(freedom: number): number {
  const series = 1.959964 + 2.372272 / freedom + 2.822499 / freedom ** 2 + 2.55585 / freedom ** 3 + 1.59 / freedom ** 4;
  return [12.706, 4.303, 3.182, 2.776][freedom - 1] ?? series;
}

/**
 * A permutation test. If the agent has not changed, any of a case's scores could as well have come from the other eval.
 * So this deals each case's scores out again at random, and counts how often that gives as large a difference. Unlike
 * the t interval, it is valid for a few cases with scores of 0 and 1.
 */
function verdictOn(pairs: Pair[], level: number): 'worse' | 'better' | 'unclear' {
  const varying = pairs.filter(varies);
  const observed = varying.reduce((sum, pair) => sum + gainIn(pair), 0);
  const decks = varying.map(({ baseline, current }) => ({ scores: [...current, ...baseline], dealt: current.length }));
  const random = seeded(2_463_534_242);
  const shuffles = Math.round(SHUFFLES_BEYOND / level);
  let asLarge = 1;
  for (let shuffle = 0; shuffle < shuffles; shuffle++) {
    const gain = decks.reduce((sum, { scores, dealt }) => sum + randomGain(scores, dealt, random), 0);
    if (gain * Math.sign(observed) >= Math.abs(observed) - ROUNDING) asLarge++;
    if (asLarge > SHUFFLES_BEYOND) return 'unclear';
  }
  return observed < 0 ? 'worse' : 'better';
}

/** The mean of `dealt` scores that are drawn at random, less the mean of the others. */
function randomGain(scores: number[], dealt: number, random: () => number): number {
  let [gain, toDraw] = [0, dealt];
  for (let index = 0; index < scores.length; index++) {
    const isDrawn = random() * (scores.length - index) < toDraw;
    gain += isDrawn ? scores[index]! / dealt : -scores[index]! / (scores.length - dealt);
    if (isDrawn) toDraw--;
  }
  return gain;
}

/** Marsaglia's xorshift generator. With a fixed seed, the same two evals always get the same verdict. */
export function seeded(seed: number): () => number {
  const state = Int32Array.of(seed);
  return () => {
    state[0]! ^= state[0]! << 13;
    state[0]! ^= state[0]! >>> 17;
    state[0]! ^= state[0]! << 5;
    return (state[0]! >>> 0) / 2 ** 32;
  };
}
