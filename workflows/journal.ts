import type { Batch } from './contract.ts';
import type { Fact, TimedFact } from './events.ts';
import { evolve, type State } from './state.ts';

/** In UTF-16 units, well under Temporal's 2 MB for a payload. */
const BATCH_SIZE = 400_000;

export type Position = { store: string; head: string | null; state: State };

/** The run's state, and the outbox of events that the store has yet to confirm. */
export class Journal {
  state: State;
  readonly #store: string;
  #head: string | null;
  #outbox: { event: TimedFact; size: number }[] = [];
  /** For each batch in flight, the version of the state after its last event. */
  readonly #inFlight = new Set<{ version: number }>();

  constructor({ store, head, state }: Position) {
    this.#store = store;
    this.#head = head;
    this.state = state;
  }

  get position(): Position {
    return { store: this.#store, head: this.#head, state: this.state };
  }

  get drained(): boolean {
    return this.#outbox.length === 0;
  }

  /** There are events that no activity is carrying. */
  get unsent(): boolean {
    return !this.drained && ![...this.#inFlight].some(({ version }) => version === this.state.version);
  }

  get fitsOneBatch(): boolean {
    return this.#batchLength() === this.#outbox.length;
  }

  /** Returns whether there was anything to emit. */
  emit(facts: Fact[]): boolean {
    for (const fact of facts) {
      const event = { ...fact, at: Date.now() };
      this.state = evolve(this.state, event);
      this.#outbox.push({ event, size: JSON.stringify(event).length });
    }
    return facts.length > 0;
  }

  /** The events that are not confirmed, or as many of them as one activity can take. */
  batch(): Batch {
    const events = this.#outbox.slice(0, this.#batchLength()).map(({ event }) => event);
    return { store: this.#store, after: this.#head, events };
  }

  /** Hands the outbox to an activity. Batches may overlap, and be confirmed in any order. */
  async send<Result extends { head: string | null }>(activity: (batch: Batch) => Promise<Result>): Promise<Result> {
    const batch = this.batch();
    const sent = { version: this.#confirmed + batch.events.length };
    this.#inFlight.add(sent);
    try {
      const result = await activity(batch);
      if (sent.version > this.#confirmed) {
        this.#outbox.splice(0, sent.version - this.#confirmed);
        this.#head = result.head;
      }
      return result;
    } finally {
      this.#inFlight.delete(sent);
    }
  }

  get #confirmed(): number {
    return this.state.version - this.#outbox.length;
  }

  #batchLength(): number {
    let size = 0;
    const tooMany = this.#outbox.findIndex((entry) => (size += entry.size) > BATCH_SIZE);
    return tooMany === -1 ? this.#outbox.length : Math.max(tooMany, 1);
  }
}
