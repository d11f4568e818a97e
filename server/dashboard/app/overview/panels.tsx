// The Overview's charts. Each figure in them is a link to the runs that it counts.
import type { ComponentChildren } from 'preact';
import type { RunState } from '../../../../core/run.ts';
import { ANY, type Figures, type Period, ranked, type Stats, sumOf } from '../../../../core/stats.ts';
import { compact, count, dollars, plural } from '../format.ts';
import { link, type Query } from '../route.ts';
import { Chart, type Key, Legend, roundUp } from '../ui/chart.tsx';
import { briefly, describeMoment, describePeriod, roundUpTime, tickOf } from './time.ts';

/** `scope` holds the agent and the tenant that the page is limited to. */
type Props = { stats: Stats; scope: Query };

/** One series of a panel. `filter` selects its runs. */
type Part = { name: string; tone: string; of: (figures: Figures) => number | null; filter?: Query };

type PanelProps = Props & {
  title: string;
  figure: string;
  note?: ComponentChildren;
  /** Selects the runs behind the whole chart. */
  filter: Query;
  parts: Part[];
  unit?: keyof typeof UNITS;
  /** What the chart says if it has no values. */
  empty: string;
  /** Replaces the keys that the parts would give. */
  keys?: Key[];
};

const UNITS = {
  count: { kind: 'bars', format: count, top: (most: number) => Math.ceil(roundUp(most) / 2) * 2 },
  dollars: { kind: 'bars', format: dollars, top: roundUp },
  time: { kind: 'lines', format: briefly, top: roundUpTime },
} as const;

const runsLink = (scope: Query, { since, until }: Period, filter: Query) =>
  link('runs', undefined, { ...scope, ...filter, since: String(since), until: String(until) });

function Panel({ stats, scope, title, figure, note, filter, parts, unit = 'count', empty, keys }: PanelProps) {
  const { periods, total, interval } = stats;
  const isShown = (part: Part, figures: Figures) => (unit === 'time' ? part.of(figures) !== null : part.of(figures));
  const columns = periods.map((period) => ({
    title: describePeriod(period),
    tick: tickOf(period, interval),
    href: parts.some((part) => isShown(part, period)) ? runsLink(scope, period, filter) : undefined,
  }));
  const present = parts.filter((part) => isShown(part, total));
  const ownKeys = present.map(({ name, tone, of, filter: own }) => ({
    name,
    tone,
    value: UNITS[unit].format(of(total)!),
    href: own && runsLink(scope, stats, own),
  }));
  return (
    <section class="card panel-card" aria-label={title}>
      <header>
        <h2 class="caption">{title}</h2>
        <p>
          {present.length > 0 ? <a href={runsLink(scope, stats, filter)}>{figure}</a> : <b>{figure}</b>}{' '}
          <small>{note}</small>
        </p>
      </header>
      <Chart
        {...UNITS[unit]}
        label={`${title} over time`}
        columns={columns}
        series={present.map(({ name, tone, of }) => ({ name, tone, values: periods.map(of) }))}
        empty={empty}
      />
      <Legend keys={keys ?? ownKeys} />
    </section>
  );
}

const STATE_TONES: Record<RunState, string> = {
  completed: 'hue-good',
  failed: 'hue-bad',
  terminated: 'hue-3',
  cancelled: 'hue-rest',
  waiting: 'hue-warn',
  running: 'hue-1',
  queued: 'hue-2',
};

const percent = new Intl.NumberFormat('en', {
  style: 'percent',
  maximumSignificantDigits: 3,
  maximumFractionDigits: 1,
  roundingPriority: 'lessPrecision',
});

/** A share is never rounded to 0% or 100%, unless it is exactly that. */
export function share(part: number, whole: number): string {
  const ratio = part / whole;
  if (ratio > 0 && ratio < 0.001) return '<0.1%';
  return ratio < 1 && ratio > 0.999 ? '>99.9%' : percent.format(ratio);
}

/** The cost, with a plus sign if it leaves out runs that have no price. */
export function costOf({ cost, unpriced }: Figures): string {
  return unpriced === 0 ? dollars(cost) : cost === 0 ? 'unknown' : `${dollars(cost)}+`;
}

export const orDash = (ms: number | null) => (ms === null ? '–' : briefly(ms));

const MOST_PARTS = 4;

/** A part for each of the most frequent names, and one for all the others. */
function partsBy(stats: Stats, field: 'failures' | 'toolErrors', filter: string, tones: string[]): Part[] {
  const all = ranked(stats.total[field]);
  const named = all.length > MOST_PARTS + 1 ? all.slice(0, MOST_PARTS) : all;
  const countOf = (figures: Figures, name: string) => new Map(Object.entries(figures[field])).get(name) ?? 0;
  const others = all.slice(named.length);
  return [
    ...named.map(({ name }, index) => ({
      name,
      tone: tones[index]!,
      of: (figures: Figures) => countOf(figures, name),
      filter: { [filter]: name },
    })),
    {
      name: `${others.length} others`,
      tone: 'hue-rest',
      of: (figures) => sumOf(figures[field]) - named.reduce((sum, { name }) => sum + countOf(figures, name), 0),
    },
  ];
}

/** Each percentile leads to the runs that took at least that long. */
function timingParts({ total }: Stats, field: 'timeToAnswer' | 'approvalWait', filter: string): Part[] {
  return (['median', 'p95'] as const).map((key, index) => ({
    name: key === 'p95' ? '95th percentile' : key,
    tone: index === 0 ? 'hue-good' : 'hue-2',
    of: (figures) => figures[field][key],
    filter: { [filter]: String(total[field][key]) },
  }));
}

export function Panels(props: Props) {
  const { stats, scope } = props;
  const { runs, failures, cost, unpriced, tokens, timeToAnswer, toolErrors, approvalWait, feedback } = stats.total;
  const failed = sumOf(failures);
  const average = cost / (runs - unpriced);
  const rated = feedback.positive + feedback.negative;
  const costKeys: Key[] = [
    ...(cost > 0
      ? [
          {
            name: 'average run',
            tone: 'hue-1',
            value: dollars(average),
            href: runsLink(scope, stats, { minCost: String(Number(average.toPrecision(2))) }),
          },
        ]
      : []),
    ...(unpriced > 0 ? [{ name: 'runs with no price', tone: 'hue-rest', value: count(unpriced) }] : []),
  ];
  return (
    <div class="panels">
      <Panel
        {...props}
        title="Runs"
        figure={count(runs)}
        note={`since ${describeMoment(stats.since)}`}
        filter={{}}
        parts={Object.entries(STATE_TONES).map(([state, tone]) => ({
          name: state,
          tone,
          of: ({ states }) => states[state as RunState] ?? 0,
          filter: { state },
        }))}
        empty="No runs"
      />
      <Panel
        {...props}
        title="Failures"
        figure={count(failed)}
        note={failed > 0 && `${share(failed, runs)} of runs`}
        filter={{ failure: ANY }}
        parts={partsBy(stats, 'failures', 'failure', ['hue-bad', 'hue-warn', 'hue-2', 'hue-1', 'hue-3'])}
        empty="No run failed"
      />
      <Panel
        {...props}
        title="Cost"
        figure={costOf(stats.total)}
        note={`${compact(tokens)} tokens`}
        filter={{}}
        parts={[{ name: 'cost', tone: 'hue-1', of: (figures) => figures.cost }]}
        keys={costKeys}
        unit="dollars"
        empty={unpriced > 0 ? 'A model has no price' : 'Nothing was spent'}
      />
      <Panel
        {...props}
        title="Time to answer"
        figure={orDash(timeToAnswer.median)}
        note={timeToAnswer.count > 0 && `median of ${plural(timeToAnswer.count, 'answer')}`}
        filter={{ state: 'completed' }}
        parts={timingParts(stats, 'timeToAnswer', 'minTime')}
        unit="time"
        empty="No run has answered"
      />
      <Panel
        {...props}
        title="Tool errors"
        figure={count(sumOf(toolErrors))}
        filter={{ toolError: ANY }}
        parts={partsBy(stats, 'toolErrors', 'toolError', ['hue-4', 'hue-2', 'hue-1', 'hue-3', 'hue-0'])}
        empty="No tool had an error"
      />
      <Panel
        {...props}
        title="Wait for approval"
        figure={orDash(approvalWait.median)}
        note={approvalWait.count > 0 && `median of ${plural(approvalWait.count, 'decision')}`}
        filter={{ minWait: '0' }}
        parts={timingParts(stats, 'approvalWait', 'minWait')}
        unit="time"
        empty="No approval was decided"
      />
      <Panel
        {...props}
        title="Feedback"
        figure={rated > 0 ? share(feedback.positive, rated) : '–'}
        note={rated > 0 && 'positive'}
        filter={{ feedback: 'any' }}
        parts={(['positive', 'negative'] as const).map((kind) => ({
          name: kind,
          tone: kind === 'positive' ? 'hue-good' : 'hue-bad',
          of: (figures) => figures.feedback[kind],
          filter: { feedback: kind },
        }))}
        empty="Nobody has rated a run"
      />
    </div>
  );
}
