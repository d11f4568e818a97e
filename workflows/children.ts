// The subagents of a flow. A `map` may never have a moment without one, so they are left running when the flow continues
// as new. Temporal then no longer cancels them, or tells of their end, and this does both.
import { CancellationScope, getExternalWorkflowHandle, sleep, startChild } from '@temporalio/workflow';
import type { NewEvent } from '../core/events.ts';
import type { RunArgs } from '../core/run.ts';
import type { OpenCall } from '../core/state.ts';
import { longActivities } from './activities.ts';
import { WORKFLOW_TYPE } from './contract.ts';
import type { Journal } from './journal.ts';
import { childOptions, endOfCall, resultOfChild } from './subagents.ts';

/** The pause between two checks for subagents that were terminated. It doubles from `first` to `longest`. */
const CHECK_MS = { first: 5000, longest: 15 * 60_000 };

export class Children {
  /** The ids of the workflows that have been started, and whose results are not in yet. */
  readonly started: Set<string>;
  readonly #journal: Journal;
  readonly #args: RunArgs;
  /** For each workflow that is only being waited for, the function that ends the wait. */
  readonly #waits = new Map<string, () => void>();
  /** The workflows that an earlier execution started. */
  readonly #adopted = new Set<string>();

  constructor(journal: Journal, args: RunArgs, started: string[] = []) {
    this.#journal = journal;
    this.#args = args;
    this.started = new Set(started);
  }

  /** How many of the running tasks can be left to the next execution. */
  get waiting(): number {
    return this.#waits.size;
  }

  run(call: OpenCall): Promise<NewEvent[]> {
    const child = call.child!;
    const { cancelRequested } = CancellationScope.current();
    return CancellationScope.nonCancellable(async () => {
      const { promise: closed, resolve } = Promise.withResolvers<void>();
      const wake = () => (this.#waits.delete(child), resolve());
      const handle = this.started.has(child) ? undefined : await this.#start(call);
      this.started.add(child);
      this.#waits.set(child, wake);
      if (handle) handle.result().then(wake, wake);
      else if (this.#adopted.add(child).size === 1) this.#check().catch(() => {});
      cancelRequested
        .catch(() => CancellationScope.nonCancellable(() => getExternalWorkflowHandle(child).cancel()))
        .catch(() => {});
      await closed;
      this.#adopted.delete(child);

      const activities = longActivities(`result of ${call.name}`, this.#journal.state.limits.time);
      const { result, failure, end } = await this.#journal.send((batch) => activities.collectSubagent(batch, child));
      this.started.delete(child);
      return endOfCall(call, resultOfChild(call, result ?? failure!), end, this.#journal);
    });
  }

  /** Ends the wait for each subagent that has reported its end. */
  wakeReported(): void {
    for (const { child, report } of this.#journal.state.calls) if (report?.done) this.#waits.get(child!)?.();
  }

  /** Gives no handle if the workflow is running already, as it is after a reset in Temporal. */
  async #start(call: OpenCall) {
    try {
      return await startChild(WORKFLOW_TYPE, {
        ...childOptions(call, this.#journal, this.#args),
        parentClosePolicy: 'ABANDON',
      });
    } catch (error) {
      if ((error as Error).name !== 'WorkflowExecutionAlreadyStartedError') throw error;
    }
  }

  async #check(): Promise<void> {
    for (let pause = CHECK_MS.first; ; pause = Math.min(pause * 2, CHECK_MS.longest)) {
      await sleep(pause, { summary: 'check the subagents' });
      if (this.#adopted.size === 0) return;
      const activities = longActivities('check the subagents', CHECK_MS.longest);
      for (const child of await activities.closedAmong([...this.#adopted])) this.#waits.get(child)?.();
    }
  }
}
