import { CancellationScope } from '@temporalio/workflow';
import type { Task } from '../core/decide.ts';
import type { NewEvent } from '../core/events.ts';
import type { RunArgs } from '../core/run.ts';
import { shortActivities } from './activities.ts';
import { Children } from './children.ts';
import type { ExternalCalls } from './external.ts';
import type { Journal } from './journal.ts';
import { wake } from './opening.ts';
import { perform } from './perform.ts';

/** Well under Temporal's limit of 2,000 pending activities for a workflow. */
const MAX_IN_FLIGHT = 200;

const keyOf = (task: Task) => ('call' in task ? task.call.id : task.kind);

/** Starts and cancels tasks to match `tasksOf`, and gets the outbox to the store with as few activities as it can. */
export class Tasks {
  readonly #journal: Journal;
  readonly #args: RunArgs;
  readonly #running = new Map<string, { task: Task; scope: CancellationScope }>();
  readonly #children: Children;
  readonly #external: ExternalCalls;
  /** For each task that is wanted and has not started, the state's version when it was first wanted. */
  #wantedAt = new Map<string, number>();
  #recording = false;
  /**
   * One function for each task that has ended. It returns the task's events, or throws an error that ends the workflow.
   */
  #ended: (() => NewEvent[])[] = [];

  /** `children` are a flow's subagents that the last execution left running. */
  constructor(journal: Journal, args: RunArgs, external: ExternalCalls, children: string[] = []) {
    this.#journal = journal;
    this.#args = args;
    this.#external = external;
    this.#children = new Children(journal, args, children);
    for (const call of journal.state.calls) if (children.includes(call.child!)) this.#start({ kind: 'agent', call });
    for (const call of journal.state.calls) if (external.started.has(call.id)) this.#start({ kind: 'workflow', call });
  }

  /** How many of the running tasks only wait, and can be left to the next execution. */
  get #waiting(): number {
    return this.#children.waiting + this.#external.waiting;
  }

  get children(): string[] {
    return [...this.#children.started];
  }

  get idle(): boolean {
    return this.#running.size === 0;
  }

  /** Nothing is running that a continue-as-new would cut off. */
  get canLeave(): boolean {
    return this.#running.size === this.#waiting;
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

  /** Unless `mayStart`, it only cancels tasks. */
  reconcile(wanted: Task[], mayStart: boolean): void {
    const journal = this.#journal;
    const keys = new Set(wanted.map(keyOf));
    for (const [key, { scope }] of this.#running) if (!keys.has(key)) scope.cancel();
    this.#children.wakeReported();

    const room = mayStart ? Math.max(MAX_IN_FLIGHT - this.#running.size + this.#waiting, 0) : 0;
    const unstarted = wanted.filter((task) => !this.#running.has(keyOf(task)));
    const fresh = unstarted.slice(0, room);
    const regular = fresh.filter((task) => task.kind !== 'quick');
    // A task may start only once the events that led to it are in the log. A single activity can carry them itself,
    // since it appends before it works. Several tasks wait for a `record` activity.
    const canCarry = regular.length === 1 && regular[0]?.kind !== 'agent' && journal.fitsOneBatch;
    // A flow's results may come so fast that its outbox is never empty, so there a task waits only for its own events.
    const { version, flow } = journal.state;
    this.#wantedAt = new Map(unstarted.map(keyOf).map((key) => [key, (flow && this.#wantedAt.get(key)) ?? version]));
    for (const task of fresh) {
      const carries = task.kind === 'quick' || task.kind === 'flow' ? journal.fitsOneBatch : canCarry;
      if (carries || (task.kind !== 'flow' && journal.confirmed >= this.#wantedAt.get(keyOf(task))!)) this.#start(task);
    }

    const nextWillCarry = [...this.#running.values()].some(({ task }) => task.kind === 'quick');
    if (journal.unsent && !this.#recording && !nextWillCarry) this.#record();
  }

  #start(task: Task): void {
    const scope = new CancellationScope();
    const outlives = task.kind === 'agent' && task.call.flow && task.call;
    this.#running.set(keyOf(task), { task, scope });
    this.#wantedAt.delete(keyOf(task));
    this.#watch(
      scope.run(() =>
        outlives ? this.#children.run(outlives) : perform(task, this.#journal, this.#args, this.#external),
      ),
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
