// A tool that is one of the user's own workflows or activities. Each call gets a small workflow of its own, `toolCall`,
// which an activity starts under the call's claim. A child workflow or an activity of the run itself would start again
// after a reset, and would put its result in the run's history before any guard had seen it.
import * as temporal from '@temporalio/workflow';
import type { NewEvent } from '../core/events.ts';
import type { OpenCall } from '../core/state.ts';
import { activityCall, longActivities, rethrowBugs, shortActivities } from './activities.ts';
import { readFailure } from './call-failure.ts';
import { type ToolCallArgs, toolCallId } from './contract.ts';
import { announceEnd, Detached } from './detached.ts';
import { summaryOf } from './display.ts';
import type { Journal } from './journal.ts';

/** The pause between two tries of a call. It doubles from `first` to `longest`. */
const RETRY_MS = { first: 250, longest: 100_000 };

export async function runExternal(
  open: OpenCall,
  journal: Journal,
  detached: Detached,
  carries: boolean,
): Promise<NewEvent[]> {
  const id = toolCallId(open.id);
  const activities = longActivities(summaryOf(journal.state, open), journal.state.limits.time);
  const check = (isEnding: boolean) =>
    journal.send(
      (batch) => activities.externalTool(batch, activityCall(journal.state, open), isEnding),
      isEnding ? !journal.state.flow : carries,
    );
  try {
    const { facts = [] } = detached.started.has(id) ? {} : await check(false);
    if (facts.length > 0) return facts;
    await detached.wait(id);
    return (await check(true)).facts;
  } catch (error) {
    rethrowBugs(error);
    const call = activityCall(journal.state, open);
    const stop = () =>
      journal.send((batch) => shortActivities(`stop ${open.name}`).stopExternalTool(batch, call), !journal.state.flow);
    return (await temporal.CancellationScope.nonCancellable(stop)).facts;
  } finally {
    detached.forget(id);
  }
}

/** Runs the user's workflow or activity, and ends with its result or failure. Terminating `toolCall` cancels it. */
export async function toolCall(args: ToolCallArgs): Promise<unknown> {
  try {
    return await runWithRetries(args);
  } finally {
    await announceEnd(args.run);
  }
}

/**
 * A retry policy of Temporal would report only the last failure. But after a try that got no answer, a later error does
 * not prove that nothing happened.
 */
async function runWithRetries(args: ToolCallArgs): Promise<unknown> {
  let unanswered: Error | undefined;
  for (let tries = 1; ; tries++) {
    try {
      return await (args.via === 'workflow' ? runWorkflow(args, tries) : runActivity(args));
    } catch (error) {
      rethrowBugs(error);
      if (readFailure(error).kind === 'unanswered') unanswered = error;
      if (tries > args.retries || isFinal(error)) throw unanswered ?? error;
      await temporal.sleep(Math.min(RETRY_MS.first * 2 ** (tries - 1), RETRY_MS.longest));
    }
  }
}

function isFinal(error: Error): boolean {
  const { cause } = error;
  if (cause instanceof temporal.ApplicationFailure) return Boolean(cause.nonRetryable);
  return temporal.isCancellation(error) || cause instanceof temporal.TerminatedFailure;
}

function runWorkflow({ call, key, type, taskQueue, input, timeout }: ToolCallArgs, tries: number): Promise<unknown> {
  return temporal.executeChild(type, {
    workflowId: key ?? call,
    taskQueue,
    args: [input],
    workflowIdReusePolicy: key || tries > 1 ? 'ALLOW_DUPLICATE' : 'REJECT_DUPLICATE',
    parentClosePolicy: 'REQUEST_CANCEL',
    workflowExecutionTimeout: timeout,
  });
}

function runActivity({ call, key, type, taskQueue, input, timeout, heartbeatTimeout }: ToolCallArgs): Promise<unknown> {
  return temporal.scheduleActivity(type, [input], {
    activityId: key ?? call,
    taskQueue,
    startToCloseTimeout: timeout ?? '5 minutes',
    scheduleToStartTimeout: timeout,
    heartbeatTimeout,
    retry: { maximumAttempts: 1 },
  });
}
