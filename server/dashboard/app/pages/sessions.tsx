import type { SessionSummary } from '../../../../client/summaries.ts';
import { useAccess } from '../access.ts';
import { count, titleOf } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { link, type Query, useScrollMemory } from '../route.ts';
import { TenantFilter, UserFilter } from '../ui/filter.tsx';
import { Time } from '../ui/labels.tsx';
import { Await, Empty, Page, PAGE_AND_ONE, PAGE_SIZE, Pager } from '../ui/page.tsx';
import { Subject, Table } from '../ui/table.tsx';

export function SessionsPage({ query }: { query: Query }) {
  const { client, me } = useAccess();
  const { user, tenant, before } = query;
  const sessions = useQuery(
    () => client.sessions.list({ user, tenant, before, limit: PAGE_AND_ONE }),
    [user, tenant, before],
    5000,
  );
  useScrollMemory(sessions.data !== undefined);
  const place = { section: 'sessions', query };
  return (
    <Page title="Sessions">
      {me.admin && (
        <div class="filters">
          <TenantFilter {...place} />
          <UserFilter {...place} />
        </div>
      )}
      <Await query={sessions}>
        {(found) => [
          found.length > 0 ? (
            <SessionTable sessions={found.slice(0, PAGE_SIZE)} />
          ) : (
            <Empty icon="sessions" title="No sessions here">
              {user && 'A user has to be given in full, with their tenant if they have one. '}A session is a
              conversation of many runs. <a href={link('agents')}>Choose an agent</a> to start a chat.
            </Empty>
          ),
          <Pager {...place} items={found} />,
        ]}
      </Await>
    </Page>
  );
}

function SessionTable({ sessions }: { sessions: SessionSummary[] }) {
  return (
    <Table
      rows={sessions}
      columns={[
        { title: 'Session', cell: subjectOf },
        { title: 'Runs', class: 'figure minor', cell: ({ runs }) => count(runs) },
        { title: 'Last used', class: 'figure', cell: ({ updatedAt }) => <Time at={updatedAt} /> },
      ]}
    />
  );
}

function subjectOf(session: SessionSummary) {
  const { id, agent, holder, user, tenant } = session;
  return (
    <Subject
      href={link('sessions', id, { tenant })}
      title={titleOf(session)}
      facts={[holder ? `${agent} → ${holder}` : agent, user, tenant, id]}
    />
  );
}
