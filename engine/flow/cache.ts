// A worker's cache of suspended flow functions. A function that is not cached runs from the top, on the recorded results.
import { LRUCache } from 'lru-cache';
import type { AgentDefinition } from '../../agents/agent.ts';
import type { EventData, StampedEvent } from '../../core/events.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { link } from '../../store/log/events.ts';
import { infoOf } from '../runs/info.ts';
import type { Request } from './api.ts';
import { Diverged, Instance, Stale } from './instance.ts';

/**
 * A point in a run's log: the event `after`, followed by `events`, which the store may not have yet. `execution` is the
 * Temporal execution that they come from. It is unset if the point was read from the store.
 */
export type Point = { after: string | null; events: StampedEvent[]; execution?: string };

/** `passed` has the ids of the latest events that the instance has taken, up to `head`, in the workflow's `execution`. */
type Entry = { instance: Instance; head: string | null; passed: Set<string | null>; execution?: string };

const MOST_PASSED = 2000;
const MAX_SIZE = 128 * 1024 * 1024;

export class Flows {
  readonly #store: Store;
  readonly #cache = new LRUCache<string, Entry>({
    max: 1000,
    maxSize: MAX_SIZE,
    // The largest flows are those that cost most to run again, so none is too large to be kept.
    sizeCalculation: ({ instance }) => Math.min(instance.size + 1, MAX_SIZE / 4),
  });
  /** A diverged run's activities are retried without end. Its error is kept for a while, so that reruns take little CPU. */
  readonly #diverged = new LRUCache<string, Diverged>({ max: 1000 });
  /** Activities use a run's function one at a time. For each run, this settles when the last in line is done. */
  readonly #queues = new Map<string, Promise<unknown>>();

  constructor(store: Store) {
    this.#store = store;
  }

  /**
   * Calls `work` with the run's function, once that has seen the log up to `point`. It may have seen more, if another
   * activity of the same `execution` has brought later events. Throws `Diverged`.
   */
  use<T>(run: RunRow, flow: AgentDefinition, point: Point, work: (own: Instance) => T) {
    const done = (this.#queues.get(run.id) ?? Promise.resolve()).then(async () =>
      work(await this.#load(run, flow, point)),
    );
    const queue: Promise<unknown> = done
      .catch(() => {})
      .then(() => this.#queues.get(run.id) === queue && this.#queues.delete(run.id));
    this.#queues.set(run.id, queue);
    return done;
  }

  /** What the function asked for as this call, which has to be open at `point`. */
  async requestOf(run: RunRow, flow: AgentDefinition, point: Point, call: string): Promise<Request | undefined> {
    const known = this.#cache.get(run.id)?.instance;
    return (known?.flow === flow && known.requestOf(call)) || this.use(run, flow, point, (own) => own.requestOf(call));
  }

  forget(run: string): void {
    this.#cache.delete(run);
  }

  async #load(run: RunRow, flow: AgentDefinition, point: Point): Promise<Instance> {
    const diverged = this.#diverged.get(run.id);
    if (diverged) throw diverged;
    const known = this.#cache.get(run.id);
    const began = performance.now();
    this.forget(run.id);
    try {
      const reused = known?.instance.flow === flow && (await this.#catchUp(known, run, point).catch(ifStale));
      const entry = reused || (await this.#catchUp(await this.#fresh(run, flow), run, point));
      this.#cache.set(run.id, entry);
      return entry.instance;
    } catch (error) {
      const ttl = Math.ceil(20 * (performance.now() - began)) + 1;
      if (error instanceof Diverged) this.#diverged.set(run.id, error, { ttl });
      throw error;
    }
  }

  async #fresh(run: RunRow, flow: AgentDefinition): Promise<Entry> {
    const started = this.#store.runs.stateOf(run).isRetry ? await this.#store.log.started(run) : undefined;
    const resumed = started && { first: started.id, redo: started.retry?.redo ?? [] };
    const instance = new Instance(flow, await infoOf(this.#store, run, flow), resumed);
    return { instance, head: null, passed: new Set() };
  }

  async #catchUp(entry: Entry, run: RunRow, { after, events, execution }: Point) {
    const links = link(run.id, after, events);
    const ids = [after, ...links.map(({ id }) => id)];
    // After a reset in Temporal, the events that the function has seen beyond this point no longer count.
    const mayBeAhead = !execution || !entry.execution || execution === entry.execution;
    entry.execution = execution ?? entry.execution;
    if (mayBeAhead && entry.passed.has(ids.at(-1)!)) return entry;

    const hasItsStart = !entry.head && events[0]?.type === 'run_started' && !events[0].retry;
    if (!hasItsStart && !ids.includes(entry.head)) {
      if (!after) throw new Stale();
      const bounds = { since: await this.#firstOf(run), known: entry.head };
      for await (const page of this.#store.log.chain(run.scope, after, bounds)) {
        if (entry.head && page[0]!.parent !== entry.head) throw new Stale();
        for (const event of page) await take(entry, event);
      }
    }
    const unseen = links
      .slice(Math.max(ids.indexOf(entry.head), 0))
      .map(({ id, event }) => ({ ...structuredClone(event), id }));
    await this.#store.blobs.resolve(run.scope, unseen, 'all');
    for (const event of unseen) await take(entry, event as EventData & { id: string });
    return entry;
  }

  /** Where the flow's events begin. A session's runs are one chain, and there a retry follows on from its source. */
  async #firstOf(run: RunRow): Promise<string | null> {
    if (run.position === null) return null;
    const { retryOf } = await this.#store.runs.sourceOf(run);
    const source = retryOf && (await this.#store.runs.get(retryOf));
    return source ? this.#firstOf(source) : run.first;
  }
}

async function take(entry: Entry, event: EventData & { id: string }): Promise<void> {
  await entry.instance.apply(event);
  entry.head = event.id;
  entry.passed.add(event.id);
  if (entry.passed.size > MOST_PASSED) entry.passed.delete(entry.passed.values().next().value!);
}

function ifStale(error: unknown): undefined {
  if (!(error instanceof Stale)) throw error;
}
