// Workflows that a run has started and that go on without it: a flow's subagents, and calls of the user's own workflows
// and activities. Waiting for them does not keep the run from continuing as new. Temporal then no longer tells the run
// of their end, so each says so with a signal.
import { CancellationScope, defineSignal, setHandler, sleep, workflowInfo } from '@temporalio/workflow';
import { longActivities } from './activities.ts';
import { signalRun } from './signal-run.ts';

/** The pause between two checks for workflows that were terminated. It doubles from `first` to `longest`. */
const CHECK_MS = { first: 5000, longest: 30 * 60_000 };

const ended = defineSignal<[workflow: string]>('callEnded');

/** Tells the run that started the current workflow that it is about to end. */
export function announceEnd(run: string): Promise<void> {
  return CancellationScope.nonCancellable(() => signalRun(run, ended.name, workflowInfo().workflowId));
}

export class Detached {
  /** The ids of the workflows that have been started, and whose results are not in yet. */
  readonly started: Set<string>;
  /** For each workflow that is being waited for, the function that ends the wait. */
  readonly #waits = new Map<string, () => void>();
  /** The workflows that have ended, perhaps before their wait began. */
  readonly #ended = new Set<string>();
  #isChecking = false;

  constructor(started: string[] = []) {
    this.started = new Set(started);
    setHandler(ended, (id) => this.wake(id), { description: "Sent by a flow's subagents, and by tools' workflows." });
  }

  /** How many of the running tasks only wait, and can be left to the next execution. */
  get waiting(): number {
    return this.#waits.size;
  }

  /** Resolves when the workflow has ended, or is about to. Rejects if the current scope is cancelled. */
  async wait(id: string): Promise<void> {
    this.started.add(id);
    if (this.#ended.has(id)) return;
    if (!this.#isChecking) CancellationScope.nonCancellable(() => this.#keepChecking()).catch(() => {});
    const scope = CancellationScope.current();
    await new Promise<void>((resolve, reject) => {
      this.#waits.set(id, resolve);
      if (scope.cancellable) scope.cancelRequested.catch(reject);
    }).finally(() => this.#waits.delete(id));
  }

  wake(id: string): void {
    this.#ended.add(id);
    this.#waits.get(id)?.();
  }

  /** Call it once the workflow's result is in. */
  forget(id: string): void {
    this.started.delete(id);
    this.#ended.delete(id);
  }

  /** Asks on a timer which of the workflows have closed, since one that is terminated sends no signal. */
  async #keepChecking(): Promise<void> {
    this.#isChecking = true;
    for (let pause = CHECK_MS.first; ; pause = Math.min(pause * 2, CHECK_MS.longest)) {
      await sleep(pause, { summary: 'check the calls' });
      if (this.#waits.size === 0) break;
      const closed = await longActivities('check the calls', CHECK_MS.longest).closedAmong([...this.#waits.keys()]);
      for (const id of closed) this.wake(id);
    }
    this.#isChecking = false;
  }
}
