import { AccessContext, useAccess } from './access.ts';
import { useAuth } from './auth.ts';
import { useQuery } from './hooks.ts';
import { AgentPage } from './pages/agent.tsx';
import { AgentsPage } from './pages/agents.tsx';
import { EvalPage } from './pages/eval.tsx';
import { EvalsPage } from './pages/evals.tsx';
import { InboxPage } from './pages/inbox.tsx';
import { MemoriesPage } from './pages/memories.tsx';
import { OverviewPage } from './pages/overview.tsx';
import { RequestPage } from './pages/request.tsx';
import { RunPage } from './pages/run.tsx';
import { RunsPage } from './pages/runs.tsx';
import { SessionPage } from './pages/session.tsx';
import { SessionsPage } from './pages/sessions.tsx';
import { SignIn } from './pages/sign-in.tsx';
import { type Route, useRoute } from './route.ts';
import { Shell } from './shell.tsx';
import { useAnchor } from './stable-layout.ts';
import { Empty, Page } from './ui/page.tsx';

export function App() {
  const auth = useAuth();
  if (!auth.access) return <SignIn {...auth} />;
  return (
    <AccessContext.Provider value={auth.access}>
      <Pages onSignOut={auth.signOut} onOtherUser={auth.resume} />
    </AccessContext.Provider>
  );
}

function Pages({ onSignOut, onOtherUser }: { onSignOut: () => void; onOtherUser: () => unknown }) {
  const { client, me } = useAccess();
  const route = useRoute(me.admin ? 'overview' : 'agents');
  useAnchor(location.hash);
  // The cookie may change to another user's while the page is open.
  useQuery(async () => (await client.backend.me()).user !== me.user && onOtherUser(), [], 10_000);
  return (
    <Shell section={route.section} onSignOut={onSignOut}>
      <Current key={`${route.section}/${route.id}/${route.id && route.query.tenant}`} {...route} />
    </Shell>
  );
}

function Current({ section, id, query }: Route) {
  switch (section) {
    case 'overview':
      return <OverviewPage query={query} />;
    case 'agents':
      return id ? <AgentPage id={id} /> : <AgentsPage />;
    case 'runs':
      return id ? <RunPage id={id} /> : <RunsPage query={query} />;
    case 'sessions':
      return id ? <SessionPage id={id} query={query} /> : <SessionsPage query={query} />;
    case 'inbox':
      return <InboxPage view={id} />;
    case 'requests':
      return id ? <RequestPage id={id} /> : <InboxPage />;
    case 'evals':
      return id ? <EvalPage id={id} query={query} /> : <EvalsPage query={query} />;
    case 'memories':
      return <MemoriesPage user={id ?? query.user} tenant={query.tenant} />;
    default:
      return (
        <Page title="Not found">
          <Empty icon="alert" title="There is no such page">
            <a href="#/agents">Go to the agents</a>
          </Empty>
        </Page>
      );
  }
}
