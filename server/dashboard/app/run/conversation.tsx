// Shows a run's conversation. Subagents and forks contain conversations of their own, so `Entries` is recursive.
import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Run } from '../../../../client/run.ts';
import type { RunEvent } from '../../../../core/events.ts';
import { Loading, Problem } from '../ui/page.tsx';
import { CallCard } from './call.tsx';
import { EventLine } from './event.tsx';
import { FlowValue, MapCard } from './flow.tsx';
import { KeptSteps } from './fork.tsx';
import type { Log } from './log.ts';
import { Received, Unread, Unstarted } from './message.tsx';
import { StepBlock } from './step.tsx';
import { type CallRecord, type Entry, type Thread, threadOf } from './thread.ts';
import { type RunView, RunViewContext } from './view.ts';

export function useThread(run: Run, events: RunEvent[]): Thread {
  return useMemo(() => threadOf(run.id, events), [events]);
}

/** `children` go at the end of the run. */
type Props = Pick<RunView, 'run' | 'summary' | 'onFork'> & { log: Log; thread: Thread; children?: ComponentChildren };

export function Conversation({ log, thread, children, ...view }: Props) {
  const { slice, events, atEnd, error } = log;
  if (!slice) return error ? <Problem error={error} retry={log.retry} /> : <Loading />;
  return (
    <RunViewContext.Provider value={{ ...view, slice, events, atEnd }}>
      {slice.after > 0 && (
        <div class="pager">
          <button onClick={log.first}>Go to the start</button>
          <button onClick={log.earlier}>Show earlier</button>
        </div>
      )}
      <Unstarted />
      <Entries thread={thread} />
      {atEnd && <Unread />}
      {atEnd && children}
      <Problem error={error} retry={log.retry} />
      {!atEnd && (
        <div class="pager">
          <button onClick={log.later}>Show later</button>
          <button onClick={log.latest}>Go to the end</button>
        </div>
      )}
    </RunViewContext.Provider>
  );
}

function Entries({ thread }: { thread: Thread }) {
  return (
    <div class="thread">
      {thread.entries.map((entry) => (
        <div key={keyOf(entry)} class={entry.abandoned ? 'entry abandoned' : 'entry'}>
          {renderEntry(entry)}
        </div>
      ))}
    </div>
  );
}

/** A flow may ask for several calls and maps in one event. */
function keyOf(entry: Entry) {
  if (entry.kind === 'call') return entry.record.id;
  return entry.kind === 'map' ? `map ${entry.progress?.place} ${entry.abandoned ? entry.seq : ''}` : entry.seq;
}

function renderEntry(entry: Entry) {
  if (entry.kind === 'step')
    return <StepBlock step={entry} abandoned={entry.abandoned} calls={entry.calls.map(renderCall)} />;
  if (entry.kind === 'call') return renderCall(entry.record);
  if (entry.kind === 'map') return <MapCard {...entry} renderCall={renderCall} />;
  if (entry.kind === 'output') return <FlowValue title="Output" value={entry.event.output} />;
  if (entry.kind === 'message') return <Received {...entry} />;
  const { event, abandoned } = entry;
  if (event.type === 'run_started' && event.fork) return <KeptSteps {...event.fork} Entries={Entries} />;
  return <EventLine event={event} abandoned={abandoned} />;
}

function renderCall(record: CallRecord) {
  return (
    <CallCard key={record.id} record={record}>
      {record.child && <Entries thread={record.child} />}
    </CallCard>
  );
}
