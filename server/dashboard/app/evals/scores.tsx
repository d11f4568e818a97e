// The table of an eval's scorers, with the paired differences if there is a baseline.
import type { PairedDifference, ScorerTotals } from '../../../../client/backend.ts';
import { scoreText } from '../../../../core/evals/totals.ts';
import { count, dollars, plural } from '../format.ts';
import { Badge } from '../ui/labels.tsx';
import { signed } from './labels.tsx';
import type { Compared } from './read.ts';

const VERDICTS = {
  worse: { tone: 'bad', text: 'worse' },
  better: { tone: 'good', text: 'better' },
  unclear: { tone: 'quiet', text: 'within chance' },
} as const;

export function Scores({ current, comparison }: Compared) {
  const scorers = Object.entries(current.scores);
  return (
    <section class="stack tight" aria-label="Scores">
      <h2 class="caption">Scores</h2>
      <div class="list card scores">
        {comparison ? <Differences scorers={scorers} comparison={comparison} /> : <Means scorers={scorers} />}
      </div>
      {comparison && <Pairing {...comparison.cases} />}
    </section>
  );
}

function Pairing({ paired, onlyBaseline, onlyCurrent }: NonNullable<Compared['comparison']>['cases']) {
  const unpaired = onlyBaseline + onlyCurrent;
  return (
    <small>
      The means are over the {plural(paired, 'case')} that both evals have
      {unpaired > 0 && `, and leave out ${count(unpaired)} that only one has`}.
    </small>
  );
}

type Props = { scorers: [string, ScorerTotals][] };

function Scorer({ name, passed, failed, errors, threshold, modelLabelled }: ScorerTotals & { name: string }) {
  const notes = [
    `${count(passed)} of ${count(passed + failed)} passed`,
    threshold < 1 && `needs ${threshold}`,
    errors > 0 && plural(errors, 'error'),
    modelLabelled && 'model-labelled',
  ];
  return (
    <td class="subject">
      <b>{name}</b>
      <small>{notes.filter(Boolean).join(' · ')}</small>
    </td>
  );
}

function Means({ scorers }: Props) {
  return (
    <table>
      <thead>
        <tr>
          <th>Scorer</th>
          <th class="figure">Mean</th>
        </tr>
      </thead>
      <tbody>
        {scorers.map(([name, totals]) => (
          <tr>
            <Scorer name={name} {...totals} />
            <td class="figure">
              <span class={`gauge ${(totals.mean ?? 0) + 1e-9 < totals.threshold ? 'bad' : 'good'}`}>
                <i style={{ width: `${(totals.mean ?? 0) * 100}%` }} />
              </span>
              {scoreText(totals.mean)}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Differences({ scorers, comparison }: Props & Required<Pick<Compared, 'comparison'>>) {
  const { scores, cost } = comparison;
  const ends = Object.values(scores).flatMap(({ interval, difference }) => interval ?? difference);
  const reach = Math.min(1, Math.max(0.1, ...ends.map(Math.abs)));
  return (
    <table>
      <thead>
        <tr>
          <th>Scorer</th>
          <th class="figure minor">Baseline</th>
          <th class="figure minor">This eval</th>
          <th class="figure">Change</th>
          <th class="extra">95% interval</th>
          <th>Verdict</th>
        </tr>
      </thead>
      <tbody>
        {scorers.map(([name, totals]) => {
          const paired = Object.hasOwn(scores, name) ? scores[name] : undefined;
          const { tone, text } = paired ? VERDICTS[paired.verdict] : ({ tone: 'quiet', text: 'not compared' } as const);
          return (
            <tr>
              <Scorer name={name} {...totals} />
              <td class="figure minor">{scoreText(paired?.baseline)}</td>
              <td class="figure minor">{scoreText(paired?.current ?? totals.mean)}</td>
              <td class={`figure change ${tone}`}>{paired ? signed(paired.difference) : '–'}</td>
              <td class={`extra ${tone}`}>{paired && <Interval {...paired} reach={reach} />}</td>
              <td>
                <Badge tone={tone}>{text}</Badge>
              </td>
            </tr>
          );
        })}
        {cost && cost.baseline + cost.current > 0 && (
          <tr>
            <td class="subject">Cost of a case</td>
            <td class="figure minor">{dollars(cost.baseline)}</td>
            <td class="figure minor">{dollars(cost.current)}</td>
            <td class="figure change quiet">{signed(cost.difference, dollars)}</td>
            <td class="extra">
              <small>{cost.interval?.map((end) => signed(end, dollars)).join(' to ')}</small>
            </td>
            <td />
          </tr>
        )}
      </tbody>
    </table>
  );
}

/** The interval as a bar around no change. `reach` is the largest change that fits. */
function Interval({ interval, difference, reach }: PairedDifference & { reach: number }) {
  if (!interval) return <small>needs two cases</small>;
  const place = (value: number) => 50 + 50 * Math.max(-1, Math.min(1, value / reach));
  const [low, high] = interval;
  return (
    <div class="interval">
      <small>{interval.map((end) => signed(end)).join(' to ')}</small>
      <span>
        <i style={{ left: `${place(low)}%`, right: `${100 - place(high)}%` }} />
        <b style={{ left: `${place(difference)}%` }} />
      </span>
    </div>
  );
}
