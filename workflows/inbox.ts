import { CancellationScope, condition, defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { decisionOn, grant, longestWait } from '../core/calls.ts';
import type { NewEvent } from '../core/events.ts';
import { isStopping } from '../core/flow.ts';
import { accept, callToApprove, readSignal, type Signal } from '../core/signals.ts';
import type { OpenCall, State } from '../core/state.ts';
import { openCalls } from '../core/status.ts';
import type { Json } from '../util/json.ts';
import { localActivities, rethrowBugs, shortActivities } from './activities.ts';
import type { Edit, Overdue } from './contract.ts';
import { checkSignal, needsCheck, type Said } from './guards.ts';
import type { Journal } from './journal.ts';
import { passDown } from './subagents.ts';

/** The Web UI shows these in its signal dialog. */
const DESCRIPTIONS = {
  approve: 'Let a call run: { "id": "…", "by": "you" }. Add "input" to change its arguments.',
  reject: 'Refuse a call: { "id": "…", "by": "you", "reason": "…" }. Add "kind": "response" to decline a question.',
  respond: 'Answer a tool that the caller runs: { "id": "…", "output": … }',
  message: 'Say something that the model sees at its next step: { "text": "…" }',
  provide: 'Set a memory key: { "key": "…", "value": … }',
  report: 'Sent by subagents.',
};

/** Starts to queue well-formed signals, and a cancel, in the order of their arrival. */
export function listen(inbox: Signal[]): void {
  for (const [name, description] of Object.entries(DESCRIPTIONS)) {
    const enqueue = (raw: unknown) => {
      const signal = readSignal(name, raw);
      if (signal) inbox.push(signal);
    };
    setHandler(defineSignal<[unknown]>(name), enqueue, { description });
  }
  // Otherwise signals with other names would be kept for a handler that never comes.
  setDefaultSignalHandler(() => {});
  CancellationScope.current().cancelRequested.catch(() => inbox.push({ name: 'cancel', payload: null }));
}

/** Turns the signals in the inbox into events. */
export class SignalReader {
  readonly #inbox: Signal[];
  readonly #journal: Journal;
  /** Deadlines up to this time have been checked against Temporal's history. */
  #checked = 0;
  /** Decisions that a worker saw only after their deadline, but that Temporal had received before it. */
  #inTime: { signal: Signal; at: number }[] = [];

  constructor(inbox: Signal[], journal: Journal) {
    this.#inbox = inbox;
    this.#journal = journal;
  }

  get hasSignals(): boolean {
    return !this.#journal.state.ended && this.#inbox.length + this.#inTime.length + this.#overdue().length > 0;
  }

  next(): Promise<NewEvent[]> {
    // A format 1 history records whether a signal or a task's result was handled first, and that depends on the number
    // of promise ticks. So adding or removing one `await` here, or on the path of a task's result, breaks its replay.
    if (this.#journal.state.rules === 1) return receive(this.#inbox.shift()!, this.#journal, Date.now());
    return this.#next().finally(allElseIsDone);
  }

  async #next(): Promise<NewEvent[]> {
    const journal = this.#journal;
    const overdue = this.#overdue();
    if (overdue.length === 0) {
      const { signal, at } = this.#inTime.shift() ?? { signal: this.#inbox.shift()!, at: Date.now() };
      return needsCheck(journal.state, signal)
        ? this.#receiveChecked(signal as Said, at)
        : receive(signal, journal, at);
    }
    // A signal carries no time. After an outage, only Temporal's history can say whether it beat its deadline.
    this.#checked = Date.now();
    const found = await shortActivities('decisions in time').decisionsInTime(
      { ...journal.batch(), events: [] },
      overdue,
    );
    this.#inTime.push(...found.map(({ name, payload, at }) => ({ signal: readSignal(name, payload)!, at })));
    return [];
  }

  async #receiveChecked(sent: Said, at: number): Promise<NewEvent[]> {
    const journal = this.#journal;
    const cancelled = () => this.#inbox.some(({ name }) => name === 'cancel');
    const { events, signal } = await checkSignal(sent, journal, at, cancelled);
    // A decision that is for none of this run's calls may be for a subagent, which then checks it.
    if (!signal && 'id' in sent.payload) passDown(journal.state, sent);
    const isReplaced = events.some((event) => event.type === 'guard_checked' && event.verdict === 'replaced');
    return signal ? [...events, ...(await receive(signal, journal, at, isReplaced))] : events;
  }

  #overdue(): Overdue[] {
    const { state } = this.#journal;
    if (!(state.limits.wait ?? state.flow) || state.rules === 1 || isStopping(state)) return [];
    return openCalls(state).flatMap((call) => {
      const { id = '', keys, deadline = 0 } = call.waiting ?? {};
      if (deadline <= this.#checked || deadline > Date.now()) return [];
      return { id, keys, deadline, since: deadline - longestWait(state.limits, call)! };
    });
  }
}

/**
 * Resolves when all other pending promise callbacks have run. Temporal tests a condition once at the call, and again
 * only when nothing else is left to run.
 */
function allElseIsDone(): Promise<void> {
  let looks = 0;
  return condition(() => ++looks > 1);
}

/** `at` is when the signal arrived, for comparing with deadlines. An edit that `isReplaced` needs approval again. */
async function receive(signal: Signal, journal: Journal, at: number, isReplaced = false): Promise<NewEvent[]> {
  const { state } = journal;
  passDown(state, signal);
  if (signal.name !== 'approve' || signal.payload.input === undefined) return accept(state, signal, at);

  const { id: _, input, ...sender } = signal.payload;
  const call = callToApprove(state, signal.payload, at);
  const edit = call && (await checkEdit(journal, call, input));
  if (!edit) return [];
  if ((edit === true && !isReplaced) || state.rules === 1) return accept(state, signal, at);
  const { parsed = input, surprising = false, rule } = edit === true ? {} : edit;
  const decision = { input, parsed, ...sender };
  if (!surprising && !isReplaced) return grant(state, call, decision);
  return [{ type: 'call_changed', edited: true, ...decisionOn(call), ...decision, ...(rule && { rule }) }];
}

async function checkEdit(journal: Journal, call: OpenCall, input: Json): Promise<boolean | Edit> {
  const { gate, phase } = journal.state;
  // Only the input of a run that has not begun can be edited. A fork's conversation is already built on its input.
  if (gate && phase !== 'turn') return false;
  try {
    return await localActivities('check edit', 3).checkEdit(journal.batch(), input, call, gate !== undefined);
  } catch (error) {
    // An edit that has not been judged may fall under a stricter rule, so the request goes on waiting. Format 1 had no
    // such rules, and let the edit through.
    rethrowBugs(error);
    return journal.state.rules === 1;
  }
}

/** The messages that came too late, without those that a guard has yet to see. */
export function messagesIn(state: State, inbox: Signal[]): Json[] {
  return inbox.flatMap((signal) =>
    signal.name === 'message' && !needsCheck(state, signal) ? [signal.payload.text] : [],
  );
}
