// Decides what happens next to one tool call: it waits for a person, starts, or ends without running.
import { asText, type Json, present } from '../util/json.ts';
import { withRequesters } from './approval.ts';
import { hasBudgetToShare, overBudget, shareOfBudget } from './budget.ts';
import type { Call, Outcome } from './call-types.ts';
import type { NewEvent, Of, Sender } from './events.ts';
import { providedCount, stopping } from './flow.ts';
import { sentTo } from './gate.ts';
import { loweredBy } from './handoff.ts';
import type { Limits } from './limits.ts';
import type { Pending } from './pending.ts';
import type { SubagentEnd } from './run.ts';
import type { OpenCall, State } from './state.ts';

export function finish(
  call: Pick<Call, 'id' | 'name'>,
  outcome: Outcome,
  output: Json,
): NewEvent & { type: 'tool_finished' } {
  return { type: 'tool_finished', call: call.id, name: call.name, outcome, output };
}

export function notStarted(call: Pick<Call, 'id' | 'name'>): NewEvent & { type: 'tool_finished' } {
  return finish(call, 'not_started', 'The run stopped before this call started. It had no effect.');
}

/**
 * Adds a subagent's usage, working time and effects, as the store has them, to the result of the call that started it.
 */
export function subagentResult(call: OpenCall, result: Of<NewEvent, 'tool_finished'>, end?: SubagentEnd): NewEvent {
  if (!end) return result;
  const known = { ...result, usage: end.usage, worked: (call.workedBefore ?? 0) + end.worked };
  if (!end.effects) return known;
  const doubt = `An earlier call of this subagent did not finish its work. ${end.effects}`;
  return { ...known, doubt, ...(result.outcome !== 'ok' && { output: `${asText(result.output)}\n${end.effects}` }) };
}

/** The fields that link a decision to its call. A second request about the same call has an id of its own. */
export function decisionOn({ id, waiting }: OpenCall): { call: string; request?: string } {
  return { call: id, ...(waiting?.call && { request: waiting.id }) };
}

export function grant(state: State, call: OpenCall, decision: Sender & { input?: Json; parsed?: Json }): NewEvent[] {
  const offered = (state.gate && state.offered) ?? [];
  return [
    { type: 'approval_granted', ...decisionOn(call), ...decision },
    ...offered.map((offer): NewEvent => ({ type: 'memory_set', ...offer })),
  ];
}

export function reject(
  state: State,
  call: OpenCall,
  decision: Sender & { reason?: string; expired?: boolean },
): NewEvent[] {
  const who = decision.expired ? 'Nobody approved it in time' : `${decision.by ?? 'A person'} rejected it`;
  const why = `${who}${decision.reason ? `: ${decision.reason}` : '.'}`;
  const rejected: NewEvent = { type: 'approval_rejected', ...decisionOn(call), ...decision };
  if (!state.gate) return [rejected, finish(call, 'rejected', `This call was not run. ${why}`)];
  if (state.gate.late) return [rejected];
  return [rejected, { type: 'run_stopping', code: 'rejected', message: `The run did not start. ${why}` }];
}

/** Temporal on Postgres takes ids of up to this many bytes. */
const MAX_ID = 255;

/** A subagent's workflow id: `PARENT.CALL`, or only the call's id if that would be too long. */
function childId({ run, rules }: State, call: Call): string {
  const id = `${run}.${call.id}`;
  return rules > 1 && new TextEncoder().encode(id).length > MAX_ID ? call.id : id;
}

export const EARLIER_CALL = 'An earlier call of this tool may or may not have taken effect.';

/** Why the call could repeat an effect, if it could. */
export function doubtAbout({ rules, doubtful }: State, call: Call): string | undefined {
  if (call.doubt && rules > 1) return call.doubt.reason;
  return doubtful.includes(call.name) ? EARLIER_CALL : undefined;
}

/** The next events for a call, or none if it is running or has to wait. */
export function advance(state: State, call: OpenCall, now: number): NewEvent[] {
  if (call.running)
    return call.via === 'sleep' && now >= call.flow!.until! ? [{ ...finish(call, 'ok', null), empty: true }] : [];
  if (call.via === 'provide' && providedCount(state, call.name) > 0) return [finish(call, 'ok', null)];
  if (call.problem) return [finish(call, 'error', call.problem)];
  const doubt = doubtAbout(state, call);
  // An earlier call of the same reply failed, and the model wrote this one expecting success. So it is skipped, unless
  // a person is going to look at it anyway.
  if (call.behind && !call.approval && !call.asked) {
    return [finish(call, 'not_started', `This call was not run, because ${call.behind} before it did not succeed.`)];
  }
  const keys = call.via === 'provide' ? [call.name] : (call.waitFor?.filter((key) => !state.traits.keys?.[key]) ?? []);
  if (call.waiting) return now >= (call.waiting.deadline ?? Infinity) ? expire(state, call, keys) : [];

  if ((call.approval || doubt) && !call.granted) return askForApproval(state, call, now, call.reason ?? doubt);
  if (keys.length > 0) return [{ type: 'memory_awaited', request: { ...waitFor('memory', state, call, now), keys } }];
  if (call.via !== 'caller') return mayStart(state, call) ? start(state, call) : [];
  const isDue = state.rules === 1 || mayStart(state, call);
  return isDue ? [{ type: 'response_requested', request: waitFor('response', state, call, now) }] : [];
}

function askForApproval(state: State, call: OpenCall, now: number, reason?: string): NewEvent[] {
  const { traits, limits, gate, version } = state;
  const messages = gate ? sentTo(state) : [];
  // A model can be told to leave the call. A flow has no way to go on without it.
  if (!call.approval && !call.flow && traits.unattended && !limits.wait && state.rules > 1) {
    return [finish(call, 'not_started', `This call was not run. ${reason} Nobody is here to check, so leave it.`)];
  }
  const { reason: stated, ...rule } = withRequesters((gate ? traits.rule : call.rule) ?? {}, state.senders);
  const why = [stated, reason].filter(Boolean).join(' ');
  const approval = {
    ...waitFor('approval', state, call, now),
    // A decision that was meant for the earlier request must not count for this one.
    ...(call.asked && { id: `${call.id}-${version}`, call: call.id }),
    ...rule,
    ...(why && { reason: why }),
    ...(gate?.files && state.rules > 1 && { files: gate.files }),
    ...(messages.length > 0 && { messages }),
  };
  return [{ type: 'approval_requested', approval }];
}

function waitFor(kind: Pending['kind'], { run, path, limits }: State, call: OpenCall, now: number): Pending {
  const { id, name: tool, input, parsed, flow } = call;
  // A tool with no `run` may need approval and then an answer. Its schema is for an edit of the input.
  const schema = kind === 'response' && call.approval ? undefined : call.schema;
  const longest = longestWait(limits, call);
  const more = present({ deadline: longest && now + longest, flow: flow && true, schema, reason: flow?.reason });
  return { id, kind, tool, input, ...(parsed !== undefined && { parsed }), run, path, ...more };
}

/** How many milliseconds the call may wait for a person or a value, if there is a limit. */
export function longestWait({ wait }: Limits, { flow }: Call): number | undefined {
  return flow?.timeout ? Math.min(flow.timeout, wait ?? Infinity) : wait;
}

function expire(state: State, call: OpenCall, keys: string[]): NewEvent[] {
  if (call.waiting?.kind === 'approval') return reject(state, call, { expired: true });
  const missing = call.waiting?.kind === 'memory' ? `provided ${keys.join(', ')}` : 'answered';
  return [finish(call, 'not_started', `Nobody ${missing} in time.`)];
}

/** Calls start in the order of the reply, except `parallel` ones. Subagents also keep to `limits.fanOut`. */
function mayStart(state: State, call: OpenCall): boolean {
  const { calls, limits } = state;
  // A flow decides itself what runs together. Only a subagent may have to wait, for others to hand back their budgets.
  if (call.flow) return call.via !== 'agent' || hasBudgetToShare(state);
  if (call.via === 'agent' && calls.filter((other) => other.via === 'agent' && other.running).length >= limits.fanOut) {
    return false;
  }
  // A hand-off goes last, so that the reply's other calls run as the agent that made them.
  if (call.via === 'handoff') return calls.length === 1;
  if (call.parallel) return true;
  // A call that waits for a memory key does not hold up later calls, since one of them may set that key.
  const line = calls.filter((other) => other.waiting?.kind !== 'memory' && other.via !== 'handoff');
  return line[0] === call && !line.some((other) => other.running && !other.parallel);
}

function start(state: State, call: OpenCall): NewEvent[] {
  const { toolCalls = Infinity } = state.limits;
  const message = `The run reached its limit of ${toolCalls} tool calls.${loweredBy(state, 'toolCalls')}`;
  const limit = state.toolCalls >= toolCalls ? { code: 'tool_call_limit' as const, message } : overBudget(state);
  // Calls under way finish first: stopping them would leave their outcome unknown.
  if (limit && call.via !== 'sleep')
    return state.calls.some((other) => other.running && other.via !== 'sleep') ? [] : [stopping(state, limit)];

  const started = { type: 'tool_started', call: call.id, name: call.name } as const;
  if (call.via !== 'agent') return [started];
  return [{ ...started, child: childId(state, call), budget: shareOfBudget(state) }];
}
