// Decisions that were sent while no worker was running. Temporal's history says which came first, and the store keeps a
// note of that for readers.
import { whyNotBy } from '../../core/approval.ts';
import type { Pending } from '../../core/pending.ts';
import type { Signals } from '../../core/run.ts';
import type { Signal } from '../../core/signals.ts';
import { isUnchecked } from '../../core/unchecked.ts';
import type { Engine } from '../../engine/engine.ts';
import { ignoreNotFound } from '../../engine/temporal/listings.ts';
import { signalsIn } from '../../engine/temporal/workflow.ts';
import { requestKey, type SentDecision } from '../../store/requests.ts';
import { toJson } from '../../util/json.ts';
import type { PendingItem } from '../summaries.ts';

/** Reading a run does not wait longer than this for Temporal. */
export const CHECK_MS = 1000;

type Decision = Extract<Signal, { name: SentDecision['decision'] }>;

/** The first decision on a request. `taken` is set once a worker has handled it. */
export type First = { sent: SentDecision; payload: Decision['payload']; taken: boolean };

/** Finds the decision that a worker will carry out, and notes it in the store. */
export async function firstSent(engine: Engine, pending: Pending): Promise<First | undefined> {
  const first = await findFirst(engine, pending);
  await engine.store.requests.setSent(pending, first?.sent);
  return first;
}

async function findFirst({ temporal }: Engine, pending: Pending): Promise<First | undefined> {
  const history = await temporal.workflow.getHandle(pending.run).fetchHistory().catch(ignoreNotFound);
  const lastTask = history?.events?.findLast((event) => event.workflowTaskCompletedEventAttributes);
  const takenUpTo = Number(lastTask?.workflowTaskCompletedEventAttributes?.startedEventId ?? 0);
  for await (const { signal, at, eventId } of signalsIn(temporal, pending.run, history)) {
    if (!decides(signal, pending) || at >= (pending.deadline ?? Infinity)) continue;
    const { name: decision, payload } = signal;
    const { by, receipt, input: edit, reason } = payload as Signals['approve'] & Signals['reject'];
    if (whyNotBy(pending, by)) continue;
    const taken = eventId < takenUpTo;
    // A worker has handled this and the request still waits. So the edit was invalid, or the signal came before the
    // request.
    if (taken && (edit !== undefined || !receipt)) continue;
    // Readers are not shown what a guard has yet to see.
    const said = { edit: isUnchecked(edit) ? null : edit, reason: isUnchecked(reason) ? undefined : reason };
    return { sent: { decision, by, at, ...said }, payload, taken };
  }
}

function decides(signal: Signal, { id, kind }: Pending): signal is Decision {
  if (!signal.payload || !('id' in signal.payload) || signal.payload.id !== id) return false;
  if (signal.name === 'reject') return (signal.payload.kind ?? 'approval') === kind;
  return signal.name === (kind === 'approval' ? 'approve' : 'respond');
}

/** Adds to each item the decision, if any, that has been sent for it and that no worker has handled yet. */
export async function withSent(engine: Engine, root: string, pending: Pending[]): Promise<PendingItem[]> {
  if (pending.length === 0) return [];
  const noted = await engine.store.requests.sent(root);
  return Promise.all(
    pending.map(async (item) => {
      let sent = noted.get(requestKey(item));
      if (sent?.edit !== undefined) {
        // An invalid edit leaves no event that would clear the note, so Temporal is asked whether it still stands.
        const check = engine.temporal.withDeadline(Date.now() + CHECK_MS, () => findFirst(engine, item));
        sent = (await check.catch(() => ({ sent })))?.sent;
      }
      return sent ? { ...item, sent: toJson(sent) as SentDecision } : item;
    }),
  );
}
