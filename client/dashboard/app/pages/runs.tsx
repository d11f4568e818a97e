import { RUN_STATES, type RunState } from '../../../../workflows/contract.ts';
import { totalTokens } from '../../../../workflows/usage.ts';
import type { RunSummary } from '../../../backend.ts';
import { useAccess } from '../access.ts';
import { compact, count, dollars, titleOf } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { link, type Query } from '../route.ts';
import { Filter } from '../ui/filter.tsx';
import { StateBadge, Time } from '../ui/labels.tsx';
import { Await, Empty, Page, PAGE_SIZE, Pager } from '../ui/page.tsx';
import { useAgents } from './agents.tsx';

export function RunsPage({ query }: { query: Query }) {
  const { client, me } = useAccess();
  const { agent, state, session, user, before } = query;
  const filter = { agent, state: state as RunState | undefined, session, user, before };
  const runs = useQuery(() => client.list({ ...filter, limit: PAGE_SIZE }), Object.values(filter), 3000);
  const agents = useAgents().data?.map(({ id }) => id) ?? [];
  const place = { section: 'runs', query };
  return (
    <Page title="Runs">
      <div class="filters">
        <Filter {...place} name="agent" choices={agents} />
        <Filter {...place} name="state" choices={RUN_STATES} />
        <Filter {...place} name="session" />
        {me.admin && <Filter {...place} name="user" />}
      </div>
      <Await query={runs}>
        {(found) => {
          if (found.length > 0) return [<RunTable runs={found} />, <Pager {...place} items={found} />];
          return Object.values(filter).some(Boolean) ? (
            <Empty icon="runs" title="No runs match">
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
    <div class="list card">
      <table>
        <thead>
          <tr>
            <th class="subject">Run</th>
            <th>State</th>
            <th class="figure extra">Steps</th>
            <th class="figure extra">Tokens</th>
            <th class="figure extra">Cost</th>
            <th class="figure minor">Started</th>
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <tr key={run.id}>
              <td class="subject">
                <a class="clip" href={link('runs', run.id)}>
                  {titleOf(run)}
                </a>
                <small class="clip">
                  {[run.agent, run.session, run.user, run.failure?.code].filter(Boolean).join(' · ')}
                </small>
              </td>
              <td>
                <StateBadge state={run.state} />
              </td>
              <td class="figure extra">{count(run.steps)}</td>
              <td class="figure extra">{compact(totalTokens(run.usage))}</td>
              <td class="figure extra">{dollars(run.usage.cost)}</td>
              <td class="figure minor">
                <Time at={run.createdAt} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
