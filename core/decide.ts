// What a run does next, as pure functions of its state.
import { overBudget } from './budget.ts';
import { advance, finish, notStarted } from './calls.ts';
import { checkTimeAt, isOutOfTime } from './clock.ts';
import type { NewEvent, Totals } from './events.ts';
import { type Failure, isFinal } from './failure.ts';
import { isAbandoned, isDue, isStopping, mayAdvanceQuickly, stopping } from './flow.ts';
import { loweredBy } from './handoff.ts';
import type { FlowState, OpenCall, State } from './state.ts';
import { isWorking, openCalls, unreadOf, usageOf } from './status.ts';

/** How many unusable replies in a row (cut off, or not fitting the schema) end the run. */
const MAX_FAULTS = 3;

/**
 * The events that follow from the state. Apply them and call it again, until it returns none. `idle` is true when no
 * task is running.
 */
export function decide(state: State, now: number, idle: boolean): NewEvent[] {
  if (state.ended) return [];
  if (state.stop) return idle ? [...state.calls.map(notStarted), ending(state, state.stop)] : [];
  const ofFlow = state.flow && windDown(state, state.flow, now, idle);
  if (ofFlow) return ofFlow;
  if (isOutOfTime(state, now)) return [stopping(state, outOfTime(state))];
  for (const call of openCalls(state)) {
    const events = advance(state, call, now);
    if (events.length > 0) return events;
  }
  return state.phase === 'ready' && !state.gate ? nextStep(state) : [];
}

/** The events of a flow that is being stopped, or whose function has ended. Undefined if its calls go on as usual. */
function windDown(state: State, flow: FlowState, now: number, idle: boolean): NewEvent[] | undefined {
  const { calls } = state;
  const { end, cleanUpBy } = flow;
  if (isStopping(state)) return idle ? [...calls.map(notStarted), { type: 'flow_interrupted' }] : [];
  // `cleanUpBy` ends only a clean-up that is waiting. Its work counts against `limits.time`, which an outage does not use up.
  if (cleanUpBy && (flow.diverged || (now >= cleanUpBy && !isWorking(state)))) return stop(flow.stop!);
  if (!end) return undefined;

  const abandoned = calls.filter((call) => isAbandoned(state, call) && (idle || taskOf(call).length === 0));
  if (abandoned.length > 0) return abandoned.map((call) => finish(call, 'not_started', 'The flow ended first.'));
  if (calls.length > 0) return undefined;
  if (flow.stop || 'failure' in end) return stop(flow.stop ?? (end as { failure: Failure }).failure);
  return [{ type: 'run_completed', output: end.output, ...totals(state) }];
}

function nextStep(state: State): NewEvent[] {
  const { answer, steps, traits, faults } = state;
  const limit = outOfSteps(state, steps) ?? overBudget(state);

  // If a message arrived while the model was answering, the model gets another step to read it, limits allowing.
  if (answer && (state.unread.length === 0 || limit)) {
    if (traits.turns) return [{ type: 'turn_finished', output: answer.output }];
    return [{ type: 'run_completed', output: answer.output, ...totals(state) }];
  }
  if (faults && (faults.count >= MAX_FAULTS || isFinal(faults))) return stop(faults);
  if (limit) return stop(limit);
  const answerNow =
    (traits.lastAnswer && outOfSteps(state, steps + 1) !== undefined) || faults?.code === 'invalid_output';
  return [{ type: 'step_started', step: steps + 1, ...(answerNow && { answerNow }) }];
}

function outOfTime(state: State): Failure {
  const { limits, outage, rules } = state;
  if (outage && rules > 1) return { code: 'model_error', message: outage.error };
  return {
    code: 'time_limit',
    message: `The run reached its limit of ${limits.time / 1000} s of work.${loweredBy(state, 'time')}`,
  };
}

function outOfSteps(state: State, taken: number): Failure | undefined {
  const { limits, turnLimit } = state;
  const reached = (what: string, steps: number): Failure => ({
    code: 'step_limit',
    message: `The ${what} reached its limit of ${steps} steps.${loweredBy(state, 'steps')}`,
  });
  if (taken >= limits.steps) return reached('run', limits.steps);
  return turnLimit && taken >= turnLimit.last ? reached('turn', turnLimit.steps) : undefined;
}

function stop({ code, message }: Failure): NewEvent[] {
  return [{ type: 'run_stopping', code, message }];
}

/** The last event of a run that did not complete. */
export function ending(state: State, failure: Failure): NewEvent {
  const { code } = failure;
  const type = code === 'cancelled' ? 'run_cancelled' : code === 'terminated' ? 'run_terminated' : 'run_failed';
  return { type, ...failure, ...totals(state) };
}

function totals(state: State): Totals {
  const unread = unreadOf(state);
  return { steps: state.steps, usage: usageOf(state), ...(unread.length > 0 && { unread }) };
}

/** When the provider is to be asked again. */
const retryAt = ({ outage, rules }: State) => (outage && rules > 1 ? outage.retryAt : 0);

/** The next time at which something is due with no new event: the time limit, a retry, or the end of a wait. */
export function nextDeadline(state: State, now: number): { at: number; summary: string } | undefined {
  if (isStopping(state) || state.ended) return undefined;
  const deadlines = [
    { at: checkTimeAt(state), summary: 'time limit' },
    { at: retryAt(state), summary: 'ask the model again' },
    { at: state.flow?.cleanUpBy ?? 0, summary: 'end of the clean-up' },
    ...openCalls(state).map(({ name, waiting, flow }) =>
      flow?.until
        ? { at: flow.until, summary: name }
        : {
            at: waiting?.deadline ?? 0,
            summary: `deadline for ${flow && state.traits.discreet ? `call ${flow.place}` : name}`,
          },
    ),
  ].filter(({ at }) => at > now && at < Infinity);
  return deadlines.length > 0 ? deadlines.reduce((a, b) => (b.at < a.at ? b : a)) : undefined;
}

export type Task =
  | { kind: 'turn' | 'model' | 'observe' | 'handOff' | 'checkTime' }
  | { kind: 'flow'; isQuick: boolean }
  | { kind: 'tool' | 'quick' | 'agent' | 'workflow' | 'activity'; call: OpenCall };

/** The activities and subagents that should be running now. */
export function tasksOf(state: State, now: number): Task[] {
  const { phase } = state;
  if (isStopping(state) || state.ended || state.gate || now < retryAt(state)) return [];
  const check: Task[] = now >= checkTimeAt(state) ? [{ kind: 'checkTime' }] : [];
  if (phase === 'turn' || phase === 'model' || phase === 'observe') return [...check, { kind: phase }];
  if (isDue(state)) check.push({ kind: 'flow', isQuick: mayAdvanceQuickly(state) });
  return check.concat(state.calls.flatMap((call) => (isAbandoned(state, call) ? [] : taskOf(call))));
}

function taskOf(call: OpenCall): Task[] {
  if (!call.running || call.via === 'caller' || call.via === 'sleep' || call.via === 'provide') return [];
  return [call.via === 'handoff' ? { kind: 'handOff' } : { kind: call.via ?? 'tool', call }];
}
