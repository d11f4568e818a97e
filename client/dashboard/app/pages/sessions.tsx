import type { SessionSummary } from '../../../backend.ts';
import { useAccess } from '../access.ts';
import { count } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { link, type Query } from '../route.ts';
import { Filter } from '../ui/filter.tsx';
import { Time } from '../ui/labels.tsx';
import { Await, Empty, Page, PAGE_SIZE, Pager } from '../ui/page.tsx';

export function SessionsPage({ query }: { query: Query }) {
  const { client, me } = useAccess();
  const { user, before } = query;
  const sessions = useQuery(() => client.sessions.list({ user, before, limit: PAGE_SIZE }), [user, before], 5000);
  const place = { section: 'sessions', query };
  return (
    <Page title="Sessions">
      {me.admin && (
        <div class="filters">
          <Filter {...place} name="user" />
        </div>
      )}
      <Await query={sessions}>
        {(found) => [
          found.length > 0 ? (
            <SessionTable sessions={found} />
          ) : (
            <Empty icon="sessions" title="No sessions here">
              A session is a conversation of many runs. <a href={link('agents')}>Choose an agent</a> to start a chat.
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
    <div class="list card">
      <table>
        <thead>
          <tr>
            <th class="subject">Session</th>
            <th class="figure">Runs</th>
            <th class="figure">Last used</th>
          </tr>
        </thead>
        <tbody>
          {sessions.map(({ id, user, runs, updatedAt }) => (
            <tr key={id}>
              <td class="subject">
                <a class="clip" href={link('sessions', id)}>
                  {id}
                </a>
                {user && <small class="clip">{user}</small>}
              </td>
              <td class="figure">{count(runs)}</td>
              <td class="figure">
                <Time at={updatedAt} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
