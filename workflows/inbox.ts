import { CancellationScope, defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { local, rethrowBugs } from './activities.ts';
import type { Call, Fact } from './events.ts';
import { passDown } from './family.ts';
import type { Journal } from './journal.ts';
import type { Json } from './json.ts';
import { accept, readSignal, type Signal, waitingCall } from './signals.ts';

/** The Web UI shows these in its signal dialog. */
const DESCRIPTIONS = {
  approve: 'Let a call run: { "id": "…", "by": "you" }. Add "input" to change its arguments.',
  reject: 'Refuse a call: { "id": "…", "by": "you", "reason": "…" }',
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

export async function receive(signal: Signal, journal: Journal): Promise<Fact[]> {
  const { state } = journal;
  const now = Date.now();
  passDown(state, signal);
  if (signal.name === 'approve' && signal.payload.input !== undefined) {
    const call = waitingCall(state, signal.payload.id, now, 'approval');
    if (!call || !(await isValidEdit(journal, call, signal.payload.input))) return [];
  }
  return accept(state, signal, now);
}

async function isValidEdit(journal: Journal, call: Call, input: Json): Promise<boolean> {
  const { gate, phase } = journal.state;
  // A fork's conversation has been built on its input already.
  if (gate && phase !== 'turn') return false;
  try {
    return await local('check edit', 3).checkEdit(journal.batch(), input, gate ? undefined : call);
  } catch (error) {
    // The run must not stand still for this. Input is checked once more before it is used.
    rethrowBugs(error);
    return true;
  }
}

export function messagesIn(inbox: Signal[]): Json[] {
  return inbox.flatMap(({ name, payload }) => (name === 'message' ? [payload.text] : []));
}
