// Signals and subagents' results reach a run through its workflow, which cannot run guards. An activity does that.
import { CancellationScope, condition, isCancellation } from '@temporalio/workflow';
import { finish } from '../core/calls.ts';
import type { NewEvent } from '../core/events.ts';
import { MAX_REASON, type Signal, waitingCall } from '../core/signals.ts';
import type { State } from '../core/state.ts';
import { isUnchecked, SAID, withheldResult } from '../core/unchecked.ts';
import type { Json, JsonObject } from '../util/json.ts';
import { truncate } from '../util/text.ts';
import { longActivities, rethrowBugs } from './activities.ts';
import type { CheckedSignal, Finished, SignalToCheck } from './contract.ts';
import type { Journal } from './journal.ts';

export type Said = Extract<Signal, { name: keyof typeof SAID }>;

const saidIn = ({ name, payload }: Said) => (payload as JsonObject)[SAID[name]];

/** Whether the signal holds something that a guard has to see first. */
export function needsCheck({ traits: { guards = {} }, gate, stop }: State, signal: Signal): boolean {
  if (signal.name === 'cancel' || signal.name === 'report' || saidIn(signal) === undefined) return false;
  // A run whose input was blocked never got its traits.
  if (isUnchecked(saidIn(signal)) || stop?.code === 'blocked') return true;
  if (signal.name === 'approve') return Boolean(gate ? guards.input : guards.call);
  return Boolean(guards.input ?? (signal.name === 'respond' && guards.result));
}

/** The guards' events, and the signal as they left it. There is no signal if they blocked it, or it came too late. */
export async function checkSignal(
  signal: Said,
  journal: Journal,
  at: number,
  cancelled: () => boolean,
): Promise<{ events: NewEvent[]; signal?: Signal }> {
  const { state } = journal;
  const { name, payload } = signal;
  const kinds =
    name === 'approve'
      ? (['approval'] as const)
      : name === 'respond'
        ? (['response'] as const)
        : (['approval', 'response'] as const);
  const waiting = 'id' in payload ? waitingCall(state, payload.id, at, ...kinds) : undefined;
  if (state.stop || ('id' in payload && !waiting)) return { events: [] };

  const call = waiting && !state.gate ? { id: waiting.id, name: waiting.name } : undefined;
  // The store may not know of the latest hand-off yet, so the activity is told whose input guards apply.
  const { above, before } = state.traits.guards ?? {};
  const sent = {
    name,
    value: saidIn(signal)!,
    call,
    inherited: { above, before },
    holders: state.holders,
  };
  const { verdicts, value, blocked } = await askGuards(journal, sent, cancelled);
  const saying = (said?: Json) => ({ name, payload: { ...payload, [SAID[name]]: said } }) as Signal;
  // A rejection counts even without its reason.
  if (name === 'reject')
    return { events: verdicts, signal: saying(typeof value === 'string' ? truncate(value, MAX_REASON) : undefined) };
  if (blocked === undefined) return { events: verdicts, signal: saying(value) };

  const { by, receipt } = payload;
  const events = verdicts.map((one, index) => (index === verdicts.length - 1 ? { ...one, by, receipt } : one));
  return {
    events:
      name === 'respond'
        ? [...events, { ...finish(call!, 'ok', withheldResult(blocked)), withheld: true, by }]
        : events,
  };
}

/** A cancel does not wait for a slow guard. */
function askGuards(journal: Journal, sent: SignalToCheck, cancelled: () => boolean): Promise<CheckedSignal> {
  return CancellationScope.cancellable(async () => {
    const scope = CancellationScope.current();
    condition(cancelled).then(
      () => scope.cancel(),
      () => 'checked',
    );
    try {
      const activities = longActivities(`check ${sent.name}`, journal.state.limits.time, {
        cancellationType: 'TRY_CANCEL',
      });
      return await activities.checkSignal(journal.batch(), sent);
    } catch (error) {
      if (!isCancellation(error)) rethrowBugs(error);
      return { verdicts: [], blocked: 'It could not be checked.' };
    } finally {
      scope.cancel();
    }
  });
}

/** A subagent's result, after its parent's result guards, with their verdicts before it. */
export async function checkResult(result: Finished, journal: Journal): Promise<NewEvent[]> {
  const activities = longActivities(`check ${result.name}`, journal.state.limits.time);
  try {
    return (await journal.send((batch) => activities.checkResult(batch, result))).facts;
  } catch (error) {
    if (!isCancellation(error)) rethrowBugs(error);
    return [{ ...result, output: withheldResult('It could not be checked.'), withheld: true, sources: undefined }];
  }
}
