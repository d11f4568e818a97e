// A bounded stretch of a run's log: the live end by default, and earlier parts on request.
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { RunEvent } from '../../../../workflows/events.ts';
import type { Json } from '../../../../workflows/json.ts';
import type { Delta, RunSummary, StreamItem } from '../../../backend.ts';
import type { Run } from '../../../run.ts';
import { useVisible } from '../hooks.ts';

/** Events that a run opens with, and that each move adds. */
const STRIDE = 200;
const MAX_EVENTS = 3 * STRIDE;
const PAINT_MS = 40;

/** What a model has said of a step so far, and what attempts that were given up had said. */
export type Draft = { text: string; reasoning: string; withdrawn: string[] };

/** Without `until`, it goes on as the run does. */
type Range = { after: number; until?: number };

export class Stretch {
  events: RunEvent[] = [];
  readonly #drafts = new Map<string, Draft>();
  readonly progress = new Map<string, Json>();
  /** The `seq` of the last event that is left out. */
  after: number;

  constructor(after: number) {
    this.after = after;
  }

  get last(): number {
    return this.events.at(-1)?.seq ?? this.after;
  }

  draft({ run, step }: { run: string; step: number }): Draft | undefined {
    return this.#drafts.get(`${run} ${step}`);
  }

  add(item: StreamItem): void {
    if (!('seq' in item)) return this.#addDelta(item);
    // After a rewind, a step's number comes again.
    if (item.type === 'step_started') this.#drafts.delete(`${item.run} ${item.step}`);
    if (item.type === 'tool_finished') this.progress.delete(item.call);
    this.events = [...this.events, item];
    if (this.events.length <= MAX_EVENTS) return;
    const dropped = this.events.shift()!;
    this.after = dropped.seq;
    if ('step' in dropped) this.#drafts.delete(`${dropped.run} ${dropped.step}`);
  }

  #addDelta(delta: Delta): void {
    if (delta.type === 'tool_progress') return void this.progress.set(delta.call, delta.update);
    const draft = this.draft(delta) ?? { text: '', reasoning: '', withdrawn: [] };
    this.#drafts.set(`${delta.run} ${delta.step}`, draft);
    if (delta.type === 'attempt_withdrawn') {
      if (draft.text) draft.withdrawn.push(draft.text);
      draft.text = draft.reasoning = '';
    } else draft[delta.type === 'text_delta' ? 'text' : 'reasoning'] += delta.text;
  }
}

export type Log = ReturnType<typeof useLog>;

/** `onNews` is called when the log has moved past the summary. */
export function useLog(run: Run, { seq, parent }: RunSummary, onNews: () => void) {
  // A subagent's events may lie anywhere in its root's log.
  const tail = (): Range => ({ after: parent ? 0 : Math.max(0, seq - STRIDE) });
  const [range, setRange] = useState(tail);
  const [{ stretch, error }, setShown] = useState<{ stretch?: Stretch; error?: unknown }>({});
  const reading = useRef<{ range: Range; stretch: Stretch }>(undefined);
  const [readTo, setReadTo] = useState(Infinity);
  /** The log has grown since the run ended. */
  const wasReset = seq > readTo;
  // A browser has six connections to a host for all its tabs, so a tab in the background gives its own back.
  const visible = useVisible();

  useLayoutEffect(() => {
    if (!visible) return;
    if (reading.current?.range !== range) reading.current = { range, stretch: new Stretch(range.after) };
    const filling = reading.current.stretch;
    const goal = range.until ?? (parent ? 0 : seq);
    const stop = new AbortController();
    let timer: number | undefined;
    const paint = (failure?: unknown) => {
      clearTimeout(timer);
      timer = undefined;
      if (!stop.signal.aborted) setShown({ stretch: filling, error: failure });
    };

    async function read() {
      const live = range.until === undefined;
      for await (const item of run.events({ after: filling.last, deltas: live, follow: live, signal: stop.signal })) {
        if (stop.signal.aborted) return;
        filling.add(item);
        if (filling.last >= (range.until ?? Infinity)) return;
        if (filling.last >= goal) timer ??= window.setTimeout(paint, PAINT_MS);
      }
      if (!stop.signal.aborted && live && !parent) setReadTo(filling.last);
    }
    read().then(() => paint(), paint);
    return () => stop.abort();
  }, [range, visible, wasReset]);

  useEffect(() => {
    if (stretch && stretch.last > seq) onNews();
  }, [stretch?.last]);

  function moveTo(after: number): void {
    const until = after + MAX_EVENTS;
    setRange(until < seq ? { after, until } : { after });
  }
  const after = stretch?.after ?? range.after;
  return {
    stretch,
    error,
    atEnd: range.until === undefined,
    retry: () => setRange({ ...range, after }),
    first: () => moveTo(0),
    earlier: () => moveTo(Math.max(0, after - STRIDE)),
    later: () => moveTo(after + STRIDE),
    latest: () => setRange(tail()),
  };
}
