// How each kind of task is carried out. A task ends in facts, whether it went well or not.
import { CancellationScope, isCancellation } from '@temporalio/workflow';
import { brief, failureOf, lasting, local, rethrowBugs } from './activities.ts';
import { finish } from './calls.ts';
import type { RunArgs } from './contract.ts';
import type { Task } from './decide.ts';
import { summaryOf } from './display.ts';
import type { Call, Fact } from './events.ts';
import { runSubagent } from './family.ts';
import type { Journal } from './journal.ts';

export function perform(task: Task, journal: Journal, args: RunArgs): Promise<Fact[]> {
  switch (task.kind) {
    case 'tool':
      return runTool(task.call, journal);
    case 'quick':
      return runQuickTool(task.call, journal);
    case 'agent':
      return runSubagent(task.call, journal, args);
    default:
      return runPhase(task.kind, journal);
  }
}

async function runPhase(kind: 'turn' | 'model' | 'observe', journal: Journal): Promise<Fact[]> {
  const { steps, limits } = journal.state;
  const summary = { turn: 'next turn', model: `step ${steps + 1}`, observe: `onStep ${steps}` }[kind];
  try {
    return (await journal.send((batch) => lasting(summary, limits.time)[kind](batch))).facts;
  } catch (error) {
    return journal.state.stop || isCancellation(error) ? [] : [{ type: 'run_stopping', ...failureOf(error) }];
  }
}

async function runTool({ id, name, input }: Call, journal: Journal): Promise<Fact[]> {
  const { state } = journal;
  const call = { id, name, input };
  try {
    return (await journal.send((batch) => lasting(summaryOf(state, call), state.limits.time).tool(batch, call))).facts;
  } catch (error) {
    rethrowBugs(error);
    const settle = () => journal.send((batch) => brief(`settle ${name}`).settle(batch, call));
    return (await CancellationScope.nonCancellable(settle)).facts;
  }
}

async function runQuickTool(call: Call, journal: Journal): Promise<Fact[]> {
  try {
    return await local(summaryOf(journal.state, call)).quickTool(journal.batch(), call);
  } catch (error) {
    return [finish(call, 'error', isCancellation(error) ? 'The run stopped.' : failureOf(error).message)];
  }
}
