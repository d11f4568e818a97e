import { createContext } from 'preact';
import { useContext, useMemo } from 'preact/hooks';
import type { Run } from '../../../run.ts';
import { Problem } from '../ui/page.tsx';
import { CallCard } from './call.tsx';
import { EventLine } from './event.tsx';
import type { Log, Stretch } from './log.ts';
import { StepBlock } from './step.tsx';
import { type Thread, threadOf } from './thread.ts';

/** `open`: the run has not ended. */
type Scene = { run: Run; stretch: Stretch; open: boolean; onFork?: (step: number) => void };

const SceneContext = createContext<Scene | undefined>(undefined);

export const useScene = () => useContext(SceneContext)!;

export function useThread(run: Run, { stretch }: Log): Thread {
  return useMemo(() => threadOf(run.id, stretch?.events ?? []), [stretch?.events]);
}

export function Conversation({ log, thread, ...scene }: Omit<Scene, 'stretch'> & { log: Log; thread: Thread }) {
  const { stretch, error } = log;
  if (!stretch) return <div class="loading" role="status" aria-label="Loading" />;
  return (
    <SceneContext.Provider value={{ ...scene, stretch }}>
      {stretch.after > 0 && (
        <div class="pager">
          <button onClick={log.first}>Go to the start</button>
          <button onClick={log.earlier}>Show earlier</button>
        </div>
      )}
      <Entries thread={thread} />
      <Problem error={error} retry={log.retry} />
      {!log.atEnd && (
        <div class="pager">
          <button onClick={log.later}>Show later</button>
          <button onClick={log.latest}>Go to the end</button>
        </div>
      )}
    </SceneContext.Provider>
  );
}

export function Entries({ thread }: { thread: Thread }) {
  return (
    <div class="thread">
      {thread.entries.map((entry) => (
        <div key={entry.seq} id={`event-${entry.seq}`} class={entry.abandoned ? 'entry abandoned' : 'entry'}>
          {entry.kind === 'step' && <StepBlock step={entry} abandoned={entry.abandoned} />}
          {entry.kind === 'call' && <CallCard story={entry.story} />}
          {entry.kind === 'event' && <EventLine event={entry.event} />}
        </div>
      ))}
    </div>
  );
}
