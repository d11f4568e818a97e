import { useState } from 'preact/hooks';
import type { RunSummary } from '../../../../client/summaries.ts';
import { useAccess } from '../access.ts';
import { titleOf } from '../format.ts';
import { History } from '../inbox/history.tsx';
import { useMore } from '../inbox/more.tsx';
import { Requests } from '../inbox/requests.tsx';
import { link } from '../route.ts';
import { Time } from '../ui/labels.tsx';
import { Await, Empty, Page } from '../ui/page.tsx';

export function InboxPage({ view }: { view?: string }) {
  const [round, setRound] = useState(0);
  const isHistory = view === 'history';
  function clear(): void {
    setRound(round + 1);
    scrollTo(0, 0);
  }
  const tabs = (
    <div class="tabs">
      <a href={link('inbox')} aria-current={isHistory ? undefined : 'page'}>
        Waiting
      </a>
      <a href={link('inbox', 'history')} aria-current={isHistory ? 'page' : undefined}>
        History
      </a>
    </div>
  );
  const actions = !isHistory && (
    <button class="when-settled" onClick={clear}>
      Clear done
    </button>
  );
  return (
    <Page title="Inbox" status={tabs} actions={actions}>
      <div class="narrow stack loose">{isHistory ? <History /> : <Waiting key={round} />}</div>
    </Page>
  );
}

function Waiting() {
  const { client } = useAccess();
  const { query, more } = useMore((paging) => client.list({ decidable: true, ...paging }), 2000);
  return (
    <Await query={query}>
      {(runs) => (
        <>
          <Requests runs={runs.toReversed()} origin={origin} />
          {more}
          {runs.length === 0 && (
            <Empty icon="done" title="Nothing waits for you">
              Approvals, questions and missing values show here as soon as a run needs them.
            </Empty>
          )}
        </>
      )}
    </Await>
  );
}

export function origin(run: RunSummary) {
  return (
    <div class="origin">
      <a class="clip" href={link('runs', run.id)}>
        {titleOf(run)}
      </a>
      <small>
        {run.user && `${run.user} · `}
        {run.tenant && `${run.tenant} · `}started <Time at={run.createdAt} />
      </small>
    </div>
  );
}
