// Turns signals into events. A signal that is malformed, too early, too late or repeated gives none.
import { isObject, isTooDeep, type Json, MAX_DEPTH } from '../util/json.ts';
import { truncate } from '../util/text.ts';
import { whyNotBy } from './approval.ts';
import { finish, grant, reject } from './calls.ts';
import type { NewEvent, Sender } from './events.ts';
import { CANCELLED } from './failure.ts';
import { canProvide, isStopping, stopping } from './flow.ts';
import { canHold, needsGate } from './gate.ts';
import type { Pending, Report } from './pending.ts';
import { isRef } from './ref.ts';
import type { Signals } from './run.ts';
import type { OpenCall, State } from './state.ts';
import { openCalls } from './status.ts';
import { isUnchecked } from './unchecked.ts';

export const MAX_REASON = 4000;

type Payloads = Signals & { report: Report; cancel: null };
export type Signal = { [Name in keyof Payloads]: { name: Name; payload: Payloads[Name] } }[keyof Payloads];

const isText = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';

const isPending = (value: Json) =>
  isObject(value) && isText(value.kind) && isText(value.tool) && Array.isArray(value.path) && 'input' in value;

export function readSignal(name: string, raw: unknown): Signal | undefined {
  if (!isObject(raw) || isTooDeep(raw, MAX_DEPTH + 3)) return undefined;
  // Clients in other languages send null for a field that they leave out.
  const { id, key, text, value, output, input = null, by = null, reason = null, receipt = null } = raw;
  const unchecked = isUnchecked(reason) && reason;
  if ([by, unchecked ? null : reason, receipt].some((field) => field !== null && typeof field !== 'string'))
    return undefined;
  const sender: Sender = { ...(isText(by) && { by: truncate(by, 200) }), ...(isText(receipt) && { receipt }) };

  if (name === 'approve' && isText(id)) return { name, payload: { id, ...sender, ...(input !== null && { input }) } };
  if (name === 'reject' && isText(id)) {
    const kind = (['approval', 'response'] as const).find((one) => one === raw.kind);
    // The workflow replaces an unchecked reason with its text before the signal is accepted.
    const why = isText(reason) ? truncate(reason, MAX_REASON) : (unchecked as unknown as string);
    return { name, payload: { id, ...sender, ...(why && { reason: why }), ...(kind && { kind }) } };
  }
  if (name === 'respond' && isText(id) && output !== undefined) return { name, payload: { id, output, ...sender } };
  if (name === 'message' && (isText(text) || isRef(text))) return { name, payload: { text, ...sender } };
  if (name === 'provide' && isText(key) && value !== undefined) return { name, payload: { key, value, ...sender } };
  if (
    name === 'report' &&
    isText(raw.call) &&
    Array.isArray(raw.pending) &&
    raw.pending.every(isPending) &&
    Array.isArray(raw.ended ?? []) &&
    isObject(raw.usage)
  ) {
    return { name, payload: raw as unknown as Report };
  }
  return undefined;
}

/** The call that waited under this id at the time `now`. */
export function waitingCall(state: State, id: string, now: number, ...kinds: Pending['kind'][]): OpenCall | undefined {
  const call = openCalls(state).find(({ waiting }) => waiting?.id === id);
  const { kind, deadline = Infinity } = call?.waiting ?? {};
  return !isStopping(state) && kind && kinds.includes(kind) && now < deadline ? call : undefined;
}

/** The call that waited for approval under this id, if its rule lets the sender decide. */
export function callToApprove(state: State, { id, by }: Signals['approve'], now: number): OpenCall | undefined {
  const call = waitingCall(state, id, now, 'approval');
  return call && !whyNotBy(call.waiting!, by) ? call : undefined;
}

/** The events that a well-formed signal causes. */
export function accept(state: State, { name, payload }: Signal, now: number): NewEvent[] {
  switch (name) {
    case 'approve': {
      const { id: _, ...decision } = payload;
      const call = callToApprove(state, payload, now);
      return call ? grant(state, call, decision) : [];
    }
    case 'reject': {
      const { id, kind, ...decision } = payload;
      const call = callToApprove(state, payload, now) ?? waitingCall(state, id, now, 'response');
      // If two people decide at once and the approval wins, the rejection must not decline the call's question instead.
      const isMeant = kind ? call?.waiting?.kind === kind : !call?.granted;
      return call && isMeant ? reject(state, call, decision) : [];
    }
    case 'respond': {
      const { id, output, ...sender } = payload;
      const call = waitingCall(state, id, now, 'response');
      return call ? [{ ...finish(call, 'ok', output), ...sender }] : [];
    }
    case 'message': {
      const { text, ...sender } = payload;
      const received = { type: 'message_received', content: text, ...sender } as const;
      if (!needsGate(state)) return [received];
      return canHold(state, text) ? [{ ...received, held: true }] : [];
    }
    case 'provide':
      if (state.flow) {
        // A value that goes to a subagent is not also kept for a later `waitFor`, but one that is open now gets it.
        const isAwaited = state.calls.some((call) => call.via === 'provide' && call.name === payload.key);
        const queued = isAwaited || !state.calls.some((call) => awaitsBelow(call, payload.key));
        return canProvide(state, payload.key) ? [{ type: 'memory_set', ...payload, queued }] : [];
      }
      if (!needsGate(state, payload.key)) return [{ type: 'memory_set', ...payload }];
      return canHold(state, payload.value) ? [{ type: 'memory_offered', ...payload }] : [];
    case 'report': {
      const call = state.calls.find(({ id }) => id === payload.call);
      const isNews = call?.running && payload.version > (call.report?.version ?? 0);
      return isNews ? [{ ...payload, type: 'subagent_reported' }] : [];
    }
    case 'cancel':
      return (state.stop ?? state.flow?.stop) ? [] : [stopping(state, CANCELLED)];
  }
}

/** Whether the call's subagent waits for this key. It then gets what is provided to the run above it. */
export function awaitsBelow({ report }: OpenCall, key: string): boolean {
  return report?.pending.some(({ keys }) => keys?.includes(key)) ?? false;
}
