import type { EvalSummary } from '../../../../client/backend.ts';
import { scoreText } from '../../../../core/evals/totals.ts';
import { useAccess } from '../access.ts';
import { EvalBadge, isFinished, versionOf } from '../evals/labels.tsx';
import { count, dollars, plural } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { describeMoment, ticksOf } from '../overview/time.ts';
import { link, type Query, useScrollMemory } from '../route.ts';
import { useKept } from '../stable-layout.ts';
import { Chart, Legend, toneOf } from '../ui/chart.tsx';
import { Filter } from '../ui/filter.tsx';
import { Time } from '../ui/labels.tsx';
import { Await, Empty, Page, PAGE_AND_ONE, PAGE_SIZE, Pager } from '../ui/page.tsx';
import { Subject, Table } from '../ui/table.tsx';

/** How many of the latest evals the charts are made from, and the most that one chart shows. */
const CHARTED = { all: 300, each: 30 };

export function EvalsPage({ query }: { query: Query }) {
  const { evals } = useAccess().client;
  const { name, before } = query;
  async function read() {
    const [latest, page] = await Promise.all([
      evals.list({ name, limit: CHARTED.all }),
      before ? evals.list({ name, before, limit: PAGE_AND_ONE }) : undefined,
    ]);
    return { latest, page: page ?? latest.slice(0, PAGE_AND_ONE) };
  }
  const found = useQuery(read, [name, before], 5000);
  useScrollMemory(found.data !== undefined);
  const names = useKept(found.data?.latest ?? [], (one) => one.name).map(({ key }) => key);
  const place = { section: 'evals', query };
  const saved = (
    <a class="button" href={link('runs', undefined, { saved: 'true' })}>
      Saved cases
    </a>
  );
  return (
    <Page title="Evals" actions={saved}>
      {(name ?? names.length > 1) && (
        <div class="filters">
          <Filter {...place} name="name" choices={names.toSorted()} />
        </div>
      )}
      <Await query={found}>
        {({ latest, page }) =>
          latest.length > 0 ? (
            <>
              {!before && <Trends evals={latest} />}
              <EvalTable key={before} evals={page.slice(0, PAGE_SIZE)} />
              <Pager {...place} items={page} />
            </>
          ) : (
            <Empty icon="evals" title={name ? 'No eval has this name' : 'No evals yet'}>
              Write an <code>evaluation()</code> and run <code>perdure eval</code>. Each version's scores will show
              here.
            </Empty>
          )
        }
      </Await>
    </Page>
  );
}

/** In the order of their names, so that a chart does not move when an eval ends. */
function Trends({ evals }: { evals: EvalSummary[] }) {
  const series = [...Map.groupBy(evals.filter(isFinished), ({ name }) => name)];
  return (
    <div class="trends">
      {series
        .sort(([a], [b]) => a.localeCompare(b))
        .map(([name, own]) => (
          <Trend key={name} evals={own.slice(0, CHARTED.each).toReversed()} />
        ))}
    </div>
  );
}

/** `evals` have one name, and come oldest first. */
function Trend({ evals }: { evals: EvalSummary[] }) {
  const last = evals.at(-1)!;
  const scorers = [...new Set(evals.toReversed().flatMap(({ scores }) => Object.keys(scores)))];
  const series = scorers.map((name, index) => ({
    name,
    tone: toneOf(index),
    values: evals.map(({ scores }) => scores[name]?.mean ?? null),
  }));
  const ticks = ticksOf(evals.map(({ createdAt }) => createdAt));
  const columns = evals.map((one, index) => ({
    title: `${versionOf(one)} · ${describeMoment(one.createdAt)}`,
    tick: ticks[index]!,
    href: link('evals', one.id),
  }));
  return (
    <section class="card panel-card" aria-label={last.name}>
      <header class="spread">
        <h2 class="clip">
          <a href={link('evals', last.id)}>{last.name}</a> {last.agent !== last.name && <small>{last.agent}</small>}
        </h2>
        <EvalBadge {...last} />
      </header>
      <Chart label={`Scores of ${last.name}`} kind="lines" {...{ columns, series }} format={scoreText} top={() => 1} />
      <Legend keys={series.map(({ name, tone, values }) => ({ name, tone, value: scoreText(values.at(-1)) }))} />
    </section>
  );
}

function EvalTable({ evals }: { evals: EvalSummary[] }) {
  function checksOf({ scores }: EvalSummary): string {
    const sum = (field: 'passed' | 'failed') => Object.values(scores).reduce((total, one) => total + one[field], 0);
    return `${count(sum('passed'))} of ${count(sum('passed') + sum('failed'))}`;
  }
  const subjectOf = (one: EvalSummary) => (
    <Subject
      href={link('evals', one.id)}
      title={`${one.name} · ${versionOf(one)}`}
      facts={[one.agent, one.model, plural(one.cases, 'case')]}
    />
  );
  return (
    <Table
      rows={evals}
      columns={[
        { title: 'Eval', cell: subjectOf },
        { title: 'State', cell: (one) => <EvalBadge {...one} /> },
        { title: 'Checks passed', class: 'figure extra', cell: checksOf },
        { title: 'Cost', class: 'figure extra', cell: ({ cost }) => dollars(cost) },
        { title: 'Started', class: 'figure minor', cell: ({ createdAt }) => <Time at={createdAt} /> },
      ]}
    />
  );
}
