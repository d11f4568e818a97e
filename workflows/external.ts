// A tool that is one of the user's own workflows or activities. Each call gets a small workflow of its own, `toolCall`,
// which an activity starts under the call's claim. A child workflow or an activity of the run itself would start again
// after a reset, and would put its result in the run's history before any guard had seen it.
import * as temporal from '@temporalio/workflow';
import type { NewEvent } from '../core/events.ts';
import type { OpenCall } from '../core/state.ts';
import { activityCall, longActivities, rethrowBugs, shortActivities } from './activities.ts';
import { type ToolCallArgs, toolCallId } from './contract.ts';
import { announceEnd, Detached } from './detached.ts';
import { summaryOf } from './display.ts';
import type { Journal } from './journal.ts';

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

/** Runs the user's workflow or activity, and ends as that did. Terminating this workflow cancels it. */
export async function toolCall(args: ToolCallArgs): Promise<unknown> {
  try {
    return await (args.via === 'workflow' ? runWorkflow(args) : runActivity(args));
  } finally {
    await announceEnd(args.run);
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
