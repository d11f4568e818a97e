import { CancellationScope } from '@temporalio/workflow';
import type { Task } from '../core/decide.ts';
import type { NewEvent } from '../core/events.ts';
import type { RunArgs } from '../core/run.ts';
import { shortActivities } from './activities.ts';
import { toolCallId } from './contract.ts';
import { Detached } from './detached.ts';
import type { Journal } from './journal.ts';
import { wake } from './opening.ts';
import { perform } from './perform.ts';

/** Well under Temporal's limit of 2,000 pending activities for a workflow. */
const MAX_IN_FLIGHT = 200;

/** Each step of a flow carries its own copy of the outbox. Past this length of all copies, a `record` activity is cheaper. */
const MAX_CARRIED = 100_000;

const isLocal = (task: Task) => task.kind === 'quick' || (task.kind === 'flow' && task.isQuick);
const keyOf = (task: Task) => ('call' in task ? task.call.id : task.kind);

/** Starts and cancels tasks to match `tasksOf`, and gets the outbox to the store with as few activities as it can. */
export class Tasks {
  readonly #journal: Journal;
  readonly #args: RunArgs;
  readonly #running = new Map<string, { task: Task; scope: CancellationScope }>();
  readonly #detached: Detached;
  /** For each task that is wanted and has not started, the state's version when it was first wanted. */
  #wantedAt = new Map<string, number>();
  #recording = false;
  /**
   * One function for each task that has ended. It returns the task's events, or throws an error that ends the workflow.
   */
  #ended: (() => NewEvent[])[] = [];

  constructor(journal: Journal, args: RunArgs, detached: Detached) {
    this.#journal = journal;
    this.#args = args;
    this.#detached = detached;
    // The calls that the last execution left running become tasks at once, so that a cancel in the inbox reaches them.
    for (const call of journal.state.calls) {
      if (detached.started.has(call.child ?? toolCallId(call.id)))
        this.#start({ kind: call.child ? 'agent' : 'workflow', call }, !journal.state.flow);
    }
  }

  get idle(): boolean {
    return this.#running.size === 0;
  }

  /** Nothing is running that a continue-as-new would cut off. */
  get canLeave(): boolean {
    return this.#running.size === this.#detached.waiting;
  }

  /** As `canLeave`, and the store has every event. */
  get settled(): boolean {
    return this.canLeave && !this.#recording && this.#journal.drained;
  }

  get hasResults(): boolean {
    return this.#ended.length > 0;
  }

  takeEvents(): NewEvent[] {
    return this.#ended.splice(0).flatMap((collect) => collect());
  }

  /** Cancels the tasks that are no longer wanted, and starts the wanted ones that `mayStart`. */
  reconcile(wanted: Task[], mayStart: (task: Task) => boolean): void {
    const journal = this.#journal;
    const keys = new Set(wanted.map(keyOf));
    for (const [key, { scope }] of this.#running) if (!keys.has(key)) scope.cancel();

    const room = Math.max(MAX_IN_FLIGHT - this.#running.size + this.#detached.waiting, 0);
    const unstarted = wanted.filter((task) => !this.#running.has(keyOf(task)));
    const fresh = unstarted.filter(mayStart).slice(0, room);
    // A task may start only once the events that led to it are in the log. An activity can carry them itself, since it
    // appends before it works. Otherwise the tasks wait for a `record` activity.
    const canCarry = this.#canCarry(fresh.filter((task) => !isLocal(task)));
    // A flow's results may come so fast that its outbox is never empty, so there a task waits only for its own events.
    const { version, flow } = journal.state;
    this.#wantedAt = new Map(unstarted.map(keyOf).map((key) => [key, (flow && this.#wantedAt.get(key)) ?? version]));
    for (const task of fresh) {
      const isLogged = task.kind !== 'flow' && journal.confirmed >= this.#wantedAt.get(keyOf(task))!;
      if (isLogged || (isLocal(task) || task.kind === 'flow' ? journal.fitsOneBatch : canCarry))
        this.#start(task, canCarry || !flow);
    }

    const nextWillCarry = [...this.#running.values()].some(({ task }) => isLocal(task));
    if (journal.unsent && !this.#recording && !nextWillCarry) this.#record();
  }

  #canCarry(tasks: Task[]): boolean {
    const journal = this.#journal;
    if (tasks.some(({ kind }) => kind === 'agent')) return false;
    return journal.state.flow ? tasks.length * journal.size <= MAX_CARRIED : tasks.length === 1 && journal.fitsOneBatch;
  }

  #start(task: Task, carries: boolean): void {
    const scope = new CancellationScope();
    this.#running.set(keyOf(task), { task, scope });
    this.#wantedAt.delete(keyOf(task));
    this.#watch(
      scope.run(() => perform(task, this.#journal, this.#args, this.#detached, carries)),
      () => this.#running.delete(keyOf(task)),
    );
  }

  #record(): void {
    this.#recording = true;
    const recorded = this.#journal.send((batch) => shortActivities(batch.events.at(-1)?.type ?? '').record(batch));
    this.#watch(
      recorded.then(({ next }) => wake(next)).then(() => []),
      () => (this.#recording = false),
    );
  }

  #watch(work: Promise<NewEvent[]>, release: () => void): void {
    work.then(
      (events) => this.#ended.push(() => (release(), events)),
      (error: unknown) =>
        this.#ended.push(() => {
          throw error;
        }),
    );
  }
}
