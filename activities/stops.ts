// Tells an activity when its run is stopping.
import type { Store } from '../store/index.ts';
import type { WorkClock } from './clock.ts';

const STOP_POLL_MS = 200;

/** The reason that a signal aborts with when the run is stopping. */
export class Stopped extends Error {
  override name = 'AbortError';
  override message = 'The run was stopped.';
}

/**
 * Polls the store for runs that are stopping, in one query for all activities. Temporal would tell of a cancel only at
 * the next heartbeat.
 */
export class Stops {
  readonly #store: Store;
  readonly #clock: WorkClock;
  readonly #watchers = new Map<() => void, string>();
  #timer: NodeJS.Timeout | undefined;

  /** Each answer of the store is a tick of the clock. */
  constructor(store: Store, clock: WorkClock) {
    this.#clock = clock;
    this.#store = store;
  }

  watch(run: string, onStop: () => void): () => void {
    if (this.#watchers.size === 0) this.#clock.tick();
    this.#watchers.set(onStop, run);
    this.#timer ??= setTimeout(() => void this.#poll(), STOP_POLL_MS).unref();
    return () => this.#watchers.delete(onStop);
  }

  async #poll(): Promise<void> {
    // A flow's clean-up may start during the query, and the answer would then be out of date for it.
    const asking = [...this.#watchers];
    const answer = asking.length > 0 ? await this.#store.runs.stopping().catch(() => undefined) : undefined;
    if (answer) this.#clock.tick();
    const stopping = new Set(answer);
    for (const [onStop, run] of asking) if (stopping.has(run) && this.#watchers.has(onStop)) onStop();
    this.#timer = this.#watchers.size > 0 ? this.#timer?.refresh() : undefined;
  }
}
