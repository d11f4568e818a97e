// What a person has decided, newest first.
import { Run } from '../../../../client/run.ts';
import type { RequestSummary } from '../../../../client/summaries.ts';
import type { Json } from '../../../../util/json.ts';
import { useAccess } from '../access.ts';
import { link } from '../route.ts';
import { Revealed } from '../ui/hidden.tsx';
import { Await, Empty } from '../ui/page.tsx';
import { Value } from '../ui/value.tsx';
import { keyOf } from './decide.ts';
import { useMore } from './more.tsx';
import { ResolutionLine, resolutionOf } from './resolution.tsx';

export function History() {
  const { client, sender } = useAccess();
  const { query, more } = useMore((paging) => client.requests({ decidedBy: sender.by, ...paging }));
  return (
    <Await query={query}>
      {(requests) =>
        requests.length === 0 ? (
          <Empty icon="inbox" title="No decisions of yours are on record">
            A decision is here once a worker has carried it out, and until its run is deleted.
          </Empty>
        ) : (
          [requests.map((request) => <Decided key={keyOf(request)} {...request} />), more]
        )
      }
    </Await>
  );
}

export function Decided(request: RequestSummary) {
  const { client, me, sender } = useAccess();
  const { root, agent, user, tool, input, parsed, edit, reason } = request;
  const run = new Run(client.backend, root);
  const part = (title: string, value: Json | undefined) =>
    value !== undefined && [<h3 class="caption">{title}</h3>, <Value run={run} value={value} />];
  const resolution = resolutionOf(request);
  return (
    <section class="request card settled">
      <header>
        <h2>
          <code>
            <Revealed text={tool} />
          </code>
        </h2>
        <small>
          {user && `${user} · `}
          {me.admin || user === me.user ? <a href={link('runs', root)}>Run of {agent}</a> : agent}
        </small>
      </header>
      <div class="padded stack tight">
        {part('What was asked for', input)}
        {edit === undefined
          ? part('As the tool reads it', parsed)
          : part(request.by === sender.by ? 'Your edit' : 'The edit', edit)}
        {part('Reason', reason)}
      </div>
      {resolution && <ResolutionLine {...resolution} detail={undefined} />}
    </section>
  );
}
