// A run's control data, as a fold of its events. It never holds the transcript, so it does not grow with the run.
import type { RunState } from './contract.ts';
import type { Budget, Call, Failure, Of, Pending, Report, Source, TimedFact, Traits } from './events.ts';
import type { Json } from './json.ts';
import { DEFAULT_LIMITS, type Limits } from './limits.ts';
import { isWorking, withUnread } from './status.ts';
import { addUsage, NO_USAGE, type Usage } from './usage.ts';

const MAX_SOURCES = 100;

export type OpenCall = Call & {
  granted?: boolean;
  waiting?: Pending;
  running?: boolean;
  /** A subagent's share of the budget, and the last that it said. */
  budget?: Budget;
  report?: Report;
};

export type State = {
  run: string;
  path: string[];
  limits: Limits;
  traits: Traits;
  phase: 'queued' | 'turn' | 'ready' | 'model' | 'calls' | 'observe';
  /** The approval that the whole run needs. Nothing else moves while it is open. */
  gate?: OpenCall;
  calls: OpenCall[];
  steps: number;
  /** The turn's own limit, and the step that reaches it. */
  turnLimit?: { steps: number; last: number };
  toolCalls: number;
  usage: Usage;
  /** Replies in a row that would not do, and what was wrong with the last. */
  faults?: Failure & { count: number };
  /** Tools with a call whose outcome is unknown. */
  doubtful: string[];
  /** Messages that the model has yet to see. */
  unread: Json[];
  sources: Source[];
  answer?: { output: Json };
  /** Working time up to `at`, the time of the last event. */
  worked: number;
  at: number;
  version: number;
  stop?: Failure;
  ended?: Exclude<RunState, 'queued' | 'running' | 'waiting'>;
};

export function initialState(run: string): State {
  return {
    run,
    path: [],
    limits: DEFAULT_LIMITS,
    traits: {},
    phase: 'queued',
    calls: [],
    steps: 0,
    toolCalls: 0,
    usage: NO_USAGE,
    doubtful: [],
    unread: [],
    sources: [],
    worked: 0,
    at: 0,
    version: 0,
  };
}

export function evolve(state: State, event: TimedFact): State {
  const worked = state.worked + (isWorking(state) ? event.at - state.at : 0);
  const next = { ...state, ...changes(state, event), worked, at: event.at, version: state.version + 1 };
  if (next.phase === 'calls' && next.calls.length === 0) next.phase = next.traits.onStep ? 'observe' : 'ready';
  return next;
}

function changes(state: State, event: TimedFact): Partial<State> {
  switch (event.type) {
    case 'run_started': {
      const { agent, input, limits, traits, path } = event;
      const gate = event.gate ? { id: event.gate, name: agent, input, approval: true } : undefined;
      return { limits, traits, path, gate, phase: 'turn', doubtful: event.fork?.doubtful ?? [] };
    }
    case 'turn_started': {
      // Only a fork has its turn before its approval, and the approver has to see what it adds.
      const gate = state.gate && { ...state.gate, input: { forkOf: state.gate.input, message: event.content ?? null } };
      const turnLimit = event.maxSteps ? { steps: event.maxSteps, last: state.steps + event.maxSteps } : undefined;
      return { phase: 'ready', answer: undefined, gate, turnLimit };
    }
    case 'turn_finished':
      return { phase: 'turn' };
    case 'turns_ended':
      return { phase: 'ready', traits: { ...state.traits, turns: false } };
    case 'message_received':
      return { unread: withUnread(state.unread, event.content) };
    case 'step_started':
      return { phase: 'model', unread: [], answer: undefined };
    case 'model_replied':
      return replied(state, event);
    case 'model_interrupted':
      return { usage: addUsage(state.usage, event.usage) };
    case 'context_compacted':
      return { phase: 'ready', usage: addUsage(state.usage, event.usage) };
    case 'step_observed':
      return { phase: 'ready' };
    case 'approval_requested':
      return changeCall(state, event.approval.id, { waiting: event.approval });
    case 'response_requested':
    case 'memory_awaited':
      return changeCall(state, event.request.id, { waiting: event.request });
    case 'approval_granted':
      if (state.gate) return { gate: undefined };
      return changeCall(state, event.call, {
        granted: true,
        waiting: undefined,
        ...(event.input !== undefined && { input: event.input }),
      });
    case 'approval_rejected':
      return changeCall(state, event.call, { waiting: undefined });
    case 'tool_started':
      return {
        ...changeCall(state, event.call, { running: true, waiting: undefined, budget: event.budget }),
        toolCalls: state.toolCalls + 1,
      };
    case 'tool_finished':
      return finished(state, event);
    case 'memory_set':
    case 'memory_removed':
      return keyChanged(state, event.key, event.type === 'memory_set');
    case 'subagent_reported':
      return changeCall(state, event.call, { report: event });
    case 'run_stopping':
      return { stop: state.stop ?? { code: event.code, message: event.message } };
    case 'run_rewound':
      return {};
    case 'run_completed':
      return { ended: 'completed' };
    case 'run_failed':
    case 'run_cancelled':
    case 'run_terminated':
      return { ended: ENDINGS[event.type], stop: { code: event.code, message: event.message }, gate: undefined };
  }
}

const ENDINGS = { run_failed: 'failed', run_cancelled: 'cancelled', run_terminated: 'terminated' } as const;

function replied(state: State, reply: Of<TimedFact, 'model_replied'>): Partial<State> {
  const isAnswer = reply.calls.length === 0 && !reply.fault && !reply.paused;
  return {
    phase: 'calls',
    calls: reply.calls,
    steps: state.steps + 1,
    usage: addUsage(state.usage, reply.usage),
    faults: reply.fault && { ...reply.fault, count: (state.faults?.count ?? 0) + 1 },
    answer: isAnswer ? { output: reply.output === undefined ? reply.text : reply.output } : undefined,
  };
}

function finished(state: State, result: Of<TimedFact, 'tool_finished'>): Partial<State> {
  const sources = new Map([...state.sources, ...(result.sources ?? [])].map((found) => [found.source, found]));
  return {
    calls: state.calls.filter((call) => call.id !== result.call),
    // A subagent that failed has said in its last report what it spent.
    usage: addUsage(state.usage, result.usage ?? state.calls.find(({ id }) => id === result.call)?.report?.usage),
    doubtful: result.outcome === 'unknown' ? [...new Set([...state.doubtful, result.name])] : state.doubtful,
    sources: [...sources.values()].slice(0, MAX_SOURCES),
  };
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
  if (state.gate?.id === id) return { gate: { ...state.gate, ...change } };
  return { calls: state.calls.map((call) => (call.id === id ? { ...call, ...change } : call)) };
}
