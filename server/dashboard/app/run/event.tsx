// The events that are not part of a step.
import type { ComponentChildren } from 'preact';
import { whoDecides } from '../../../../core/approval.ts';
import type { Of, RunEvent } from '../../../../core/events.ts';
import { preview } from '../../../../core/ref.ts';
import { GUARD_DID } from '../../../../core/unchecked.ts';
import { gistOf, isOpen, plural } from '../format.ts';
import { link } from '../route.ts';
import { Fold } from '../ui/fold.tsx';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Markdown } from '../ui/markdown.tsx';
import { Context } from './context.tsx';
import { useRunView } from './view.ts';
import { Reason } from './failure.tsx';
import { FlowValue } from './flow.tsx';
import { CAPTIONS, RunMessage } from './message.tsx';

export function EventLine({ event, abandoned }: { event: RunEvent; abandoned?: boolean }) {
  const { summary, events } = useRunView();
  switch (event.type) {
    case 'run_started':
      return <Origin {...event} />;
    case 'turn_started':
      return (
        <>
          {event.context && <Context text={event.context} />}
          <RunMessage content={event.content} files={event.files} by={starterOf(event, events)} />
        </>
      );
    case 'approval_requested': {
      const { reason = 'This run has to be approved before it starts.' } = event.approval;
      return <Note icon="shield">{reason}</Note>;
    }
    case 'handed_off':
      return (
        <>
          <Note icon="agents">
            {event.from} handed the conversation to <a href={link('agents', event.to)}>{event.to}</a>.
          </Note>
          {event.context && <Context text={event.context} />}
        </>
      );
    case 'call_changed':
      return <Changed event={event} />;
    case 'approval_granted':
    case 'approval_rejected':
      return <Decision event={event} />;
    case 'flow_diverged':
      // The notice at the end of the page shows a difference that lasts.
      return event.message === summary.diverged ? null : (
        <Note icon="alert">The flow's code differed here. {event.message}</Note>
      );
    case 'flow_interrupted':
      return <Note icon="stop">The flow was stopped here. Any later calls are its clean-up.</Note>;
    case 'memory_set':
      if (event.queued) {
        return (
          <Note icon="memories">
            {event.by ? `${event.by} provided` : 'Provided'} <code>{event.key}</code>: {preview(event.value, 80)}
          </Note>
        );
      }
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
    case 'request_repaired':
      return (
        <Fold summary={`The provider turned the request down, and accepted it with ${event.repairs.join(', ')}`}>
          <p>{event.error}</p>
        </Fold>
      );
    case 'guard_checked':
      return (
        <Note icon="shield">
          The guard <code>{event.guard}</code> {GUARD_DID[event.verdict]} the {event.on}. {event.reason}
          {event.verdict === 'failed' && "The worker's log has its error."}
        </Note>
      );
    case 'output_discarded':
      return <Note icon="rewind">A summary, a reply or a result was not kept. Its tokens are counted.</Note>;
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
    case 'run_cancelled':
      return <Note icon="stop">{event.message}</Note>;
    case 'run_failed':
    case 'run_terminated':
      // The failure notice at the top of the page already shows the reason.
      if (event.run === summary.id && !abandoned && summary.failure)
        return <Note icon="stop">The run ended here.</Note>;
      return <Reason {...event} />;
    default:
      return null;
  }
}

/** Who started the run, if this is its first turn and that was not its user. */
function starterOf(turn: RunEvent, events: RunEvent[]): string | undefined {
  const before = events.findLast(
    ({ run, seq, type }) => run === turn.run && seq < turn.seq && /^(run|turn)_started/.test(type),
  );
  return before?.type === 'run_started' ? before.by : undefined;
}

export function Note({ icon, children }: { icon: IconName; children: ComponentChildren }) {
  return (
    <div class="note">
      <Icon name={icon} />
      <p>{children}</p>
    </div>
  );
}

export function Stopping({ stopping }: { stopping?: boolean }) {
  return stopping ? <Note icon="stop">Stopping. The run ends as soon as a worker has wound it up.</Note> : null;
}

export function Decision({ event }: { event: Of<RunEvent, 'approval_granted' | 'approval_rejected'> }) {
  const by = event.by ? ` by ${event.by}` : '';
  if (event.type === 'approval_granted') {
    return <Note icon="shield">{`${event.input === undefined ? 'Approved' : 'Edited and approved'}${by}`}</Note>;
  }
  const rejected = `Rejected${by}${event.reason ? `: ${event.reason}` : ''}`;
  return <Note icon="stop">{event.expired ? 'Nobody approved it in time' : rejected}</Note>;
}

export function Changed({ event: { by, edited, parsed, rule } }: { event: Of<RunEvent, 'call_changed'> }) {
  if (rule) {
    return (
      <Note icon="shield">
        {by ?? 'An approver'} edited the input ({gistOf(parsed)}), so it needs approval{whoDecides(rule)}.
      </Note>
    );
  }
  const cause = edited ? `${by ?? 'An approver'} edited the input, and the schema makes` : 'The schema now makes';
  return (
    <Note icon="shield">
      {cause} something else of {edited ? 'the edit' : 'the input'} ({gistOf(parsed)}), so approval was asked again.
    </Note>
  );
}

function Origin({ run: own, retry, gate, input, files, by, traits }: Of<RunEvent, 'run_started'>) {
  const { summary, events } = useRunView();
  if (retry) {
    return (
      <>
        <Note icon="rewind">
          Goes on from where <a href={link('runs', retry.run)}>an earlier run</a> failed.
        </Note>
        {retry.unread?.map((content) => (
          <RunMessage content={content} caption="Sent to the earlier run, and passed on" />
        ))}
      </>
    );
  }
  if (traits.flow) return <FlowValue title="Input" value={input} />;
  // The first turn shows the input. A run that waits for approval has no turn yet, so show the input here.
  if (!gate || events.some(({ type, run }) => type === 'turn_started' && run === own)) return null;
  return <RunMessage content={input} files={files} by={by} caption={CAPTIONS[isOpen(summary) ? 'held' : 'lost']} />;
}
