// What comes next for one open call.
import { overBudget, shareOfBudget } from './budget.ts';
import type { Call, Fact, Outcome, Pending, Sender } from './events.ts';
import type { Json } from './json.ts';
import type { OpenCall, State } from './state.ts';

export function finish(call: Call, outcome: Outcome, output: Json): Fact & { type: 'tool_finished' } {
  return { type: 'tool_finished', call: call.id, name: call.name, outcome, output };
}

export function notStarted(call: Call): Fact & { type: 'tool_finished' } {
  return finish(call, 'not_started', 'The run stopped before this call started. It had no effect.');
}

export function reject(state: State, call: Call, decision: Sender & { reason?: string; expired?: boolean }): Fact[] {
  const who = decision.expired ? 'Nobody approved it in time' : `${decision.by ?? 'A person'} rejected it`;
  const why = `${who}${decision.reason ? `: ${decision.reason}` : '.'}`;
  return [
    { type: 'approval_rejected', call: call.id, ...decision },
    state.gate
      ? { type: 'run_stopping', code: 'rejected', message: `The run did not start. ${why}` }
      : finish(call, 'rejected', `This call was not run. ${why}`),
  ];
}

export function childId(state: State, call: Call): string {
  return `${state.run}.${call.id}`;
}

export function advance(state: State, call: OpenCall, now: number): Fact[] {
  if (call.running) return [];
  if (call.problem) return [finish(call, 'error', call.problem)];
  const keys = call.waitFor?.filter((key) => !state.traits.keys?.[key]) ?? [];
  if (call.waiting) return now >= (call.waiting.deadline ?? Infinity) ? expire(state, call, keys) : [];

  const pending = (kind: Pending['kind'], more?: Partial<Pending>): Pending => {
    const { run, path, limits } = state;
    const deadline = limits.wait && now + limits.wait;
    return { id: call.id, kind, tool: call.name, input: call.input, run, path, ...(deadline && { deadline }), ...more };
  };
  const doubtful = state.doubtful.includes(call.name);
  if ((call.approval || doubtful) && !call.granted) {
    const reason = 'An earlier call of this tool may or may not have taken effect.';
    return [{ type: 'approval_requested', approval: pending('approval', doubtful ? { reason } : {}) }];
  }
  if (keys.length > 0) return [{ type: 'memory_awaited', request: pending('memory', { keys }) }];
  if (call.via === 'caller') return [{ type: 'response_requested', request: pending('response') }];
  return hasTurn(state, call) ? start(state, call) : [];
}

function expire(state: State, call: OpenCall, keys: string[]): Fact[] {
  if (call.waiting?.kind === 'approval') return reject(state, call, { expired: true });
  const missing = call.waiting?.kind === 'memory' ? `provided ${keys.join(', ')}` : 'answered';
  return [finish(call, 'not_started', `Nobody ${missing} in time.`)];
}

function hasTurn({ calls, limits }: State, call: OpenCall): boolean {
  if (call.via === 'agent' && calls.filter((other) => other.via === 'agent' && other.running).length >= limits.fanOut) {
    return false;
  }
  if (call.parallel) return true;
  // A call that waits for a key steps out of line, since a later call may be the one that sets it.
  const line = calls.filter((other) => other.waiting?.kind !== 'memory');
  return line[0] === call && !line.some((other) => other.running && !other.parallel);
}

function start(state: State, call: OpenCall): Fact[] {
  const { toolCalls = Infinity } = state.limits;
  const message = `The run reached its limit of ${toolCalls} tool calls.`;
  const limit = state.toolCalls >= toolCalls ? { code: 'tool_call_limit' as const, message } : overBudget(state);
  // Calls under way finish first: stopping them would leave their outcome unknown.
  if (limit) return state.calls.some((other) => other.running) ? [] : [{ type: 'run_stopping', ...limit }];

  const started = { type: 'tool_started', call: call.id, name: call.name } as const;
  if (call.via !== 'agent') return [started];
  return [{ ...started, child: childId(state, call), budget: shareOfBudget(state) }];
}
