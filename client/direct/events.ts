import { PerdureError } from '../../agents/errors.ts';
import { isEnding } from '../../core/events.ts';
import { OPEN } from '../../core/run.ts';
import type { Engine } from '../../engine/engine.ts';
import { sealIfClosed } from '../../engine/runs/seal.ts';
import type { RunRow } from '../../store/database.ts';
import { type LiveItem, stepSource } from '../../store/live.ts';
import { retryStore } from '../../store/retry.ts';
import type { EventOptions, StreamItem } from '../backend.ts';
import { DeltaFilter, sourceOf } from './deltas.ts';
import { findRun } from './find.ts';

const PAGE = 500;
/** After this much quiet, a reader checks that the workflow is still there. */
const QUIET_MS = 2000;

/**
 * Yields a run's events with live deltas between them. It reads a page only when asked for more, so a slow reader uses
 * little memory.
 */
export async function* events(engine: Engine, id: string, options: EventOptions): AsyncGenerator<StreamItem> {
  const { store, temporal } = engine;
  const { after = 0, deltas = true, follow = true, signal } = options;
  if (!Number.isInteger(after) || after < 0)
    throw new PerdureError('invalid_input', 'after must be the seq of an event.');
  const run = await findRun(engine, id);
  const family = run.parent === null ? undefined : await subtreeOf(engine, run);
  const isWanted = (from: string) => !family || family.has(from) || from.startsWith(`${id}.`);
  const filter = new DeltaFilter(after > 0 && deltas ? await underWay(engine, run) : []);
  const reading = { root: run.root, seq: after, delta: deltas ? 0 : Infinity };
  let ended = !OPEN.includes(run.status);
  let held: LiveItem[] = [];

  function* release(isDue: (item: LiveItem) => boolean): Generator<StreamItem> {
    const due = held.filter(isDue);
    held = held.filter((item) => !isDue(item));
    for (const { source, delta } of due) if (isWanted(delta.run)) yield* filter.delta(source, delta);
  }

  while (!signal?.aborted) {
    // Deltas are read before events, so that the event which starts a delta's step is never missing.
    if (deltas && held.length === 0) held = await retryStore(() => store.live.read(run.root, reading.delta), signal);
    reading.delta = held.at(-1)?.id ?? reading.delta;
    const page = await retryStore(() => store.log.read(run, reading.seq, PAGE), signal);

    for (const event of page) {
      reading.seq = event.seq;
      if (!isWanted(event.run)) continue;
      if (event.type === 'tool_started' && event.child) family?.add(event.child);
      if (deltas) {
        if (!event.type.endsWith('_started')) yield* release(({ source }) => source === sourceOf(event));
        yield* filter.before(event);
      }
      yield event;
      yield* filter.after(event);
      if (event.run === id) ended = isEnding(event);
    }
    if (page.length === PAGE) continue;
    yield* release(() => true);
    if (ended || !follow) return;

    if (await store.changes.wait(reading, QUIET_MS, signal)) continue;
    ended = await sealIfClosed(store, temporal, id).catch(() => false);
    if (ended) await findRun(engine, id);
  }
}

/** The ids of a subagent and of those below it. */
async function subtreeOf({ store }: Engine, { id, root }: RunRow): Promise<Set<string>> {
  const children = Map.groupBy(await store.runs.tree(root), ({ parent }) => parent);
  const family = new Set([id]);
  for (const member of family) for (const child of children.get(member) ?? []) family.add(child.id);
  return family;
}

async function underWay({ store }: Engine, { root }: RunRow): Promise<string[]> {
  const states = (await store.runs.tree(root)).map((row) => store.runs.stateOf(row));
  return states.flatMap(({ run, phase, steps, calls }) =>
    phase === 'model' ? stepSource(run, steps + 1) : calls.map((call) => call.id),
  );
}
