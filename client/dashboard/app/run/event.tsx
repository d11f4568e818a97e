// The events that are not part of a step.
import type { ComponentChildren } from 'preact';
import type { Attachment, Of, RunEvent } from '../../../../workflows/events.ts';
import { type Json, preview } from '../../../../workflows/json.ts';
import { plural } from '../format.ts';
import { link } from '../route.ts';
import { Attachments } from '../ui/attachments.tsx';
import { Fold } from '../ui/fold.tsx';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Markdown } from '../ui/markdown.tsx';
import { Value } from '../ui/value.tsx';
import { useScene } from './conversation.tsx';

export function EventLine({ event }: { event: RunEvent }) {
  switch (event.type) {
    case 'run_started':
      if (event.retry) {
        return (
          <Note icon="rewind">
            Goes on from where <a href={link('runs', event.retry.run)}>an earlier run</a> failed.
          </Note>
        );
      }
      if (!event.fork) return null;
      return (
        <Note icon="fork">
          Forked from step {event.fork.step} of <a href={link('runs', event.fork.run)}>an earlier run</a>. The model
          sees everything up to there.
        </Note>
      );
    case 'turn_started':
      return (
        <>
          {event.context && (
            <Fold summary="Context given to the model">
              <p class="verbatim">{event.context}</p>
            </Fold>
          )}
          <Said content={event.content} files={event.files} />
        </>
      );
    case 'message_received':
      return <Said content={event.content} caption={`Sent during the run${event.by ? ` by ${event.by}` : ''}`} />;
    case 'approval_requested':
      return <Note icon="shield">{event.approval.reason ?? 'This run has to be approved before it starts.'}</Note>;
    case 'approval_granted':
    case 'approval_rejected':
      return <Decision event={event} />;
    case 'memory_set':
      return (
        <Note icon="memories">
          {event.by ? `${event.by} set` : 'Set'} <code>{event.key}</code> to {preview(event.value, 80)}
        </Note>
      );
    case 'memory_removed':
      return (
        <Note icon="memories">
          Removed <code>{event.key}</code>
        </Note>
      );
    case 'context_compacted':
      return (
        <Fold summary={`From here on, the model sees a summary in place of ${plural(event.dropped, 'message')}`}>
          <Markdown text={event.summary} />
        </Fold>
      );
    case 'run_rewound':
      return (
        <Note icon="rewind">
          The run was reset. The model no longer sees what is dimmed above, but its effects remain.
        </Note>
      );
    case 'run_completed':
      return event.unread?.length ? (
        <Note icon="alert">{plural(event.unread.length, 'message')} came too late for the model to see.</Note>
      ) : null;
    case 'run_cancelled':
      return <Note icon="stop">{event.message}</Note>;
    case 'run_failed':
    case 'run_terminated':
      return (
        <div class="callout bad">
          <Icon name="alert" />
          <p>{event.message}</p>
          <code>{event.code}</code>
        </div>
      );
    default:
      return null;
  }
}

export function Note({ icon, children }: { icon: IconName; children: ComponentChildren }) {
  return (
    <div class="note">
      <Icon name={icon} />
      <p>{children}</p>
    </div>
  );
}

export function Decision({ event }: { event: Of<RunEvent, 'approval_granted' | 'approval_rejected'> }) {
  const by = event.by ? ` by ${event.by}` : '';
  if (event.type === 'approval_granted') {
    return <Note icon="shield">{`${event.input === undefined ? 'Approved' : 'Edited and approved'}${by}`}</Note>;
  }
  const rejected = `Rejected${by}${event.reason ? `: ${event.reason}` : ''}`;
  return <Note icon="stop">{event.expired ? 'Nobody approved it in time' : rejected}</Note>;
}

function Said({ content, files, caption }: { content?: Json; files?: Attachment[]; caption?: string }) {
  const { run } = useScene();
  if (!content && !files?.length) return null;
  return (
    <div class="said">
      <Attachments run={run} files={files} />
      {content && (
        <div class="bubble">
          {typeof content === 'string' && content.length < 2000 ? (
            <p class="verbatim">{content}</p>
          ) : (
            <Value run={run} value={content} />
          )}
        </div>
      )}
      {caption && <small>{caption}</small>}
    </div>
  );
}
