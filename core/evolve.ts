// How each event changes a run's state.
import { timed } from './clock.ts';
import type { Of, Sender, StampedEvent } from './events.ts';
import { flowChanges } from './flow.ts';
import { askedAgain, gateChanges, gateForMessages } from './gate.ts';
import { handedOff } from './handoff.ts';
import { callIdOf, type Report } from './pending.ts';
import { mergeSources } from './sources.ts';
import type { OpenCall, State } from './state.ts';
import { withUnread } from './status.ts';
import { addUsage } from './usage.ts';

/** The state after one more event. The workflow and the store both fold with this, so they always agree. */
export function evolve(before: State, event: StampedEvent): State {
  const state = (event.v ?? 1) > before.rules ? { ...before, rules: event.v! } : before;
  const next = { ...state, ...(gateChanges(state, event) ?? changes(state, event)), version: state.version + 1 };
  if (next.traits.flow) Object.assign(next, flowChanges(next, event, state));
  const sender =
    /^(message_received|memory_set|memory_offered|tool_finished)$/.test(event.type) && (event as Sender).by;
  if (sender && !state.senders?.includes(sender)) next.senders = [...(state.senders ?? []), sender];
  if (next.phase === 'calls' && next.calls.length === 0) next.phase = next.traits.onStep ? 'observe' : 'ready';
  if (next.phase === 'ready' && (next.held ?? next.offered)) next.gate ??= gateForMessages(next);
  return Object.assign(next, timed(state, next, event));
}

function changes(state: State, event: StampedEvent): Partial<State> {
  switch (event.type) {
    case 'run_started': {
      const { agent, input, parsed, files, limits, path, fork, retry, holders, runLimits } = event;
      // Format 1 had the gate's id only here.
      const traits = event.gate ? { ...event.traits, gate: event.gate } : event.traits;
      const gate = event.gate ? { id: event.gate, name: agent, input, parsed, files, approval: true } : undefined;
      const doubtful = state.rules === 1 ? (fork?.doubtful ?? []) : [];
      return {
        limits,
        traits,
        path,
        gate,
        phase: 'turn',
        doubtful,
        ...(holders && { holders, runLimits }),
        ...(retry && { isRetry: true, answer: retry.answer, unread: retry.unread ?? [] }),
      };
    }
    case 'turn_started': {
      // Only a fork starts its turn before it is approved. Its approver has to see the message that the fork adds.
      const gate = state.gate && { ...state.gate, input: { forkOf: state.gate.input, message: event.content ?? null } };
      const turnLimit = event.maxSteps ? { steps: event.maxSteps, last: state.steps + event.maxSteps } : undefined;
      return { phase: 'ready', answer: event.resumed ? state.answer : undefined, gate, turnLimit };
    }
    case 'handed_off':
      return handedOff(state, event);
    case 'turn_finished':
      return { phase: 'turn' };
    case 'turns_ended':
      return { phase: 'ready', traits: { ...state.traits, turns: false } };
    case 'message_received':
      return { unread: withUnread(state.unread, event.content) };
    case 'step_started': {
      const unanswered = state.unread.length > 0 ? state.unread : state.unanswered;
      return { phase: 'model', unread: [], answer: undefined, ...(state.rules > 1 && { unanswered }) };
    }
    case 'model_failed': {
      const { attempt, error, at, delay } = event;
      return { outage: { failures: (state.outage?.failures ?? 0) + 1, attempt, error, retryAt: at + delay } };
    }
    case 'model_replied':
      return replied(state, event);
    case 'model_interrupted':
      return { usage: addUsage(state.usage, event.usage), ...(event.text !== '' && { unanswered: undefined }) };
    case 'context_compacted':
      return { phase: 'ready', usage: addUsage(state.usage, event.usage), unanswered: undefined };
    case 'output_discarded':
    case 'guard_checked':
      return { usage: addUsage(state.usage, event.usage) };
    case 'step_observed':
      return { phase: 'ready' };
    case 'approval_requested':
      return changeCall(state, callIdOf(event.approval), { waiting: event.approval, asked: true });
    case 'response_requested':
    case 'memory_awaited':
      return changeCall(state, event.request.id, { waiting: event.request });
    case 'approval_granted': {
      const edit = event.input !== undefined && { input: event.input, parsed: event.parsed };
      return {
        ...changeCall(state, event.call, { granted: true, waiting: undefined, ...edit }),
        ...decided(state, event),
      };
    }
    case 'approval_rejected':
      return { ...changeCall(state, event.call, { waiting: undefined }), ...(!event.expired && decided(state, event)) };
    case 'call_changed': {
      const wasRunning = state.calls.some(({ id, running }) => id === event.call && running);
      return { ...changeCall(state, event.call, askedAgain(event)), toolCalls: state.toolCalls - Number(wasRunning) };
    }
    case 'call_doubted': {
      const { call, doubt, key } = event;
      const flow = state.calls.find(({ id }) => id === call)?.flow;
      const change = { doubt, reason: undefined, granted: false, running: false };
      return {
        ...changeCall(state, call, flow && key ? { ...change, flow: { ...flow, key } } : change),
        toolCalls: state.toolCalls - 1,
      };
    }
    case 'tool_started': {
      const isSleep = state.flow && state.calls.some(({ id, via }) => id === event.call && via === 'sleep');
      const subagent = event.child && { child: event.child, workedBefore: state.worked, budget: event.budget };
      return {
        ...changeCall(state, event.call, { running: true, waiting: undefined, ...subagent }),
        toolCalls: state.toolCalls + Number(!isSleep),
      };
    }
    case 'tool_finished':
      return finished(state, event);
    case 'memory_set':
    case 'memory_removed':
      return keyChanged(state, event.key, event.type === 'memory_set');
    case 'subagent_reported':
      return changeCall(state, event.call, { report: merged(state, event) });
    case 'run_stopping':
      return { stop: state.stop ?? { code: event.code, message: event.message } };
    case 'flow_advanced':
    case 'flow_diverged':
    case 'flow_stopping':
    case 'flow_interrupted':
    case 'request_repaired':
    case 'memory_offered':
    case 'run_upgraded':
    case 'run_rewound':
    case 'time_checked':
      return {};
    case 'run_completed':
      return { ended: 'completed' };
    case 'run_failed':
    case 'run_cancelled':
    case 'run_terminated':
      return { ended: ENDINGS[event.type], stop: { code: event.code, message: event.message }, gate: undefined };
  }
}

/** The state of a run that ends with each of these events. */
export const ENDINGS = { run_failed: 'failed', run_cancelled: 'cancelled', run_terminated: 'terminated' } as const;

function replied(state: State, reply: Of<StampedEvent, 'model_replied'>): Partial<State> {
  const isAnswer = reply.calls.length === 0 && !reply.fault && !reply.paused;
  return {
    phase: 'calls',
    calls: reply.calls,
    outage: undefined,
    unanswered: undefined,
    steps: state.steps + 1,
    usage: addUsage(state.usage, reply.usage),
    ...(reply.sources && { sources: mergeSources(state.sources, reply.sources) }),
    faults: reply.fault && { ...reply.fault, count: (state.faults?.count ?? 0) + 1 },
    answer: isAnswer ? { output: reply.output === undefined ? reply.text : reply.output } : undefined,
  };
}

function finished(state: State, result: Of<StampedEvent, 'tool_finished'>): Partial<State> {
  return {
    calls: callsAfter(state, result),
    // A subagent that failed has said in its last report what it spent.
    usage: addUsage(state.usage, result.usage ?? state.calls.find(({ id }) => id === result.call)?.report?.usage),
    ...(state.rules === 1 &&
      result.outcome === 'unknown' && { doubtful: [...new Set([...state.doubtful, result.name])] }),
    sources: mergeSources(state.sources, result.sources),
  };
}

/**
 * The open calls after one has finished. If it did not succeed, those queued behind it are marked, and will be skipped.
 */
function callsAfter(
  { calls, rules }: State,
  { call: id, outcome, acts }: Of<StampedEvent, 'tool_finished'>,
): OpenCall[] {
  const place = calls.findIndex((call) => call.id === id);
  const ended = calls[place];
  // A failed call with no effect, such as a look-up, has changed nothing that a later call could rely on.
  const isHarmless = outcome === 'error' && acts === false && ended?.parallel && !ended.approval;
  const holdsUp = ended && rules > 1 && outcome !== 'ok' && !isHarmless;
  return calls.flatMap((call, index) => {
    if (index === place) return [];
    return holdsUp && index > place && !call.parallel && !call.behind ? { ...call, behind: ended.name } : call;
  });
}

function decided({ rules, doubtful, calls }: State, decision: { call: string }): Partial<State> {
  if (rules === 1 || doubtful.length === 0) return {};
  const tool = calls.find(({ id }) => id === decision.call)?.name;
  return { doubtful: doubtful.filter((name) => name !== tool) };
}

function merged({ calls, rules }: State, report: Report): Report {
  if (!report.ended || rules === 1) return report;
  const ended = new Set(report.ended);
  const known = calls.find(({ id }) => id === report.call)?.report?.pending ?? [];
  return { ...report, ended: undefined, pending: [...known.filter(({ id }) => !ended.has(id)), ...report.pending] };
}

function keyChanged({ traits, calls }: State, key: string, isSet: boolean): Partial<State> {
  if (!traits.keys || !Object.hasOwn(traits.keys, key)) return {};
  const keys = { ...traits.keys, [key]: isSet };
  const hasItsKeys = (call: OpenCall) => call.waiting?.keys && call.waitFor?.every((wanted) => keys[wanted]);
  return {
    traits: { ...traits, keys },
    calls: calls.map((call) => (hasItsKeys(call) ? { ...call, waiting: undefined } : call)),
  };
}

function changeCall(state: State, id: string, change: Partial<OpenCall>): Partial<State> {
  return { calls: state.calls.map((call) => (call.id === id ? { ...call, ...change } : call)) };
}
