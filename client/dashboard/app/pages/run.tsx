import { useMemo, useState } from 'preact/hooks';
import type { RunSummary } from '../../../backend.ts';
import { Run } from '../../../run.ts';
import { useAccess } from '../access.ts';
import { isOpen, titleOf } from '../format.ts';
import { useFollow, useQuery } from '../hooks.ts';
import { keyOf, Request } from '../inbox/request.tsx';
import { Conversation, useThread } from '../run/conversation.tsx';
import { Details } from '../run/details.tsx';
import { Note } from '../run/event.tsx';
import { ForkDialog } from '../run/fork.tsx';
import { useLog } from '../run/log.ts';
import { Composer } from '../ui/composer.tsx';
import { Confirm } from '../ui/dialog.tsx';
import { Icon } from '../ui/icon.tsx';
import { StateBadge } from '../ui/labels.tsx';
import { report } from '../ui/notices.tsx';
import { Await, Page } from '../ui/page.tsx';

export function RunPage({ id }: { id: string }) {
  const { client } = useAccess();
  const run = useMemo(() => new Run(client.backend, id), [id]);
  const status = useQuery(() => run.status(), [id], 3000);
  const summary = status.data;
  return (
    <Page
      title={summary ? titleOf(summary) : id}
      within="Runs"
      status={summary && <StateBadge state={summary.state} />}
      actions={summary && <Actions run={run} summary={summary} />}
    >
      <Await query={status}>{(found) => <Live run={run} summary={found} onNews={status.reload} />}</Await>
    </Page>
  );
}

type Props = { run: Run; summary: RunSummary };

function Actions({ run, summary }: Props) {
  return (
    <>
      {summary.url && (
        <a class="button" href={summary.url} target="_blank" rel="noreferrer" aria-label="Open in Temporal">
          <span class="wide-only">Temporal</span>
          <Icon name="external" />
        </a>
      )}
      {isOpen(summary) && (
        <Confirm label="Cancel run" title="Cancel this run?" verb="Cancel the run" danger act={() => run.cancel()}>
          <p>It stops, and so do its subagents. What its tools have done is not undone.</p>
        </Confirm>
      )}
    </>
  );
}

function Live({ run, summary, onNews }: Props & { onNews: () => void }) {
  const { sender } = useAccess();
  const log = useLog(run, summary, onNews);
  const thread = useThread(run, log);
  const [forking, setForking] = useState<number>();
  const open = isOpen(summary);
  const [opensAtEnd] = useState(open);
  useFollow(log.atEnd && (opensAtEnd || Boolean(log.stretch?.after)));

  async function steer(text: string) {
    const receipt = await run.message(text, sender);
    // An error leaves the text in its box.
    if (receipt === 'stale') throw new Error('The run has ended, so the model will not see this message.');
    report(receipt, 'The model will see it at its next step.');
  }
  const forked = thread.entries.findLast((entry) => entry.kind === 'step' && entry.step === forking);
  return (
    <div class="split">
      <div class="conversation">
        <Conversation run={run} log={log} thread={thread} open={open} onFork={setForking} />
        {summary.state === 'queued' && (
          <Note icon="runs">Waiting for a worker, or for an earlier run of its session.</Note>
        )}
        {summary.pending.map((pending) => (
          <Request key={keyOf(pending)} root={run.id} pending={pending} />
        ))}
        {open && (
          <div class="dock">
            <Composer label="Send a message to this run" verb="Send" send={steer} />
          </div>
        )}
      </div>
      <Details run={run} summary={summary} log={log} thread={thread} />
      {forked?.kind === 'step' && (
        <ForkDialog
          run={run}
          step={forked.step}
          answered={forked.calls.length === 0}
          onClose={() => setForking(undefined)}
        />
      )}
    </div>
  );
}
