import assert from 'node:assert/strict';
import { compare, regressionsIn, seeded } from '../../core/evals/compare.ts';

/** An eval with one scorer. Each case is its score, or its list of scores. */
const evalOf = (...cases) => ({
  id: 'e',
  name: 'e',
  results: cases.flatMap((scores, id) =>
    [scores].flat().map((score) => ({ case: `${id}`, scores: { right: { score } }, cost: 0 })),
  ),
});
const times = (count, value) => Array.from({ length: count }, typeof value === 'function' ? value : () => value);

/** Compares two evals of an agent that passes each case with a chance of its own. The second is worse by `loss`. */
function simulate(random, { cases, repeat = 1, scorers = 1, loss = 0 }) {
  const chances = times(cases, () => 0.4 + 0.6 * random());
  const run = (less) => ({
    id: 'e',
    name: 'e',
    results: chances.flatMap((chance, id) =>
      times(repeat, () => ({
        case: `${id}`,
        cost: 0,
        scores: Object.fromEntries(times(scorers, (_, name) => [name, { score: Number(random() < chance - less) }])),
      })),
    ),
  });
  return compare(run(0), run(loss));
}
const shareOf = (items, test) => items.filter(test).length / items.length;
const fails = (comparison) => regressionsIn(comparison).length > 0;

describe('a comparison', () => {
  for (const shape of [{ cases: 50 }, { cases: 30, scorers: 5 }, { cases: 5, repeat: 10, scorers: 2 }]) {
    it(`fails an unchanged noisy agent at most 5 times in 100, with ${JSON.stringify(shape)}`, () => {
      const random = seeded(20_270_102);
      const comparisons = times(400, () => simulate(random, shape));
      assert.ok(shareOf(comparisons, ({ worse }) => worse.length > 0) > 0.9, 'The agent is not noisy.');
      const share = shareOf(comparisons, fails);
      assert.ok(share <= 0.05, `${share}`);
    });
  }

  it('fails a noisy agent that is worse, and has the true difference in 95 of 100 intervals', () => {
    const random = seeded(7_654_321);
    const worse = times(40, () => simulate(random, { cases: 100, repeat: 3, loss: 0.15 }));
    assert.ok(shareOf(worse, fails) >= 0.9);
    const intervals = times(400, () => simulate(random, { cases: 30, loss: 0.03 }).scores[0].interval);
    const covered = shareOf(intervals, ([low, high]) => low <= -0.03 && -0.03 <= high);
    assert.ok(covered > 0.92 && covered < 0.98, `${covered}`);
  });

  it("gives the paired t interval of Student's sleep data", () => {
    const first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2];
    const second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4];
    const { difference, interval, verdict } = compare(evalOf(...first), evalOf(...second)).scores.right;
    assert.deepEqual(
      [[difference, ...interval].map((value) => value.toFixed(4)), verdict],
      [['1.5800', '0.7001', '2.4599'], 'better'],
    );
  });

  it('needs six cases that got worse, or repeats of one', () => {
    const verdict = (cases, repeat) =>
      compare(evalOf(...times(cases, times(repeat, 1))), evalOf(...times(cases, times(repeat, 0)))).scores.right
        .verdict;
    assert.deepEqual(
      [verdict(5, 1), verdict(6, 1), verdict(1, 3), verdict(1, 4)],
      ['unclear', 'worse', 'unclear', 'worse'],
    );
  });

  it('pairs only what both have, and fails if that is nothing', () => {
    const { cases, scores, worse } = compare(evalOf(1, 1, null), evalOf([1, 0], 0, 0, 0));
    assert.deepEqual([cases, scores.right.cases], [{ paired: 3, onlyBaseline: 0, onlyCurrent: 1 }, 2]);
    assert.deepEqual(
      worse.map((change) => [change.case, change.current]),
      [
        ['1', 0],
        ['0', 0.5],
      ],
    );
    assert.match(regressionsIn(compare(evalOf(), evalOf(1)))[0], /no case and scorer in common/);
  });
});
