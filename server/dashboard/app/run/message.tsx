// Shows the messages that people sent to a run, and whether the model has seen each one.
import type { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import type { Attachment } from '../../../../core/content.ts';
import type { RunEvent } from '../../../../core/events.ts';
import type { Json } from '../../../../util/json.ts';
import { truncate } from '../../../../util/text.ts';
import { useAccess } from '../access.ts';
import { isOpen } from '../format.ts';
import { useDraft } from '../hooks.ts';
import { Attachments } from '../ui/attachments.tsx';
import { Composer } from '../ui/composer.tsx';
import { Value } from '../ui/value.tsx';
import type { Log } from './log.ts';
import { followSent } from './scroll.ts';
import type { Delivery, Message } from './thread.ts';
import { useRunView } from './view.ts';

/** The caption under a message that the model has not seen. */
export const CAPTIONS: Partial<Record<Delivery, string>> = {
  held: 'Waits for approval. The model has not seen it.',
  rejected: 'Rejected. The model never saw it.',
  unread: 'The model will see it at its next step.',
  lost: 'The model never saw this message.',
};

type Props = { content?: Json; files?: Attachment[]; by?: string; caption?: string };

/** `by` is shown if it is not the run's user. `caption` marks a message that the model has not seen in this run. */
function MessageBody({ run, user, content, files, by, caption }: Props & { run: Run; user?: string }) {
  const hasContent = content !== undefined && !['""', '{}', 'null'].includes(JSON.stringify(content));
  if (!hasContent && !files?.length) return null;
  return (
    <div class={caption ? 'said unseen' : 'said'}>
      {by && by !== user && <small class="byline">From {by}</small>}
      <Attachments run={run} files={files} />
      {hasContent && (
        <div class="bubble">
          {typeof content === 'string' && content.length < 2000 ? (
            <p class="verbatim" dir="auto">
              {content}
            </p>
          ) : (
            <Value run={run} value={content} />
          )}
        </div>
      )}
      {caption && <small>{caption}</small>}
    </div>
  );
}

export function RunMessage(props: Props) {
  const { run, summary } = useRunView();
  return <MessageBody run={run} user={summary.user} {...props} />;
}

export function Received({ event, delivery }: Message) {
  const { atEnd } = useRunView();
  const isSettled = delivery === 'lost' || delivery === 'rejected';
  return (
    <RunMessage content={event.content} by={event.by} caption={atEnd || isSettled ? CAPTIONS[delivery] : undefined} />
  );
}

/** The input of a run that has not started, or never did. */
export function FirstMessage({ run, summary }: { run: Run; summary: RunSummary }) {
  const { user, by, input = (summary.retryOf ?? summary.fork) ? undefined : summary.title } = summary;
  const caption = isOpen(summary)
    ? 'Waits for a worker, or for an earlier run of its session.'
    : summary.flow
      ? 'The flow never started.'
      : CAPTIONS.lost;
  return <MessageBody {...{ run, user, by, caption }} content={input} />;
}

export function Unstarted() {
  const { run, summary, slice, events } = useRunView();
  if (slice.after > 0 || events.some(({ type }) => type === 'run_started')) return null;
  return <FirstMessage run={run} summary={summary} />;
}

/** The engine may keep only the start of a long message that was not read. */
const startOf = (content: Json) => truncate(JSON.stringify(content), 60);

const has = (event: RunEvent, content: Json) =>
  event.type === 'message_received' && startOf(event.content) === startOf(content);

/** The messages that the model never saw, and that are not among the events shown. */
export function Unread() {
  const { summary, events } = useRunView();
  const missing = summary.unread?.filter((content) => !events.some((event) => has(event, content)));
  return missing?.map((content) => <RunMessage content={content} caption={CAPTIONS.lost} />);
}

/** Messages sent from this tab that no worker has confirmed. `after` is the `seq` after which each may be logged. */
const useSent = (run: Run) => useDraft<{ text: string; after: number }[]>(`sent ${run.id}`, []);

export function Undelivered() {
  const { run, summary, slice } = useRunView();
  const { by } = useAccess().sender;
  const [sent] = useSent(run);
  const caption = isOpen(summary) ? 'Sent. No worker has taken it yet.' : CAPTIONS.lost;
  return sent
    .filter(({ text, after }) => after >= slice.after && !slice.events.some((one) => one.seq > after && has(one, text)))
    .filter(({ text }) => !summary.unread?.includes(text))
    .map(({ text }) => <RunMessage content={text} by={by} caption={caption} />);
}

export function MessageBox({ run, summary, log }: { run: Run; summary: RunSummary; log: Log }) {
  const { sender } = useAccess();
  const [, setSent] = useSent(run);
  return (
    <Composer
      label="Send a message to this run"
      verb="Send"
      closed={isOpen(summary) ? undefined : 'The run has ended, and takes no more messages.'}
      send={async (text, _, idFor) => {
        if (log.atEnd) followSent();
        else log.latest();
        const receipt = await run.message(text, { ...sender, id: idFor(`message ${run.id}`, text) });
        // Throwing keeps the text in the message box.
        if (receipt === 'stale') throw new Error('The run has ended, so the model will not see this message.');
        if (receipt === 'blocked') throw new Error('A guard blocked this message, so the model will not see it.');
        followSent();
        // A repeated message may be in the log from an earlier attempt, so search the whole slice for it.
        const after = receipt === 'repeated' ? (log.slice?.after ?? 0) : summary.seq;
        if (receipt !== 'accepted') setSent((sent) => [...sent, { text, after }]);
      }}
    />
  );
}
