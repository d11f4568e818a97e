import { useMemo, useState } from 'preact/hooks';
import { hasCode } from '../../../../agents/errors.ts';
import { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import { useAccess } from '../access.ts';
import { isOpen, titleOf } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { Requests } from '../inbox/requests.tsx';
import { currentQuery, go, link } from '../route.ts';
import { Conversation, useThread } from '../run/conversation.tsx';
import { DeleteButton } from '../run/delete.tsx';
import { Details } from '../run/details.tsx';
import { Note, Stopping } from '../run/event.tsx';
import { FailureNotice } from '../run/failure.tsx';
import { Rating } from '../run/feedback.tsx';
import { DivergedNotice } from '../run/flow.tsx';
import { ForkDialog } from '../run/fork.tsx';
import { useLog } from '../run/log.ts';
import { MessageBox, Undelivered } from '../run/message.tsx';
import { useScroll } from '../run/scroll.ts';
import { EVENTS_PER_PAGE } from '../run/slice.ts';
import { Confirm } from '../ui/dialog.tsx';
import { Icon } from '../ui/icon.tsx';
import { Badge, StateBadge } from '../ui/labels.tsx';
import { Await, Empty, Page, Problem } from '../ui/page.tsx';

export function RunPage({ id }: { id: string }) {
  const { client, me } = useAccess();
  const run = useMemo(() => new Run(client.backend, id), [id]);
  const status = useQuery(() => run.status(), [id], 3000);
  const { data: summary, error } = status;
  const isGone = hasCode(error, 'not_found');

  // An approver sees another user's run only while it waits for them.
  if (summary && !me.admin && summary.user !== me.user) {
    return <ForApprover summary={isGone ? { ...summary, pending: [] } : summary} error={!isGone && error} />;
  }
  if (isGone) return <Missing id={id} />;
  return (
    <Page
      title={summary ? titleOf(summary) : id}
      within="Runs"
      status={summary && <Status {...summary} />}
      actions={summary && <Actions run={run} summary={summary} />}
    >
      <Await query={status}>{(found) => <Live run={run} summary={found} onNewEvents={status.reload} />}</Await>
    </Page>
  );
}

function Missing({ id }: { id: string }) {
  const { me } = useAccess();
  return (
    <Page title={id} within="Runs">
      <div role="alert">
        <Empty icon="runs" title="Nothing to show">
          There is no run {id}
          {me.admin ? '.' : ' that you may see.'}
          {(me.approver || me.roles?.[0]) && !me.admin && (
            <>
              {' '}
              Another user's run shows only while it waits for approval. <a href={link('inbox')}>The inbox</a> has what
              you have decided.
            </>
          )}
        </Empty>
      </div>
    </Page>
  );
}

function ForApprover({ summary, error }: { summary: RunSummary; error: unknown }) {
  const { agent, user, pending } = summary;
  const status = pending.length > 0 ? <Status {...summary} /> : <Badge tone="quiet">nothing to decide</Badge>;
  return (
    <Page title={titleOf(summary)} within="Inbox" status={status}>
      <Problem error={error} />
      <div class="narrow conversation">
        <Note icon="shield">
          This is a run of {agent}
          {user && ` for ${user}`}. As an approver, you see only its title and what it asks to have approved.
        </Note>
        <Requests runs={[summary]} />
      </div>
    </Page>
  );
}

function Status(summary: RunSummary) {
  const origin = summary.fork ? 'fork' : summary.retryOf && 'retry';
  return [origin && <span class="chip wide-only">{origin}</span>, <StateBadge {...summary} />];
}

type Props = { run: Run; summary: RunSummary };

/** The Cancel button comes first, so that the other buttons do not move when it disappears. */
function Actions({ run, summary }: Props) {
  const { url, session, parent, stopping } = summary;
  return (
    <>
      {isOpen(summary) && !stopping && (
        <Confirm label="Cancel run" title="Cancel this run?" verb="Cancel the run" danger act={() => run.cancel()}>
          {summary.flow ? (
            <p>Its calls stop, and so do its subagents. It may then run its own clean-up.</p>
          ) : (
            <p>It stops, and so do its subagents. What its tools have done is not undone.</p>
          )}
        </Confirm>
      )}
      {url && (
        <a class="button" href={url} target="_blank" rel="noreferrer" aria-label="Open in Temporal">
          <span class="wide-only">Temporal</span>
          <Icon name="external" />
        </a>
      )}
      {!session && !parent && (
        <DeleteButton
          what="run"
          subject={titleOf(summary)}
          open={isOpen(summary)}
          retry={summary.retriedAs}
          act={(options) => run.delete(options)}
        />
      )}
    </>
  );
}

function Live({ run, summary, onNewEvents }: Props & { onNewEvents: () => void }) {
  const step = Number(currentQuery().step) || undefined;
  useScroll(!step && (isOpen(summary) || summary.seq > EVENTS_PER_PAGE));
  const log = useLog(run, summary, onNewEvents, step);
  const thread = useThread(run, log.events);
  const [forking, setForking] = useState<{ step: number; answered: boolean }>();
  return (
    <div class="split">
      <div class="conversation">
        <FailureNotice run={run} summary={summary} onRetry={(retry) => go('runs', retry)} />
        <Conversation
          {...{ run, summary, log, thread }}
          onFork={({ step: from, calls }) => setForking({ step: from, answered: calls.length === 0 })}
        >
          <Undelivered />
        </Conversation>
        <DivergedNotice {...summary} />
        <Requests runs={[summary]} />
        <Stopping {...summary} />
        {log.slice && log.atEnd && <Rating run={run} summary={summary} />}
        {!summary.flow && (
          <div class="dock">
            <MessageBox run={run} summary={summary} log={log} />
          </div>
        )}
      </div>
      <Details run={run} summary={summary} log={log} thread={thread} />
      {forking && <ForkDialog run={run} summary={summary} {...forking} onClose={() => setForking(undefined)} />}
    </div>
  );
}
