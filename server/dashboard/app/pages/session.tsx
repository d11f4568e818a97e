// A session as a chat: each message starts a run, and each run shows as its conversation.
import { Fragment } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import type { StartOptions } from '../../../../client/backend.ts';
import { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import { useAccess } from '../access.ts';
import { isOpen, titleOf } from '../format.ts';
import { useAction, useQuery } from '../hooks.ts';
import { Requests } from '../inbox/requests.tsx';
import { link, type Query } from '../route.ts';
import { Conversation, useThread } from '../run/conversation.tsx';
import { DeleteButton } from '../run/delete.tsx';
import { Stopping } from '../run/event.tsx';
import { FailureNotice } from '../run/failure.tsx';
import { Rating } from '../run/feedback.tsx';
import { DivergedNotice } from '../run/flow.tsx';
import { useLog } from '../run/log.ts';
import { FirstMessage } from '../run/message.tsx';
import { follow, followSent, useScroll } from '../run/scroll.ts';
import { StartForm } from '../run/start.tsx';
import { Confirm } from '../ui/dialog.tsx';
import { Icon } from '../ui/icon.tsx';
import { StateBadge, Time } from '../ui/labels.tsx';
import { Await, Empty, Page, Problem } from '../ui/page.tsx';
import { useAgents } from './agents.tsx';

const SHOWN = 12;

export function SessionPage({ id, query }: { id: string; query: Query }) {
  const { client, me, sender } = useAccess();
  const { before, tenant } = query;
  const runs = useQuery(() => client.list({ session: id, tenant, before, limit: SHOWN + 1 }), [before], 2000);
  const newest = runs.data?.[0];
  const user = newest ? newest.user : query.user;
  const session = useSession(id, newest);
  const agent = useAgents().data?.find((known) => known.id === (query.agent ?? newest?.agent));
  const stopping = useAction();
  useScroll(true);

  const isForAnother = user !== undefined && user !== me.user;
  function start(options: StartOptions) {
    followSent();
    return client
      .start(agent!.id, { ...options, session: id, user, tenant, ...(isForAnother && sender) })
      .then(followSent);
  }
  /** Cancels the newest run first, so that no queued run starts when the run before it ends. */
  async function stop() {
    const all = await client.list({ session: id, tenant, limit: 200 });
    for (const run of all.filter(isOpen)) await client.backend.cancel(run.id);
  }
  const pager = (label: string, cursor?: string) => (
    <div class="pager">
      <a class="button" href={link('sessions', id, { ...query, before: cursor })} onClick={() => follow()}>
        {label}
      </a>
    </div>
  );

  const open = runs.data?.filter(isOpen) ?? [];
  const title = session.data ? titleOf(session.data) : newest || !query.agent ? id : 'New chat';
  const clear = () => client.sessions.clear(id, { tenant }).then(session.reload);
  const actions = newest && (
    <>
      {open.some((run) => !run.stopping) && (
        <button disabled={stopping.busy} onClick={stopping.on(stop)}>
          <Icon name="stop" />
          Stop
        </button>
      )}
      <Confirm label="Clear" title="Start the conversation afresh?" verb="Clear session" act={clear}>
        <p>The model will no longer see the messages so far. You can still read them.</p>
      </Confirm>
      <DeleteButton
        what="session"
        subject={title}
        open={open.length > 0}
        act={(options) => client.sessions.delete(id, { ...options, tenant })}
      />
    </>
  );
  return (
    <Page title={title} within="Sessions" actions={actions}>
      <Problem error={stopping.error} />
      <div class="narrow conversation">
        <Await query={runs}>
          {(found) => (
            <>
              {found.length > SHOWN && pager('Earlier messages', found[SHOWN - 1]!.cursor)}
              {found.length === 0 && (
                <Empty icon="sessions" title={agent ? `Chat with ${agent.name ?? agent.id}` : 'No messages here'}>
                  {agent?.description}
                </Empty>
              )}
              {found
                .slice(0, SHOWN)
                .toReversed()
                .map((summary) => (
                  <Fragment key={summary.id}>
                    <Exchange summary={summary} isNext={summary === open.at(-1)} onNewEvents={runs.reload} />
                    {session.data && summary.position === session.data.cleared && (
                      <p class="divider">Cleared. The model sees nothing above this line.</p>
                    )}
                  </Fragment>
                ))}
            </>
          )}
        </Await>
        {before && pager('Latest messages')}
        {agent && !before && (
          <div class="dock stack tight">
            {isForAnother && (
              <small>
                This is the chat of {user}. What you send is marked as from {sender.by}.
              </small>
            )}
            <StartForm agent={agent} start={start} />
          </div>
        )}
      </div>
    </Page>
  );
}

/** The session's summary, reloaded for each new run. Tries the list first, because `get` also sends every message. */
function useSession(id: string, newest: RunSummary | undefined) {
  const { sessions } = useAccess().client;
  const session = useQuery(async () => {
    if (!newest) return undefined;
    const { user, tenant = '' } = newest;
    return (
      (await sessions.list({ user, tenant, limit: 10 })).find((one) => one.id === id) ?? sessions.get(id, { tenant })
    );
  }, [newest === undefined]);
  useEffect(() => {
    if (session.data) session.reload();
  }, [newest?.id]);
  return session;
}

type Props = { summary: RunSummary; onNewEvents: () => void };

function Exchange({ summary, isNext, onNewEvents }: Props & { isNext: boolean }) {
  const { client } = useAccess();
  const { id, state, createdAt } = summary;
  const run = useMemo(() => new Run(client.backend, id), []);
  // A queued run gets a stream only when it is next, so a chat holds one connection however many messages wait.
  const isBehind = state === 'queued' && !isNext;
  return (
    <section class="stack">
      <header class="divider">
        <a href={link('runs', id)} title="Open this run">
          <Time at={createdAt} />
        </a>
        {state !== 'completed' && <StateBadge {...summary} />}
      </header>
      {isBehind ? <FirstMessage run={run} summary={summary} /> : <Transcript {...{ run, summary, onNewEvents }} />}
      <DivergedNotice {...summary} />
      <Requests runs={[summary]} />
      <Stopping {...summary} />
      <FailureNotice run={run} summary={summary} onRetry={followSent} />
      <Rating run={run} summary={summary} />
    </section>
  );
}

function Transcript({ run, summary, onNewEvents }: Props & { run: Run }) {
  const log = useLog(run, summary, onNewEvents);
  return <Conversation run={run} summary={summary} log={log} thread={useThread(run, log.events)} />;
}
