import { useLayoutEffect, useState } from 'preact/hooks';
import { type Access, AccessContext, enter, savedKey, shareKeyWithTabs, takeKeyFromLink } from './access.ts';
import { useListener } from './hooks.ts';
import { AgentPage } from './pages/agent.tsx';
import { AgentsPage } from './pages/agents.tsx';
import { InboxPage } from './pages/inbox.tsx';
import { MemoriesPage } from './pages/memories.tsx';
import { RunPage } from './pages/run.tsx';
import { RunsPage } from './pages/runs.tsx';
import { SessionPage } from './pages/session.tsx';
import { SessionsPage } from './pages/sessions.tsx';
import { SignIn } from './pages/sign-in.tsx';
import { type Route, useRoute } from './route.ts';
import { Shell } from './shell.tsx';
import { Empty, Page } from './ui/page.tsx';

export function App() {
  // `refusal` is null where there was no key to refuse.
  const [{ access, refusal }, setEntry] = useState<{ access?: Access; refusal?: unknown }>({});
  const tryKey = (key: string | undefined) =>
    enter(key).then(
      (entered) => setEntry({ access: entered }),
      (error: unknown) => setEntry({ refusal: key ? error : null }),
    );

  useLayoutEffect(() => {
    takeKeyFromLink();
    void tryKey(savedKey());
  }, []);
  useLayoutEffect(() => shareKeyWithTabs(refusal === null ? tryKey : undefined), [refusal]);
  useListener(window, 'hashchange', () => takeKeyFromLink() && location.reload());

  if (!access) return refusal === undefined ? null : <SignIn refusal={refusal} onKey={tryKey} />;
  return (
    <AccessContext.Provider value={access}>
      <Pages />
    </AccessContext.Provider>
  );
}

function Pages() {
  const route = useRoute();
  return (
    <Shell section={route.section}>
      <Current key={`${route.section}/${route.id}`} {...route} />
    </Shell>
  );
}

function Current({ section, id, query }: Route) {
  switch (section) {
    case 'agents':
      return id ? <AgentPage id={id} /> : <AgentsPage />;
    case 'runs':
      return id ? <RunPage id={id} /> : <RunsPage query={query} />;
    case 'sessions':
      return id ? <SessionPage id={id} query={query} /> : <SessionsPage query={query} />;
    case 'inbox':
      return <InboxPage query={query} />;
    case 'memories':
      return <MemoriesPage query={query} />;
    default:
      return (
        <Page title="Not found">
          <Empty icon="alert" title="There is no such page">
            <a href="#/">Go to the agents</a>
          </Empty>
        </Page>
      );
  }
}
