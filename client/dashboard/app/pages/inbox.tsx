import { useRef } from 'preact/hooks';
import type { RunSummary } from '../../../backend.ts';
import { useAccess } from '../access.ts';
import { titleOf } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { keyOf, Request } from '../inbox/request.tsx';
import { link, type Query } from '../route.ts';
import { Time } from '../ui/labels.tsx';
import { Await, Empty, Page, PAGE_SIZE, Pager } from '../ui/page.tsx';

export function InboxPage({ query }: { query: Query }) {
  const { client } = useAccess();
  const { before } = query;
  const waiting = useQuery(() => client.list({ pending: true, before, limit: PAGE_SIZE }), [before], 2000);
  return (
    <Page title="Inbox">
      <div class="narrow stack loose">
        <Await query={waiting}>
          {(runs) => [<Requests runs={runs} />, <Pager section="inbox" query={query} items={runs} />]}
        </Await>
      </div>
    </Page>
  );
}

function Requests({ runs }: { runs: RunSummary[] }) {
  // What arrives goes to the end, so that it cannot push another request's buttons under the pointer.
  const order = useRef<string[]>([]);
  const requests = new Map(
    runs.toReversed().flatMap((run) => run.pending.map((pending) => [keyOf(pending), { run, pending }])),
  );
  order.current = [...new Set([...order.current, ...requests.keys()])].filter((key) => requests.has(key));

  if (requests.size === 0) {
    return (
      <Empty icon="done" title="Nothing waits for you">
        Approvals, questions and missing values show here as soon as a run needs them.
      </Empty>
    );
  }
  return order.current.map((key) => {
    const { run, pending } = requests.get(key)!;
    return (
      <Request key={key} root={run.id} pending={pending}>
        <div class="origin">
          <a class="clip" href={link('runs', run.id)}>
            {titleOf(run)}
          </a>
          <small>
            {run.user && `${run.user} · `}started <Time at={run.createdAt} />
          </small>
        </div>
      </Request>
    );
  });
}
