import { type Figures, type Stats, sumOf } from '../../../../core/stats.ts';
import { useAccess } from '../access.ts';
import { count, plural } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { costOf, orDash, Panels, share } from '../overview/panels.tsx';
import { type Range, RANGES } from '../overview/time.ts';
import { link, type Query, useScrollMemory } from '../route.ts';
import { Filter, Segments, TenantFilter } from '../ui/filter.tsx';
import { Await, Empty, Page } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';
import { useAgents } from './agents.tsx';

export function OverviewPage({ query }: { query: Query }) {
  const { client } = useAccess();
  const { agent, tenant } = query;
  const range = Object.hasOwn(RANGES, query.range ?? '') ? (query.range as Range) : '7d';
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const read = () => client.stats({ since: RANGES[range].since(), agent, tenant, timeZone });
  const stats = useQuery(read, [range, agent, tenant], 30_000);
  useScrollMemory(stats.data !== undefined);
  const agents = useAgents().data?.map(({ id }) => id) ?? [];
  const place = { section: 'overview', query };
  return (
    <Page title="Overview">
      <div class="filters">
        <Segments
          {...place}
          name="range"
          value={range}
          choices={Object.entries(RANGES).map(([value, { label }]) => ({ value, label }))}
        />
        <Filter {...place} name="agent" choices={agents} />
        <TenantFilter {...place} />
      </div>
      <Await query={stats}>
        {(found) =>
          found.total.runs > 0 ? (
            [<Panels stats={found} scope={{ agent, tenant }} />, <Breakdowns stats={found} query={query} />]
          ) : (
            <Empty icon="overview" title={`No runs in the last ${RANGES[range].label.replace(/^1 /, '')}`}>
              {(agent ?? tenant) ? (
                <a href={link('overview', undefined, { range })}>Show all agents and tenants</a>
              ) : (
                <>
                  <a href={link('agents')}>Choose an agent</a> to start one. Its cost, speed and failures will show
                  here.
                </>
              )}
            </Empty>
          )
        }
      </Await>
    </Page>
  );
}

function Breakdowns({ stats: { agents, tenants, moreTenants }, query }: { stats: Stats; query: Query }) {
  const { me } = useAccess();
  return (
    <>
      <Breakdown by="agent" rows={agents.map((row) => ({ ...row, id: row.agent }))} query={query} />
      {me.user === undefined && tenants.some(({ tenant }) => tenant) && (
        <Breakdown by="tenant" rows={tenants.map((row) => ({ ...row, id: row.tenant }))} query={query} />
      )}
      {moreTenants > 0 && (
        <small>The table leaves out {plural(moreTenants, 'tenant')} with fewer runs. Use the filter to see one.</small>
      )}
    </>
  );
}

type Row = Figures & { id: string };

/** A row leads to the same page, limited to that agent or tenant. */
function Breakdown({ by, rows, query }: { by: 'agent' | 'tenant'; rows: Row[]; query: Query }) {
  const nameOf = ({ id }: Row) =>
    id ? (
      <a class="clip" href={link('overview', undefined, { ...query, [by]: id })} onClick={() => scrollTo(0, 0)}>
        {id}
      </a>
    ) : (
      <small>No tenant</small>
    );
  return (
    <section aria-label={`By ${by}`}>
      <Table
        rows={rows}
        columns={[
          { title: by === 'agent' ? 'Agent' : 'Tenant', cell: nameOf },
          { title: 'Runs', class: 'figure', cell: ({ runs }) => count(runs) },
          { title: 'Failed', class: 'figure', cell: ({ failures, runs }) => share(sumOf(failures), runs) },
          { title: 'Cost', class: 'figure', cell: costOf },
          { title: 'Time to answer', class: 'figure minor', cell: (row) => orDash(row.timeToAnswer.median) },
          { title: 'Tool errors', class: 'figure extra', cell: (row) => count(sumOf(row.toolErrors)) },
          { title: 'Wait for approval', class: 'figure extra', cell: (row) => orDash(row.approvalWait.median) },
        ]}
      />
    </section>
  );
}
