import * as temporal from '@temporalio/workflow';
import { nextDeadline, type Task, tasksOf } from '../core/decide.ts';
import { FORMAT } from '../core/events.ts';
import type { RunArgs, RunResult, RunStatus } from '../core/run.ts';
import type { Signal } from '../core/signals.ts';
import { initialState, type State } from '../core/state.ts';
import { resultOf, statusOf, withUnread } from '../core/status.ts';
import type { Json } from '../util/json.ts';
import { fail, failureOf, followsCurrentRules, localActivities, shortActivities } from './activities.ts';
import { Alarm } from './alarm.ts';
import { Detached } from './detached.ts';
import { display } from './display.ts';
import { listen, messagesIn, SignalReader } from './inbox.ts';
import { Journal, type Position } from './journal.ts';
import { isScheduled, open } from './opening.ts';
import { reporter } from './subagents.ts';
import { Tasks } from './tasks.ts';

/**
 * A run continues as new after this many history events, which is about 150 steps. That bounds a worker's memory, and
 * how much another worker must replay to take the run over.
 */
const HISTORY_LENGTH = 2000;

/** The most bytes of state that a flow hands to its next execution. Temporal ends a run whose arguments pass 2 MB. */
const MAX_CARRIED_STATE = 1_800_000;

/** What one execution hands to the next. */
type Carried = { inbox: Signal[]; position?: Position; detached?: string[] };

/** The workflow behind every run. */
export async function agentRun(args: RunArgs, carried?: Carried): Promise<RunResult> {
  const inbox = [...(carried?.inbox ?? [])];
  const unopened = initialState(temporal.workflowInfo().workflowId);
  let journal = carried?.position && new Journal(carried.position);
  // Before `listen`, which drops the signals that have no handler yet.
  const detached = new Detached(carried?.detached);
  listen(inbox);
  temporal.setHandler(temporal.defineQuery<RunStatus>('status'), () => statusOf(journal?.state ?? unopened));

  // A cancel is one more thing in the inbox, so that the run can close its calls and record its end.
  return temporal.CancellationScope.nonCancellable(async () => {
    if (!journal) {
      const cancelled = () => inbox.some(({ name }) => name === 'cancel');
      const opening = await open(args, cancelled, historyIsLong).catch(giveUp);
      if (opening.state === 'done')
        return needsValues(args, opening.result) ? withValues(opening.result) : opening.result;
      if (opening.state === 'queued' && !cancelled()) return temporal.continueAsNew<typeof agentRun>(args, { inbox });
      journal = new Journal({ ...opening, state: unopened });
      journal.emit(opening.facts, followsCurrentRules() ? FORMAT : 1);
    }
    await loop(args, journal, new Tasks(journal, args, detached), inbox).catch(giveUp);

    const { state, position } = journal;
    const next = { inbox, position, detached: [...detached.started] };
    if (!state.ended) return temporal.continueAsNew<typeof agentRun>({ ...args, input: null }, next);
    // Done in the workflow's last task, so that it costs the server no extra write.
    display(state);
    const result = resultOf(state, messagesIn(state, inbox));
    const { output: _, ...progress } = result;
    if (state.ended === 'cancelled') throw new temporal.CancelledFailure(state.stop?.message);
    if (state.stop) throw fail(state.stop, progress);
    if (state.rules > 1 && needsValues(args, result)) return withValues(result, () => messagesIn(state, inbox));
    // Temporal copies a scheduled run's result into its schedule, where erasing the run would not reach it. So such a
    // result holds only references.
    return isScheduled() && state.rules > 1
      ? localActivities('keep result').keepResult(journal.batch(), result)
      : result;
  });
}

/** The run loop. It returns when the run has ended, or is ready to continue as new. */
async function loop(args: RunArgs, journal: Journal, tasks: Tasks, inbox: Signal[]): Promise<void> {
  const alarm = new Alarm();
  const report = reporter(args, journal.state);
  const signals = new SignalReader(inbox, journal);
  const shouldLeave = () =>
    !!journal.state.ended || (tasks.canLeave && !journal.state.stop && historyIsLong() && !isTooLarge(journal.state));

  for (;;) {
    if (followsCurrentRules()) journal.upgrade();
    // Signals go first, so that a subagent's last report is read before its result.
    while (signals.hasSignals) journal.emit(await signals.next());
    journal.emit(tasks.takeEvents());
    journal.advance(tasks.idle);

    const { state } = journal;
    if (!state.ended) display(state);
    const reported = report(state);
    const leaving = shouldLeave();
    if (leaving && tasks.settled) {
      await reported;
      if (!signals.hasSignals) return;
    }

    tasks.reconcile(tasksOf(state, Date.now()), (task) => !leaving && mayStart(state, task));
    alarm.set(nextDeadline(state, Date.now()));
    await temporal.condition(() => tasks.hasResults || signals.hasSignals || alarm.rang || shouldLeave() !== leaving);
  }
}

/**
 * A flow may never have a moment with no activity, so it starts none once its history is long. If it is too large to
 * continue as new, its open calls go on instead, and only its function is held back until enough of them have ended.
 */
function mayStart(state: State, task: Task): boolean {
  return !state.flow || !historyIsLong() || (isTooLarge(state) && task.kind !== 'flow');
}

const sizes = new WeakMap<State, number>();

function isTooLarge(state: State): boolean {
  if (!state.flow) return false;
  if (!sizes.has(state)) sizes.set(state, new TextEncoder().encode(JSON.stringify(state)).length);
  return sizes.get(state)! > MAX_CARRIED_STATE;
}

/** Whether the result has references, and a caller that cannot follow them. Perdure's own callers name their store. */
function needsValues({ store }: RunArgs, result: RunResult): boolean {
  return !store && !isScheduled() && JSON.stringify(result).includes('"$blob"') && followsCurrentRules();
}

/** A regular activity reads the values, since one workflow task could not carry a large answer twice. */
async function withValues(result: RunResult, lateMessages = (): Json[] => []): Promise<RunResult> {
  const known = lateMessages().length;
  const whole = await shortActivities('read the answer').wholeResult(result).catch(giveUp);
  const more = lateMessages().slice(known);
  return more.length > 0 ? { ...whole, unread: more.reduce(withUnread, whole.unread ?? []) } : whole;
}

function historyIsLong(): boolean {
  const { continueAsNewSuggested, historyLength } = temporal.workflowInfo();
  return continueAsNewSuggested || historyLength > HISTORY_LENGTH;
}

/** Fails the workflow when the run cannot even record its failure in the log. */
function giveUp(error: unknown): never {
  throw temporal.isCancellation(error) ? error : fail(failureOf(error));
}
