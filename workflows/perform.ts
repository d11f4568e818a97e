// Carries out each kind of task. A task always ends in events, whether it succeeded or failed.
import { CancellationScope, isCancellation } from '@temporalio/workflow';
import { finish } from '../core/calls.ts';
import type { Task } from '../core/decide.ts';
import type { NewEvent } from '../core/events.ts';
import type { RunArgs } from '../core/run.ts';
import type { OpenCall } from '../core/state.ts';
import {
  activityCall,
  failureOf,
  localActivities,
  longActivities,
  rethrowBugs,
  shortActivities,
} from './activities.ts';
import { Detached } from './detached.ts';
import { summaryOf } from './display.ts';
import { runExternal } from './external.ts';
import type { Journal } from './journal.ts';
import { runDetachedSubagent, runSubagent } from './subagents.ts';

/** `carries` says whether a tool's activity takes the outbox with it. */
export function perform(
  task: Task,
  journal: Journal,
  args: RunArgs,
  detached: Detached,
  carries: boolean,
): Promise<NewEvent[]> {
  switch (task.kind) {
    case 'workflow':
    case 'activity':
      return runExternal(task.call, journal, detached, carries);
    case 'tool':
      return runTool(task.call, journal, carries);
    case 'quick':
      return runQuickTool(task.call, journal);
    case 'agent':
      return task.call.flow
        ? runDetachedSubagent(task.call, journal, args, detached)
        : runSubagent(task.call, journal, args);
    case 'flow':
      return task.isQuick ? advanceQuickly(journal) : runPhase('flow', journal);
    default:
      return runPhase(task.kind, journal);
  }
}

async function runPhase(kind: Exclude<Task, { call: OpenCall }>['kind'], journal: Journal): Promise<NewEvent[]> {
  const { steps, limits } = journal.state;
  const summary = {
    turn: 'next turn',
    model: `step ${steps + 1}`,
    observe: `onStep ${steps}`,
    handOff: 'hand off',
    checkTime: 'check time',
    flow: 'next calls',
  }[kind];
  const activities = kind === 'checkTime' ? shortActivities(summary) : longActivities(summary, limits.time);
  try {
    const { facts, early } = await journal.send((batch) => activities[kind](batch));
    Object.assign(journal.early, early);
    return facts.filter(({ type }) => !journal.state.stop || type !== 'run_stopping');
  } catch (error) {
    return journal.state.stop || isCancellation(error) ? [] : [{ type: 'run_stopping', ...failureOf(error) }];
  }
}

/** The local activity fails if this worker lacks the flow or has other code. Any worker can then try, in a regular activity. */
async function advanceQuickly(journal: Journal): Promise<NewEvent[]> {
  try {
    return await localActivities('next calls', 1).quickFlow(journal.batch());
  } catch (error) {
    rethrowBugs(error);
    return isCancellation(error) ? [] : runPhase('flow', journal);
  }
}

async function runTool(open: OpenCall, journal: Journal, carries: boolean): Promise<NewEvent[]> {
  const { state } = journal;
  const call = activityCall(state, open, carries);
  try {
    const activities = longActivities(summaryOf(state, open), state.limits.time);
    return (await journal.send((batch) => activities.tool(batch, call), carries)).facts;
  } catch (error) {
    rethrowBugs(error);
    const activities = shortActivities(`settle ${state.flow ? summaryOf(state, open) : call.name}`);
    const settle = () => journal.send((batch) => activities.settle(batch, call), !state.flow);
    return (await CancellationScope.nonCancellable(settle)).facts;
  }
}

async function runQuickTool(call: OpenCall, journal: Journal): Promise<NewEvent[]> {
  try {
    return await localActivities(summaryOf(journal.state, call)).quickTool(journal.batch(), call);
  } catch (error) {
    if (!isCancellation(error)) return [finish(call, 'error', failureOf(error).message)];
    // The outcome is unknown, because the tool may have sent a request under its idempotency key.
    return [finish(call, journal.state.rules > 1 ? 'unknown' : 'error', 'The run stopped.')];
  }
}
