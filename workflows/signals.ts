// What a signal means. Anything malformed, early, stale or repeated means nothing.
import { finish, reject } from './calls.ts';
import type { Signals } from './contract.ts';
import type { Fact, Pending, Report, Sender } from './events.ts';
import { head, isObject, isRef, isTooDeep, MAX_DEPTH } from './json.ts';
import type { OpenCall, State } from './state.ts';
import { openCalls } from './status.ts';

type Payloads = Signals & { report: Report; cancel: null };
export type Signal = { [Name in keyof Payloads]: { name: Name; payload: Payloads[Name] } }[keyof Payloads];

const isText = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';

export function readSignal(name: string, raw: unknown): Signal | undefined {
  if (!isObject(raw) || isTooDeep(raw, MAX_DEPTH + 3)) return undefined;
  // Clients in other languages send null for a field that they leave out.
  const { id, key, text, value, output, input = null, by = null, reason = null, receipt = null } = raw;
  if ([by, reason, receipt].some((field) => field !== null && typeof field !== 'string')) return undefined;
  const sender: Sender = { ...(isText(by) && { by: head(by, 200) }), ...(isText(receipt) && { receipt }) };

  if (name === 'approve' && isText(id)) return { name, payload: { id, ...sender, ...(input !== null && { input }) } };
  if (name === 'reject' && isText(id)) {
    return { name, payload: { id, ...sender, ...(isText(reason) && { reason: head(reason, 4000) }) } };
  }
  if (name === 'respond' && isText(id) && output !== undefined) return { name, payload: { id, output, ...sender } };
  if (name === 'message' && (isText(text) || isRef(text))) return { name, payload: { text, ...sender } };
  if (name === 'provide' && isText(key) && value !== undefined) return { name, payload: { key, value, ...sender } };
  if (name === 'report' && isText(raw.call) && Array.isArray(raw.pending) && isObject(raw.usage)) {
    return { name, payload: raw as unknown as Report };
  }
  return undefined;
}

export function waitingCall(state: State, id: string, kind: Pending['kind']): OpenCall | undefined {
  return state.stop ? undefined : openCalls(state).find((call) => call.id === id && call.waiting?.kind === kind);
}

export function accept(state: State, { name, payload }: Signal): Fact[] {
  switch (name) {
    case 'approve': {
      const { id, ...decision } = payload;
      return waitingCall(state, id, 'approval') ? [{ type: 'approval_granted', call: id, ...decision }] : [];
    }
    case 'reject': {
      const { id, ...decision } = payload;
      const call = waitingCall(state, id, 'approval');
      return call ? reject(state, call, decision) : [];
    }
    case 'respond': {
      const { id, output, ...sender } = payload;
      const call = waitingCall(state, id, 'response');
      return call ? [{ ...finish(call, 'ok', output), ...sender }] : [];
    }
    case 'message': {
      const { text, ...sender } = payload;
      return [{ type: 'message_received', content: text, ...sender }];
    }
    case 'provide':
      return [{ type: 'memory_set', ...payload }];
    case 'report': {
      const call = state.calls.find(({ id }) => id === payload.call);
      const isNews = call?.running && payload.version > (call.report?.version ?? 0);
      return isNews ? [{ ...payload, type: 'subagent_reported' }] : [];
    }
    case 'cancel':
      return state.stop ? [] : [{ type: 'run_stopping', code: 'cancelled', message: 'The run was cancelled.' }];
  }
}
