// Sends a signal and reports what became of it. Temporal stores a signal even with no worker up, but gives no answer,
// so the answer is read from the log.
import { isDeepStrictEqual } from 'node:util';
import { listedTools } from '../../agents/define-tool.ts';
import { PerdureError, withCode } from '../../agents/errors.ts';
import { hasGuard } from '../../agents/guard.ts';
import { check } from '../../agents/schema.ts';
import { whyNotBy } from '../../core/approval.ts';
import type { Checked } from '../../core/definition.ts';
import { isEnding, pendingIn, type Sender } from '../../core/events.ts';
import { canProvide, MAX_PROVIDED } from '../../core/flow.ts';
import { canHold, MAX_HELD, needsGate } from '../../core/gate.ts';
import type { Pending } from '../../core/pending.ts';
import { isRef } from '../../core/ref.ts';
import type { Signals } from '../../core/run.ts';
import { readSignal } from '../../core/signals.ts';
import { pendingOf } from '../../core/status.ts';
import { SAID } from '../../core/unchecked.ts';
import { parseEdit } from '../../engine/edit.ts';
import type { Engine } from '../../engine/engine.ts';
import { holderOf } from '../../engine/handoffs.ts';
import { checkName } from '../../engine/runs/checks.ts';
import { sealIfClosed } from '../../engine/runs/seal.ts';
import { withSubagents } from '../../engine/runs/subagents.ts';
import { isInTask, isNotFound } from '../../engine/temporal/workflow.ts';
import { INLINE, Stash } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import { noteMessage } from '../../store/messages.ts';
import { requestKey } from '../../store/requests.ts';
import { dropUnchecked, keepUnchecked } from '../../store/unchecked.ts';
import { type Json, type JsonObject, toJson } from '../../util/json.ts';
import type { EventOptions, Payloads, Receipt, StreamItem } from '../backend.ts';
import { deliverOnce } from './deliver.ts';
import { events } from './events.ts';
import { findRun, isFlow } from './find.ts';
import { type First, firstSent } from './sent.ts';
import { mayGuardSignal } from './unchecked.ts';

const CONFIRM_MS = 3000;

type Name = keyof Signals;

/** A signal for `run`. It goes to `target`, which may be a subagent, and its answer comes after the event `after`. */
type Sent = { name: Name; run: RunRow; target: string; payload: JsonObject; receipt: string; after: number };

export async function signal(engine: Engine, id: string, name: Name, given: Payloads[Name]): Promise<Receipt> {
  const payload = (await withCode('invalid_input', `${name} takes JSON`, () => toJson(given))) as JsonObject;
  if (!readSignal(name, payload))
    throw new PerdureError('invalid_input', `This is not a valid ${name}: ${SHAPES[name]}`);
  const run = await findRun(engine, id).catch((error: unknown) => sendWithoutStore(engine, id, name, payload, error));
  if (!run) return 'sent';
  const after = run.parent === null ? run.seq : (await findRun(engine, run.root)).seq;
  const sent = { name, run, target: id, payload, receipt: crypto.randomUUID(), after };
  if (name === 'message' && (await isFlow(engine, run)))
    throw new PerdureError('invalid_input', `Run ${id} is a flow, which reads no messages. Use provide.`);
  if (name === 'provide' && !canProvide(engine.store.runs.stateOf(run), payload.key as string))
    throw new PerdureError(
      'conflict',
      `Run ${id} holds the most keys that may wait to be taken: ${MAX_PROVIDED} characters.`,
    );
  if (name === 'message' && payload.id !== undefined) return messageOnce(engine, sent);
  if (name === 'message' || name === 'provide') return (await send(engine, sent)) ? confirm(engine, sent) : 'stale';
  return decide(engine, sent);
}

/**
 * Sends a signal while the store is down, since a decision may have a deadline. The workflow checks it, and passes it
 * on to the right subagent.
 */
async function sendWithoutStore(
  { temporal, catalog }: Engine,
  id: string,
  name: Name,
  payload: JsonObject,
  error: unknown,
) {
  if (error instanceof PerdureError) throw error;
  // Only the store knows the run's agent, so any guard may apply. A rejection then goes without its reason.
  const agents = await catalog.list();
  const checks: Checked[] =
    name === 'approve' ? ['input', 'call'] : name === 'respond' ? ['input', 'result'] : ['input'];
  const mayBeGuarded = agents.length === 0 || agents.some((agent) => checks.some((on) => hasGuard(agent, on)));
  const isForGuards = mayBeGuarded && name !== 'reject' && payload[SAID[name]] !== undefined;
  if (name === 'message' || isForGuards || isRef(new Stash().keep(payload, INLINE.public))) throw error;
  await temporal.workflow
    .getHandle(id)
    .signal(name, mayBeGuarded ? { ...payload, reason: null } : payload)
    .catch(() => Promise.reject(error));
}

async function messageOnce(engine: Engine, sent: Sent): Promise<Receipt> {
  const { store } = engine;
  const { run } = sent;
  const { id, ...payload } = sent.payload;
  checkName("A message's id", id);
  const isGuarded = await mayGuardSignal(engine, run, 'message');
  const row = await noteMessage(store.sql, run.id, id as string, JSON.stringify(payload.text), isGuarded);
  const own = { ...sent, payload, receipt: row.id, after: row.seq };
  // A repeat of a message that came too late is `stale` too, in case the sender never got the first answer.
  const earlier = row.isRepeat && (await answerIn(engine, own, { follow: false }));
  if (earlier) return asRepeat(earlier);
  if (await deliverOnce(engine, run.id, row, await signalFor(engine, own))) {
    const receipt = await confirm(engine, own);
    return row.isRepeat ? asRepeat(receipt) : receipt;
  }
  await tooLate(engine, own);
  return 'stale';
}

const asRepeat = (receipt: Receipt) => (receipt === 'stale' || receipt === 'blocked' ? receipt : 'repeated');

/** For a signal whose workflow has closed. No guard will see what it said, so that is erased. */
async function tooLate({ store, temporal }: Engine, { run, target, receipt }: Sent): Promise<void> {
  await sealIfClosed(store, temporal, target);
  await store.sql.write((tx) => dropUnchecked(tx, { id: target, scope: run.scope }, receipt));
}

async function decide(engine: Engine, asked: Sent): Promise<Receipt> {
  const { store } = engine;
  const { name, run, payload } = asked;
  const kind = { approve: 'approval', respond: 'response' }[name as string] ?? payload.kind;
  const waiting = pendingOf(await withSubagents(store, store.runs.stateOf(run)));
  const pending = waiting.find((one) => one.id === payload.id && one.kind !== 'memory' && (!kind || one.kind === kind));
  let wasAsked = false;
  if (!pending || (!kind && pending.kind === 'response')) {
    for await (const event of events(engine, run.id, { deltas: false, follow: false })) {
      const earlier = event.type.startsWith('run_') ? undefined : verdictOf(event, asked);
      if (earlier) return earlier;
      const request = pendingIn(event);
      wasAsked ||= request?.id === payload.id && request?.kind === (kind ?? 'approval');
    }
  }
  if (!pending) return run.stopping || wasAsked ? 'stale' : 'unknown';
  // A flow that cleans up after a cancel may still ask a person.
  if (run.cancelled && !store.runs.stateOf(run).flow?.cleanUpBy) return 'stale';
  // The workflow would ignore this decision in silence.
  const refusal = whyNotBy(pending, (readSignal(name, payload)!.payload as Sender).by);
  if (refusal) throw new PerdureError('forbidden', refusal);
  if (name === 'approve' && payload.input !== undefined) await checkEdit(engine, pending, payload.input);
  if (name === 'respond' && pending.schema) await checkAgainstSchema(engine, run, pending, 'answer', payload.output!);

  const meant = name === 'reject' ? { ...payload, kind: pending.kind } : payload;
  const sent = { ...asked, target: pending.run, payload: meant };
  if ((await store.requests.sent(run.root)).has(requestKey(pending))) {
    // This decision loses only to one that is still waiting for a worker. One that a worker has handled may have been
    // invalid.
    const first = await firstSent(engine, pending);
    if (first && !first.taken) return against(engine, sent, first);
  }
  await send(engine, sent);
  let receipt = await confirm(engine, sent);
  // Temporal keeps signals out of the history while a task is under way, which takes 10 s if its worker has died.
  for (let waits = 0; receipt === 'sent' && waits < 4 && (await isInTask(engine.temporal, pending.run)); waits++) {
    receipt = await confirm(engine, sent);
  }
  if (receipt !== 'sent') return receipt;
  const first = await firstSent(engine, pending);
  if (first && first.payload.receipt !== sent.receipt) return against(engine, sent, first);
  return first || Date.now() < (pending.deadline ?? Infinity) ? 'sent' : 'stale';
}

/** The receipt for a decision that came second. */
async function against({ store }: Engine, { name, run, payload }: Sent, first: First): Promise<Receipt> {
  const theirs: JsonObject = { ...first.payload };
  await store.blobs.resolve(run.scope, theirs, 'all');
  const isSame = ['input', 'output'].every((field) => isDeepStrictEqual(theirs[field] ?? null, payload[field] ?? null));
  return first.sent.decision === name && isSame ? 'repeated' : 'conflicting';
}

/** Resolves with false if the workflow has closed. */
async function send(engine: Engine, sent: Sent): Promise<boolean> {
  try {
    await engine.temporal.workflow.getHandle(sent.target).signal(sent.name, await signalFor(engine, sent));
    return true;
  } catch (error) {
    if (!isNotFound(error)) throw error;
    await tooLate(engine, sent);
    return false;
  }
}

/** Waits a little for the log to say what became of a signal. */
async function confirm(engine: Engine, sent: Sent): Promise<Receipt> {
  const answer = await answerIn(engine, sent, { signal: AbortSignal.timeout(CONFIRM_MS) });
  if (answer) return answer;
  const state = engine.store.runs.stateOf(await findRun(engine, sent.target));
  // The request may have been replaced by a newer one about the same call.
  const isGone = sent.payload.id !== undefined && !pendingOf(state).some((one) => one.id === sent.payload.id);
  return state.ended || isGone ? ((await answerIn(engine, sent, { follow: false })) ?? 'stale') : 'sent';
}

async function answerIn(engine: Engine, sent: Sent, reading: EventOptions): Promise<Receipt | undefined> {
  for await (const event of events(engine, sent.run.id, { after: sent.after, deltas: false, ...reading })) {
    const found = verdictOf(event, sent);
    if (found) return found;
  }
}

const SHAPES: Record<Name, string> = {
  approve: 'it needs an id',
  reject: 'it needs an id',
  respond: 'it needs an id and an output',
  message: 'it needs text that is not blank',
  provide: 'it needs a key and a value',
};

function verdictOf(event: StreamItem, { name, target, payload, receipt }: Sent): Receipt | undefined {
  if ('receipt' in event && event.receipt === receipt) {
    return event.type === 'guard_checked' ? 'blocked' : event.type === 'call_changed' ? 'changed' : 'accepted';
  }
  if (event.run === target && isEnding(event)) return 'stale';
  if (!('call' in event) || ('request' in event ? event.request : event.call) !== payload.id) return undefined;
  if (name === 'respond')
    return event.type === 'tool_finished' ? (event.outcome === 'ok' ? 'repeated' : 'stale') : undefined;
  if (event.type === 'approval_granted' && payload.kind !== 'response')
    return name === 'approve' && isDeepStrictEqual(event.input, payload.input) ? 'repeated' : 'conflicting';
  if (event.type === 'approval_rejected')
    return event.expired ? 'stale' : name === 'reject' ? 'repeated' : 'conflicting';
  return event.type === 'tool_finished' ? 'stale' : undefined;
}

/** What Temporal is given, with large values, and those that a guard has yet to see, by reference. */
async function signalFor(engine: Engine, { name, run, target, payload, receipt }: Sent): Promise<JsonObject> {
  const { store } = engine;
  const stash = store.blobs.stash();
  const kept: JsonObject = { ...payload, receipt };
  for (const field of ['input', 'output', 'text', 'value']) {
    if (payload[field] !== undefined) kept[field] = stash.keep(payload[field], INLINE.public, `The ${field}`);
  }
  const state = store.runs.stateOf(run);
  const isHeld = name === 'message' ? needsGate(state) : name === 'provide' && needsGate(state, payload.key as string);
  if (isHeld && !canHold(state, kept.text ?? kept.value!)) {
    const limit = `${MAX_HELD.messages} messages or ${MAX_HELD.characters} characters`;
    throw new PerdureError('conflict', `Run ${run.id} holds the most that may wait for approval: ${limit}.`);
  }
  const said = payload[SAID[name]];
  if (
    said !== undefined &&
    (await mayGuardSignal(engine, target === run.id ? run : await findRun(engine, target), name))
  ) {
    stash.blobs.clear();
    kept[SAID[name]] = keepUnchecked(stash, target, receipt, said);
  }
  await store.blobs.save(run.scope, stash);
  return kept;
}

/** The worker ignores an invalid edit in silence. Checking it here first lets the caller be told why. */
async function checkEdit(engine: Engine, pending: Pending, input: Json): Promise<void> {
  const { store, catalog } = engine;
  const run = await findRun(engine, pending.run);
  const agent = await catalog.find(holderOf(store, run));
  const { gate, phase } = store.runs.stateOf(run);
  if (pending.schema) return checkAgainstSchema(engine, run, pending, 'input', input);
  if (gate?.late) throw new PerdureError('invalid_input', 'A message cannot be edited. Reject it, and send another.');
  if (gate && phase !== 'turn')
    throw new PerdureError('invalid_input', "A fork's input cannot be edited. Reject it, and fork again.");
  await parseEdit(store, { run, agent, tool: gate ? undefined : pending.tool }, input, listedTools(agent?.tools));
}

/** Only a flow's function has its own schema, which the worker applies as well. */
async function checkAgainstSchema({ store }: Engine, run: RunRow, pending: Pending, what: string, value: Json) {
  const schema = (await store.blobs.load(run.scope, pending.schema!)) as JsonObject;
  const { problem } = await check(schema, value);
  if (problem !== undefined) throw new PerdureError('invalid_input', `The ${what} does not fit: ${problem}`);
}
