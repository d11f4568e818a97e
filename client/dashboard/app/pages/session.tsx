// A session as a chat: each message starts a run, and each run shows as its conversation.
import { useMemo } from 'preact/hooks';
import type { RunSummary, StartOptions } from '../../../backend.ts';
import { Run } from '../../../run.ts';
import { useAccess } from '../access.ts';
import { isOpen, titleOf } from '../format.ts';
import { useFollow, useQuery } from '../hooks.ts';
import { keyOf, Request } from '../inbox/request.tsx';
import { go, link, type Query } from '../route.ts';
import { Conversation, useThread } from '../run/conversation.tsx';
import { useLog } from '../run/log.ts';
import { StartForm } from '../run/start.tsx';
import { Confirm } from '../ui/dialog.tsx';
import { StateBadge, Time } from '../ui/labels.tsx';
import { notify } from '../ui/notices.tsx';
import { Await, Empty, Page } from '../ui/page.tsx';
import { useAgents } from './agents.tsx';

const SHOWN = 12;

export function SessionPage({ id, query }: { id: string; query: Query }) {
  const { client } = useAccess();
  const { before } = query;
  const runs = useQuery(() => client.list({ session: id, before, limit: SHOWN }), [before], 2000);
  const newest = runs.data?.[0];
  const agent = useAgents().data?.find((known) => known.id === (query.agent ?? newest?.agent));
  const start = (options: StartOptions) => client.start(agent!.id, { ...options, session: id, user: newest?.user });
  const pager = (label: string, cursor?: string) => (
    <div class="pager">
      <a class="button" href={link('sessions', id, { ...query, before: cursor })}>
        {label}
      </a>
    </div>
  );
  useFollow(true);

  return (
    <Page title={id} within="Sessions" actions={newest && <Actions id={id} />}>
      <div class="narrow conversation">
        <Await query={runs}>
          {(found) => (
            <>
              {found.length === SHOWN && pager('Earlier messages', found.at(-1)?.cursor)}
              {found.length === 0 && (
                <Empty icon="sessions" title={agent ? `Chat with ${agent.name ?? agent.id}` : 'No messages here'}>
                  {agent?.description}
                </Empty>
              )}
              {found.toReversed().map((summary) => (
                <Exchange
                  key={summary.id}
                  summary={summary}
                  isNext={summary === found.findLast(isOpen)}
                  onNews={runs.reload}
                />
              ))}
            </>
          )}
        </Await>
        {before && pager('Latest messages')}
        {agent && !before && (
          <div class="dock">
            <StartForm agent={agent} start={start} />
          </div>
        )}
      </div>
    </Page>
  );
}

function Actions({ id }: { id: string }) {
  const { sessions } = useAccess().client;
  const clear = () => sessions.clear(id).then(() => notify('The next message starts a new conversation.'));
  const remove = () => sessions.delete(id).then(() => go('sessions'));
  return (
    <>
      <Confirm label="Clear" title="Start the conversation afresh?" verb="Clear session" act={clear}>
        <p>The model will no longer see the messages so far. You can still read them.</p>
      </Confirm>
      <Confirm label="Delete" title="Delete this session?" verb="Delete session" danger act={remove}>
        <p>All its runs are deleted from the store and from Temporal. This cannot be undone.</p>
      </Confirm>
    </>
  );
}

type Props = { summary: RunSummary; onNews: () => void };

function Exchange(props: Props & { isNext: boolean }) {
  const { id, state, createdAt, pending } = props.summary;
  // A queued run gets a stream only when it is next, so a chat holds one connection however many messages wait.
  const isBehind = state === 'queued' && !props.isNext;
  return (
    <section class="stack">
      <header class="divider">
        <a href={link('runs', id)} aria-label={`Open the run "${titleOf(props.summary)}"`}>
          <Time at={createdAt} />
        </a>
        {state !== 'completed' && <StateBadge state={state} />}
      </header>
      {isBehind ? (
        <div class="said">
          <p class="bubble">{titleOf(props.summary)}</p>
        </div>
      ) : (
        <Transcript {...props} />
      )}
      {pending.map((request) => (
        <Request key={keyOf(request)} root={id} pending={request} />
      ))}
    </section>
  );
}

function Transcript({ summary, onNews }: Props) {
  const { client } = useAccess();
  const run = useMemo(() => new Run(client.backend, summary.id), []);
  const log = useLog(run, summary, onNews);
  return <Conversation run={run} log={log} thread={useThread(run, log)} open={isOpen(summary)} />;
}
