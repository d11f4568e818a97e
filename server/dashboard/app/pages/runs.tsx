import type { RunSummary } from '../../../../client/summaries.ts';
import type { FeedbackKind } from '../../../../core/feedback.ts';
import { describeProgress } from '../../../../core/flow-text.ts';
import { RUN_STATES, type RunState } from '../../../../core/run.ts';
import { totalTokens } from '../../../../core/usage.ts';
import { useAccess } from '../access.ts';
import { compact, count, dollars, isOpen, titleOf } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { DrillChips, drillFilter } from '../overview/drill.tsx';
import { link, type Query, useScrollMemory } from '../route.ts';
import { thumbOf } from '../run/feedback.tsx';
import { Filter, TenantFilter, TextFilter, UserFilter } from '../ui/filter.tsx';
import { StateBadge, Time } from '../ui/labels.tsx';
import { Await, Empty, Page, PAGE_AND_ONE, PAGE_SIZE, Pager } from '../ui/page.tsx';
import { Subject, Table } from '../ui/table.tsx';
import { useAgents } from './agents.tsx';

export function RunsPage({ query }: { query: Query }) {
  const { client, me } = useAccess();
  const { agent, state, session, user, tenant, before } = query;
  const feedback = query.feedback as FeedbackKind | undefined;
  const filter = {
    agent,
    state: state as RunState | undefined,
    feedback,
    session,
    user,
    tenant,
    before,
    ...drillFilter(query),
  };
  const runs = useQuery(() => client.list({ ...filter, limit: PAGE_AND_ONE }), Object.values(filter), 3000);
  useScrollMemory(runs.data !== undefined);
  const agents = useAgents().data?.map(({ id }) => id) ?? [];
  const sessionsLike = async (typed: string) =>
    (await client.sessions.list({ user, tenant })).map(({ id }) => id).filter((id) => id.includes(typed));
  const place = { section: 'runs', query };
  return (
    <Page title="Runs">
      <div class="filters">
        <Filter {...place} name="agent" choices={agents} />
        <Filter {...place} name="state" choices={RUN_STATES} />
        <Filter {...place} name="feedback" choices={['positive', 'negative']} />
        <TextFilter {...place} name="session" suggest={sessionsLike} />
        <TenantFilter {...place} />
        {me.admin && <UserFilter {...place} />}
      </div>
      <DrillChips query={query} />
      <Await query={runs}>
        {(found) => {
          if (found.length > 0)
            return [<RunTable runs={found.slice(0, PAGE_SIZE)} />, <Pager {...place} items={found} />];
          return Object.values(filter).some(Boolean) ? (
            <Empty icon="runs" title="No runs match">
              {(session ?? user) && 'A session or a user has to be given in full, with its tenant if it has one. '}
              <a href={link('runs')}>Show all runs</a>
            </Empty>
          ) : (
            <Empty icon="runs" title="No runs yet">
              <a href={link('agents')}>Choose an agent</a> to start one.
            </Empty>
          );
        }}
      </Await>
    </Page>
  );
}

export function RunTable({ runs }: { runs: RunSummary[] }) {
  return (
    <Table
      rows={runs}
      columns={[
        { title: 'Run', cell: subjectOf },
        { title: 'State', cell: (run) => <StateBadge {...run} /> },
        { title: 'Steps', class: 'figure extra', cell: ({ steps, flow }) => (flow ? '–' : count(steps)) },
        { title: 'Tokens', class: 'figure extra', cell: ({ usage }) => compact(totalTokens(usage)) },
        { title: 'Cost', class: 'figure extra', cell: ({ usage }) => dollars(usage.cost) },
        { title: 'Started', class: 'figure minor', cell: ({ createdAt }) => <Time at={createdAt} /> },
      ]}
    />
  );
}

function subjectOf(run: RunSummary) {
  const { id, fork, retryOf, retriedAs, agent, holder, session, user, tenant, failure } = run;
  const origin = fork ? `Fork from step ${fork.step}` : retryOf && 'Retry';
  const facts = [
    origin,
    holder ? `${agent} → ${holder}` : agent,
    session,
    user,
    tenant,
    isOpen(run) ? run.progress?.map(describeProgress).join(', ') : undefined,
    run.diverged && 'code differs',
    failure?.code,
    retriedAs && 'retried',
    ...new Set(run.feedback?.map(({ score }) => `rated ${thumbOf(score).tone}`)),
  ];
  return <Subject href={link('runs', id)} title={titleOf(run)} facts={facts} />;
}
