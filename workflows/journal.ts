import { decide } from '../core/decide.ts';
import { discardIfStopping, type EarlyResults, takeStarted } from '../core/early.ts';
import { FORMAT, type NewEvent, stamp, type StampedEvent } from '../core/events.ts';
import { evolve } from '../core/evolve.ts';
import type { State } from '../core/state.ts';
import { upgradeState } from '../core/upgrade.ts';
import type { Batch, Stored } from './contract.ts';

/** In UTF-16 units, well under Temporal's 2 MB for a payload. */
const BATCH_SIZE = 400_000;

export type Position = { store: string; head: string | null; state: State };

/** The run's state, and the outbox of events that the store has yet to confirm. */
export class Journal {
  state: State;
  /** The results that came with the model's reply, until `decide` has started their calls. */
  readonly early: EarlyResults = {};
  readonly #store: string;
  #head: string | null;
  #outbox: { event: StampedEvent; size: number }[] = [];
  /** For each batch that an activity is carrying, the state's version after its last event. */
  readonly #inFlight = new Set<{ version: number }>();

  constructor({ store, head, state }: Position) {
    this.#store = store;
    this.#head = head;
    this.state = upgradeState(state);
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

  /** The length of the outbox as JSON. */
  get size(): number {
    return this.#outbox.reduce((sum, { size }) => sum + size, 0);
  }

  get fitsOneBatch(): boolean {
    return this.#batchLength() === this.#outbox.length;
  }

  /** Applies events to the state and adds them to the outbox. Returns whether there were any. */
  emit(events: NewEvent[], format = this.state.rules): boolean {
    for (const decided of events) {
      const event = stamp(decided, Date.now(), format);
      this.state = evolve(this.state, event);
      this.#outbox.push({ event, size: JSON.stringify(event).length });
    }
    return events.length > 0;
  }

  /** Emits all that follows from the state. `idle` is true when no task is running. */
  advance(idle: boolean): void {
    while (
      this.emit(discardIfStopping(this.early, this.state)) ||
      this.emit(decide(this.state, Date.now(), idle)) ||
      this.emit(takeStarted(this.early, this.state))
    );
  }

  /** Puts a run that an earlier release began under today's rules. */
  upgrade(): void {
    if (this.state.rules < FORMAT && !this.state.stop && !this.state.ended)
      this.emit([{ type: 'run_upgraded', gate: this.state.traits.gate }], FORMAT);
  }

  /** The events that are not confirmed, or as many of them as one activity can take. */
  batch(): Batch {
    const events = this.#outbox.slice(0, this.#batchLength()).map(({ event }) => event);
    const { rules, worked, limits, traits } = this.state;
    if (rules === 1) return { store: this.#store, after: this.#head, events };
    const time = { worked, limit: limits.time };
    return { store: `${this.#store}/${rules}`, after: this.#head, events, time, belowFlow: traits.belowFlow };
  }

  /**
   * Hands the outbox to an activity. Batches may overlap, and be confirmed in any order. Unless it `carries`, the activity
   * gets no events: a flow may start hundreds of activities in one workflow task, whose size Temporal limits.
   */
  async send<Result extends Stored>(activity: (batch: Batch) => Promise<Result>, carries = true): Promise<Result> {
    const batch = carries ? this.batch() : { ...this.batch(), events: [] };
    const sent = { version: this.confirmed + batch.events.length };
    this.#inFlight.add(sent);
    try {
      const result = await activity(batch);
      if (sent.version > this.confirmed) {
        this.#outbox.splice(0, sent.version - this.confirmed);
        this.#head = result.head;
      }
      // The workflow cannot see the steps that a reset undid, so the store tells it what they spent.
      if (result.undone && this.state.rules > 1) this.state = { ...this.state, undone: result.undone };
      return result;
    } finally {
      this.#inFlight.delete(sent);
    }
  }

  /** The state's version after the last event that the store is known to have. */
  get confirmed(): number {
    return this.state.version - this.#outbox.length;
  }

  #batchLength(): number {
    let size = 0;
    const tooMany = this.#outbox.findIndex((entry) => (size += entry.size) > BATCH_SIZE);
    return tooMany === -1 ? this.#outbox.length : Math.max(tooMany, 1);
  }
}
