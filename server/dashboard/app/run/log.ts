// Loads a slice of a run's log. It follows the live end by default, and moves to other parts on request.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Run } from '../../../../client/run.ts';
import type { RunSummary } from '../../../../client/summaries.ts';
import { isEnding } from '../../../../core/events.ts';
import { useVisible } from '../hooks.ts';
import { follow, isFollowing, markPlace, showStep } from './scroll.ts';
import { EVENTS_PER_PAGE, LogSlice } from './slice.ts';

const PAINT_MS = 40;

/**
 * A request to show the log `from` a seq or a step. With `toEnd`, reading continues to the end and drops the oldest
 * events. `onShown` runs after rendering, to set the scroll position.
 */
type Move = { from: number | { step: number }; toEnd?: boolean; onShown?: () => unknown };

/** `isCut` is true if the log has more events after the slice. */
type Shown = { move?: Move; slice?: LogSlice; isCut?: boolean; error?: unknown };

export type Log = ReturnType<typeof useLog>;

/** Calls `onNewEvents` when the log has events newer than the summary. If `step` is given, opens at that step. */
export function useLog(run: Run, { seq, parent }: RunSummary, onNewEvents: () => void, step?: number) {
  // A subagent's events may lie anywhere in its root's log.
  const tail = (): Move => ({ from: parent ? 0 : Math.max(0, seq - EVENTS_PER_PAGE), toEnd: true });
  const toStep = (wanted: number): Move => ({ from: { step: wanted }, onShown: () => showStep(run.id, wanted) });
  const [move, setMove] = useState(() => (step ? toStep(step) : tail()));
  const [shown, setShown] = useState<Shown>({});
  const { slice, isCut, error } = shown;
  const [readTo, setReadTo] = useState(Infinity);
  /** A log that grows after its run ended means that the run was reset. */
  const wasReset = seq > readTo;
  // Browsers allow six connections per host across all tabs, so a background tab closes its stream.
  const visible = useVisible();
  const isCurrent = shown.move === move;

  useLayoutEffect(() => {
    if (!visible || (isCurrent && isCut)) return;
    const stop = new AbortController();
    const { signal } = stop;
    let filling = isCurrent ? slice : undefined;
    let timer: number | undefined;
    function paint(more?: Shown): void {
      clearTimeout(timer);
      timer = undefined;
      if (!signal.aborted) setShown({ move, slice: filling, ...more });
    }

    /** Reads events into the slice. Returns true if it stopped early to avoid dropping events that are on screen. */
    async function fill(into: LogSlice, live: boolean, mayPush: () => boolean | undefined): Promise<boolean> {
      for await (const item of run.events({ after: into.last, deltas: live, follow: live, signal })) {
        if (signal.aborted) break;
        if ('seq' in item && into.isFull && !mayPush()) return true;
        into.add(item);
        if (live) timer ??= window.setTimeout(paint, PAINT_MS);
      }
      return false;
    }

    async function read(): Promise<Shown> {
      const { from, toEnd } = move;
      const mayPush = filling ? isFollowing : () => toEnd;
      filling ??= new LogSlice(typeof from === 'number' ? from : await seek(run, from.step, seq));
      if (await fill(filling, false, mayPush)) return { isCut: true };
      const last = filling.events.at(-1);
      if (!(last?.run === run.id && isEnding(last))) {
        paint();
        if (await fill(filling, true, isFollowing)) return { isCut: true };
      }
      if (!signal.aborted && !parent) setReadTo(filling.last);
      return {};
    }
    read().then(paint, (failure: unknown) => paint({ error: failure }));
    return () => stop.abort();
  }, [move, visible, wasReset]);

  useLayoutEffect(() => void shown.move?.onShown?.(), [shown.move]);

  const lastStep = useRef(step);
  useLayoutEffect(() => {
    if (step && step !== lastStep.current && !showStep(run.id, step)) setMove(toStep(step));
    lastStep.current = step;
  }, [step]);

  useEffect(() => {
    if (slice && slice.last > seq) onNewEvents();
  }, [slice?.last]);

  const after = slice?.after ?? 0;
  const moveTo = (from: number) => setMove({ from: Math.max(0, from), onShown: markPlace() });
  return {
    slice,
    events: useMemo(() => slice?.wholeSteps(run.id, !isCut) ?? [], [slice?.events, isCut]),
    error,
    atEnd: !isCut,
    retry: () => setMove({ ...move }),
    first: () => setMove({ from: 0, onShown: () => (follow(false), scrollTo(0, 0)) }),
    earlier: () => moveTo(after - EVENTS_PER_PAGE),
    later: () => moveTo(slice?.events[EVENTS_PER_PAGE - 1]?.seq ?? after),
    latest: () => setMove({ ...tail(), onShown: follow }),
  };
}

/** Binary search for a `seq` at most one page of events before the start of `step`. `end` is the log's last `seq`. */
export async function seek(run: Run, step: number, end: number): Promise<number> {
  async function nextStep(after: number) {
    for await (const event of run.events({ after, deltas: false, follow: false })) {
      if (event.type === 'step_started' && event.run === run.id) return event;
    }
  }
  let [low, high] = [0, end];
  while (high - low > EVENTS_PER_PAGE) {
    const middle = Math.floor((low + high) / 2);
    const found = await nextStep(middle);
    if (found && found.step <= step) low = found.seq - 1;
    else high = middle;
    if (found?.step === step) break;
  }
  return low;
}
