// A read-only call that runs inside the model's activity, before the log has it. It ends in one of three ways: its
// result goes back with the reply, it is handed over to a `tool` activity, or it is discarded.
import { usageIn } from '../../core/early.ts';
import type { NewEvent } from '../../core/events.ts';
import { OPEN } from '../../core/run.ts';
import { addUsage, type Usage } from '../../core/usage.ts';
import { INLINE } from '../../store/blobs.ts';
import { Attempt } from '../attempt.ts';
import { Stopped } from '../stops.ts';
import { execute, type Job, report } from './execute.ts';
import type { Execution } from './execution.ts';
import { holdClaim, storeResult } from './index.ts';

/** A call that has been handed over checks this often that its run has not ended without it. */
const LOOK_MS = 1000;
/** If the worker stood still for this long during a call, the tool may have blocked its thread. */
const BLOCKED_MS = 2000;

export class EarlyCall {
  /** Settles when the tool, and the guards on its result, have finished. */
  readonly ran: Promise<Execution>;
  isDone = false;
  readonly #job: Job;
  readonly #controller = new AbortController();
  #soFar: Partial<Execution> = {};

  constructor(job: Omit<Job, 'stopped'>) {
    const { clock, blockers } = job.worker;
    const stoodStill = () => performance.now() - clock.now();
    const before = stoodStill();
    this.#job = { ...job, stopped: this.#controller.signal, onStart: (effects) => (this.#soFar = { effects }) };
    this.ran = execute(this.#job)
      .then((ran) => (this.#soFar = ran))
      .finally(() => {
        this.isDone = true;
        if (stoodStill() - before > BLOCKED_MS) blockers.set(job.call.name, true);
      });
    // The call may fail before anything waits for it.
    this.ran.catch(() => {});
  }

  /** What the call and the guards on its result have spent so far. */
  get spent(): Usage {
    const { checked, effects } = this.#soFar;
    return addUsage(usageIn(checked?.verdicts ?? []), effects?.usage);
  }

  /** The events of a call that is done. Their large values join the stash of the model's activity. */
  async result(): Promise<NewEvent[]> {
    const { events, stash } = await report(this.#job, await this.ran, INLINE.internal);
    for (const [id, text] of stash.blobs) this.#job.stash.blobs.set(id, text);
    return events.with(-1, { worked: Attempt.current.worked, ...events.at(-1)! });
  }

  /**
   * Claims the call and lets it run on after the model's activity has ended. Its `tool` activity, on any worker, finds
   * the claim and waits for the result. Returns false if the run is stopping or the store is down.
   */
  async handOver(): Promise<boolean> {
    const job = this.#job;
    const { worker, run, call } = job;
    const { store } = worker;
    const claim = async () =>
      !(await this.#isUnwanted()) && store.sql.write((tx) => store.claims.claim(tx, run, call.id));
    if ((await claim().catch(() => false)) !== 'won') return false;

    const unwatch = worker.stops.watch(run.id, () => this.#stop());
    const look = async () => (await this.#isUnwanted()) && this.#stop();
    const timer = setInterval(() => void look().catch(() => {}), LOOK_MS);
    holdClaim(job, async () => storeResult(job, await this.ran))
      .finally(() => (unwatch(), clearInterval(timer)))
      // The `tool` activity then finds a claim that nobody holds, and runs the call again.
      .catch(() => {});
    return true;
  }

  /** Stops the call, and returns what it has spent. */
  async discard(): Promise<Usage> {
    this.#stop();
    await this.ran.catch(() => {});
    return this.spent;
  }

  #stop(): void {
    if (!this.isDone) this.#controller.abort(new Stopped());
  }

  async #isUnwanted(): Promise<boolean> {
    const run = await this.#job.worker.store.runs.get(this.#job.run.id);
    return !run || run.stopping === 1 || !OPEN.includes(run.status);
  }
}
