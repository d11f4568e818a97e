// A tool that is one of the user's own workflows or activities. Each call gets a small workflow of its own, `toolCall`,
// which an activity starts under the call's claim. A child workflow or an activity of the run itself would start again
// after a reset, and would put its result in the run's history before any guard had seen it.
import * as temporal from '@temporalio/workflow';
import type { NewEvent } from '../core/events.ts';
import type { OpenCall } from '../core/state.ts';
import { activityCall, longActivities, rethrowBugs, shortActivities } from './activities.ts';
import { type ToolCallArgs, toolCallId } from './contract.ts';
import { summaryOf } from './display.ts';
import type { Journal } from './journal.ts';
import { signalRun } from './subagents.ts';

/** The pause between two checks for calls that were terminated. It doubles from `first` to `longest`. */
const CHECK_MS = { first: 15_000, longest: 60 * 60_000 };

const callEnded = temporal.defineSignal<[call: string]>('callEnded');

/** A run's calls of such tools. Waiting for them holds no worker, and does not keep the run from continuing as new. */
export class ExternalCalls {
  /** The ids of the calls that have been started, and whose results are not in yet. */
  readonly started: Set<string>;
  /** For each call that is only being waited for, the function that ends the wait. */
  readonly #waits = new Map<string, () => void>();
  /** The calls that ended before their wait began. */
  readonly #ended = new Set<string>();
  #isChecking = false;

  constructor(started: string[] = []) {
    this.started = new Set(started);
    temporal.setHandler(callEnded, (call) => this.#wake(call), { description: "Sent when a tool's workflow ends." });
  }

  /** How many of the running tasks can be left to the next execution. */
  get waiting(): number {
    return this.#waits.size;
  }

  async run(open: OpenCall, journal: Journal): Promise<NewEvent[]> {
    const { id, name } = open;
    const activities = longActivities(summaryOf(journal.state, open), journal.state.limits.time);
    const check = (isEnding: boolean) =>
      journal.send((batch) => activities.externalTool(batch, activityCall(journal.state, open), isEnding));
    try {
      const { facts = [] } = this.started.has(id) ? {} : await check(false);
      if (facts.length > 0) return facts;
      this.started.add(id);
      if (!this.#ended.has(id)) await this.#waitFor(id);
      return (await check(true)).facts;
    } catch (error) {
      rethrowBugs(error);
      this.#waits.delete(id);
      const call = activityCall(journal.state, open);
      const stop = () => journal.send((batch) => shortActivities(`stop ${name}`).stopExternalTool(batch, call));
      return (await temporal.CancellationScope.nonCancellable(stop)).facts;
    } finally {
      this.started.delete(id);
      this.#ended.delete(id);
    }
  }

  #waitFor(call: string): Promise<void> {
    if (!this.#isChecking) temporal.CancellationScope.nonCancellable(() => this.#keepChecking()).catch(() => {});
    return new Promise((resolve, reject) => {
      this.#waits.set(call, resolve);
      temporal.CancellationScope.current().cancelRequested.catch(reject);
    });
  }

  #wake(call: string): void {
    this.#ended.add(call);
    this.#waits.get(call)?.();
    this.#waits.delete(call);
  }

  /** A `toolCall` that is terminated sends no signal. */
  async #keepChecking(): Promise<void> {
    this.#isChecking = true;
    for (let pause = CHECK_MS.first; ; pause = Math.min(pause * 2, CHECK_MS.longest)) {
      await temporal.sleep(pause, { summary: 'check the tools' });
      const calls = [...this.#waits.keys()];
      if (calls.length === 0) break;
      const closed = await longActivities('check the tools', CHECK_MS.longest).closedAmong(calls.map(toolCallId));
      for (const call of calls) if (closed.includes(toolCallId(call))) this.#wake(call);
    }
    this.#isChecking = false;
  }
}

/** Runs the user's workflow or activity, and ends as that did. Terminating this workflow cancels it. */
export async function toolCall(args: ToolCallArgs): Promise<unknown> {
  try {
    return await (args.via === 'workflow' ? runWorkflow(args) : runActivity(args));
  } finally {
    await temporal.CancellationScope.nonCancellable(() => signalRun(args.run, callEnded.name, args.call));
  }
}

function runWorkflow({ call, type, taskQueue, input, timeout, retries }: ToolCallArgs): Promise<unknown> {
  return temporal.executeChild(type, {
    workflowId: call,
    taskQueue,
    args: [input],
    workflowIdReusePolicy: 'REJECT_DUPLICATE',
    parentClosePolicy: 'REQUEST_CANCEL',
    // A run's timeout starts again when the workflow continues as new, so the whole execution has one too.
    ...(timeout && { workflowRunTimeout: timeout, workflowExecutionTimeout: timeout * (retries + 1) }),
    ...(retries > 0 && { retry: { maximumAttempts: retries + 1 } }),
  });
}

function runActivity(args: ToolCallArgs): Promise<unknown> {
  const { call, type, taskQueue, input, timeout, heartbeatTimeout, retries } = args;
  return temporal.scheduleActivity(type, [input], {
    activityId: call,
    taskQueue,
    startToCloseTimeout: timeout ?? '5 minutes',
    scheduleToStartTimeout: timeout,
    heartbeatTimeout,
    retry: { maximumAttempts: retries + 1 },
  });
}
