// An eval's report as text, for a terminal.
import { countedNameOf, scoreText, sumOfCosts } from '../../core/evals/totals.ts';
import type { Comparison, EvalResult, EvalSummary, PairedDifference } from '../../core/evals/types.ts';
import { preview } from '../../core/ref.ts';
import { count } from '../../util/text.ts';
import { table } from '../table.ts';
import type { Evaluated } from '../../testing/evals/evaluate.ts';
import { listCalls } from '../../testing/evals/scorers.ts';

/** The most cases that each part of the report shows. */
const SHOWN = 10;
const SIMULATED = { standIn: 'a stand-in', recorded: 'a recorded result', placeholder: 'a placeholder' };

export const dollars = (cost: number | null) => (cost === null ? 'unknown' : `$${Number(cost.toPrecision(3))}`);
const indent = (text: string) => text.replace(/^/gm, '  ');

function part<Item>(title: string, items: Item[], show: (item: Item) => string): string[] {
  const more = items.length > SHOWN ? [`and ${items.length - SHOWN} more`] : [];
  return items.length > 0 ? [`${title}\n${indent([...items.slice(0, SHOWN).map(show), ...more].join('\n'))}`] : [];
}

export function reportText(report: Evaluated): string {
  const { name, id, model, cases, repeat, cost, results, comparison, problems, state } = report;
  const size = count(cases, 'case') + (repeat > 1 ? ` × ${repeat}` : '');
  const failing = results.filter((result) => failedChecks(result).length > 0);
  return [
    `${name} (${[id, model, size, `cost ${dollars(cost)}`].filter(Boolean).join(', ')})\n${indent(scoreTable(report))}`,
    ...simulatedLines(report),
    ...part('Failed checks', failing, (result) => `${headOf(result)}\n${indent(failedChecks(result).join('\n'))}`),
    ...changeLines(report),
    ...(comparison ? comparisonLines(comparison, results) : []),
    state === 'passed'
      ? 'Passed.'
      : `${state === 'failed' ? 'Failed' : `Not finished (${state})`}. ${problems.join(' ')}`,
  ].join('\n\n');
}

function scoreTable({ scores }: EvalSummary): string {
  const rows = Object.entries(scores).map(([name, { mean, threshold, passed, failed, errors, modelLabelled }]) => {
    const notes = [errors > 0 && count(errors, 'error'), modelLabelled && 'model-labelled'];
    return [name, scoreText(mean), String(threshold), `${passed}/${passed + failed}`, notes.filter(Boolean).join(', ')];
  });
  return table(['SCORER', 'MEAN', 'THRESHOLD', 'PASSED', ''], rows);
}

function simulatedLines({ simulated, results }: Evaluated): string[] {
  const calls = Map.groupBy(
    results.flatMap((result) => result.calls.filter((call) => call.simulated)),
    countedNameOf,
  );
  const lines = Object.entries(simulated).map(([tool, counts]) => {
    const kinds = Object.entries(counts) as [keyof typeof SIMULATED, number][];
    // The totals count a flow's steps together, but the results have their names.
    const names = [...new Set(calls.get(tool)?.map(({ name }) => name))].join(', ') || tool;
    const got = kinds.map(([kind, times]) => `${count(times, 'call')} got ${SIMULATED[kind]}`);
    return `${preview(names, 200)}: ${got.join(', ')}`;
  });
  return lines.length > 0 ? [`Tools that did not really run\n${indent(lines.join('\n'))}`] : [];
}

const headOf = ({ input, runs }: EvalResult) =>
  `${preview(input, 70)}${runs.length > 0 ? `  (run ${runs.at(-1)})` : ''}`;

/** One line for each check that the result did not pass, or one for the failure of its run. */
export function failedChecks({ failure, scores }: EvalResult): string[] {
  if (failure !== undefined) return [`The run failed with ${preview(failure, 1000)}`];
  return Object.entries(scores).flatMap(([name, { score, reason = '', error = reason }]) =>
    score === null || score === 1
      ? []
      : `${name}: ${Number(Math.min(score, 0.999).toFixed(3))}${error && `. ${error}`}`,
  );
}

function changeLines({ changes: totals, results }: Evaluated): string[] {
  if (!totals) return [];
  const tried = results.filter(({ changes }) => changes);
  const counts = `of ${count(tried.length, 'try', 'tries')}, ${totals.calls} made other calls and ${totals.output} gave another answer`;
  const now = sumOfCosts(tried.map(({ cost }) => cost));
  const title = `Against the stored runs: ${counts}. Cost ${dollars(now)}, was ${dollars(totals.cost)}.`;
  // Other calls matter more than other words, so they come first.
  const changed = tried
    .filter(({ changes }) => changes!.calls || changes!.output !== undefined)
    .sort((a, b) => Number(!a.changes!.calls) - Number(!b.changes!.calls));
  function show(result: EvalResult): string {
    const { calls, output } = result.changes!;
    const lines = [
      ...(calls ? [`called   ${listCalls(result.calls)}`, `before   ${listCalls(calls)}`] : []),
      ...(output === undefined
        ? []
        : [`answered ${preview(result.output ?? 'nothing')}`, `before   ${preview(output ?? 'nothing')}`]),
    ];
    return `${headOf(result)}, was ${result.source}\n${indent(lines.join('\n'))}`;
  }
  return changed.length > 0 ? part(title, changed, show) : [title];
}

export function comparisonLines(comparison: Comparison, results: EvalResult[]): string[] {
  const { baseline, cases, scores, cost, worse } = comparison;
  function row(name: string, paired: PairedDifference, verdict: string, digits = 2): string[] {
    const signed = (value: number) => (value > 0 ? '+' : '') + value.toFixed(digits);
    const means = [paired.baseline, paired.current].map((mean) => mean.toFixed(digits));
    return [name, ...means, signed(paired.difference), paired.interval?.map(signed).join(' to ') ?? '-', verdict];
  }
  const rows = Object.entries(scores).map(([name, paired]) =>
    row(name, paired, paired.verdict === 'unclear' ? 'within chance' : paired.verdict),
  );
  if (cost && cost.baseline + cost.current > 0) rows.push(row('$ per case', cost, '', 5));
  const unpaired = cases.onlyBaseline + cases.onlyCurrent;
  const against = [baseline.id, baseline.label, baseline.model].filter(Boolean).join(', ');
  const title = `Against ${against}, on ${count(cases.paired, 'case')}${unpaired ? ` (${unpaired} are in only one eval)` : ''}`;
  const byCase = Map.groupBy(results, (result) => result.case);
  return [
    `${title}\n${indent(table(['', 'BEFORE', 'NOW', 'CHANGE', '95% INTERVAL', ''], rows))}`,
    ...part('Cases that got worse', worse, ({ case: id, scorer, baseline: before, current }) => {
      const scoreOf = ({ scores: own }: EvalResult) => own[scorer]?.score ?? 1;
      const worst = byCase.get(id)!.reduce((a, b) => (scoreOf(b) < scoreOf(a) ? b : a));
      return `${scorer} ${before.toFixed(2)} → ${current.toFixed(2)}  ${headOf(worst)}`;
    }),
  ];
}
