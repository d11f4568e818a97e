// Signals are durable without a worker, but have no answer. The answer is read from the log.
import { isDeepStrictEqual } from 'node:util';
import { sealIfClosed } from '../../activities/runs/seal.ts';
import { readInput } from '../../activities/runs/start.ts';
import { withSubagents } from '../../activities/runs/subagents.ts';
import { isNotFound } from '../../activities/runs/workflow.ts';
import { blame, PerdureError } from '../../agents/errors.ts';
import { check } from '../../agents/schema.ts';
import { listedTools, wireName } from '../../agents/tool.ts';
import { INLINE } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import type { Signals } from '../../workflows/contract.ts';
import { isEnding, type Pending } from '../../workflows/events.ts';
import { canHold, MAX_HELD } from '../../workflows/gate.ts';
import { isObject, type Json, type JsonObject, toJson } from '../../workflows/json.ts';
import { readSignal } from '../../workflows/signals.ts';
import { pendingOf } from '../../workflows/status.ts';
import type { EventOptions, Receipt, StreamItem } from '../backend.ts';
import { type Engine, findRun } from './engine.ts';
import { events } from './events.ts';

const CONFIRM_MS = 3000;

type Name = keyof Signals;

export async function signal(engine: Engine, id: string, name: Name, given: Signals[Name]): Promise<Receipt> {
  const { store, temporal } = engine;
  const payload = (await blame('invalid_input', `${name} takes JSON`, () => toJson(given))) as JsonObject;
  if (!readSignal(name, payload))
    throw new PerdureError('invalid_input', `This is not a valid ${name}: ${SHAPES[name]}`);
  const run = await findRun(engine, id);
  const after = run.parent === null ? run.seq : (await findRun(engine, run.root)).seq;
  const receipt = crypto.randomUUID();
  const verdict = (event: StreamItem, target: string) => verdictOf(event, { name, target, payload, receipt });

  let target = id;
  if (typeof payload.id === 'string') {
    const kinds = { approve: ['approval'], respond: ['response'] }[name as string] ?? ['approval', 'response'];
    const waiting = pendingOf(await withSubagents(store, store.runs.stateOf(run)));
    const pending = waiting.find((one) => one.id === payload.id && kinds.includes(one.kind));
    let wasAsked = false;
    if (!pending || (name === 'reject' && pending.kind === 'response')) {
      for await (const event of events(engine, id, { deltas: false, follow: false })) {
        const earlier = event.type.startsWith('run_') ? undefined : verdict(event, id);
        if (earlier) return earlier;
        wasAsked ||= event.type === 'approval_requested' && name !== 'respond' && event.approval.id === payload.id;
      }
    }
    if (!pending) return run.stopping || wasAsked ? 'stale' : 'unknown';
    target = pending.run;
    if (name === 'approve' && payload.input !== undefined) await checkEdit(engine, pending, payload.input);
  }

  const kept = await stashed(engine, run, payload);
  if (name === 'message' && !canHold(store.runs.stateOf(run), kept.text!)) {
    const limit = `${MAX_HELD.messages} messages or ${MAX_HELD.characters} characters`;
    throw new PerdureError('conflict', `Run ${id} holds the most that may wait for approval: ${limit}.`);
  }
  try {
    await temporal.workflow.getHandle(target).signal(name, { ...kept, receipt });
  } catch (error) {
    if (!isNotFound(error)) throw error;
    await sealIfClosed(store, temporal, target);
    if (payload.id === undefined) return 'stale';
  }
  async function answerIn(reading: EventOptions): Promise<Receipt | undefined> {
    for await (const event of events(engine, id, { after, deltas: false, ...reading })) {
      const found = verdict(event, target);
      if (found) return found;
    }
  }
  const answer = await answerIn({ signal: AbortSignal.timeout(CONFIRM_MS) });
  if (answer) return answer;
  const state = store.runs.stateOf(await findRun(engine, target));
  // Another request may have taken the place of this one.
  const isGone = payload.id !== undefined && !pendingOf(state).some((one) => one.id === payload.id);
  return state.ended || isGone ? ((await answerIn({ follow: false })) ?? 'stale') : 'sent';
}

const SHAPES: Record<Name, string> = {
  approve: 'it needs an id',
  reject: 'it needs an id',
  respond: 'it needs an id and an output',
  message: 'it needs text that is not blank',
  provide: 'it needs a key and a value',
};

type Sent = { name: Name; target: string; payload: JsonObject; receipt: string };

function verdictOf(event: StreamItem, { name, target, payload, receipt }: Sent): Receipt | undefined {
  if ('receipt' in event && event.receipt === receipt) return event.type === 'call_changed' ? 'changed' : 'accepted';
  if (event.run === target && isEnding(event)) return 'stale';
  if (!('call' in event) || ('request' in event ? event.request : event.call) !== payload.id) return undefined;
  if (name === 'respond')
    return event.type === 'tool_finished' ? (event.outcome === 'ok' ? 'repeated' : 'stale') : undefined;
  if (event.type === 'approval_granted')
    return name === 'approve' && isDeepStrictEqual(event.input, payload.input) ? 'repeated' : 'conflicting';
  if (event.type === 'approval_rejected')
    return event.expired ? 'stale' : name === 'reject' ? 'repeated' : 'conflicting';
  return event.type === 'tool_finished' ? 'stale' : undefined;
}

async function stashed({ store }: Engine, run: RunRow, payload: JsonObject): Promise<JsonObject> {
  const stash = store.blobs.stash();
  const kept = { ...payload };
  for (const field of ['input', 'output', 'text', 'value']) {
    if (payload[field] !== undefined) kept[field] = stash.keep(payload[field], INLINE.public, `The ${field}`);
  }
  await store.blobs.save(run.scope, stash);
  return kept;
}

/** The worker has the last word, and ignores an edit that is not valid. Here the caller can be told why. */
async function checkEdit(engine: Engine, pending: Pending, input: Json): Promise<void> {
  const { store, catalog } = engine;
  const run = await findRun(engine, pending.run);
  const agent = await catalog.find(run.agent);
  const { gate, phase } = store.runs.stateOf(run);
  if (gate) {
    if (gate.late) throw new PerdureError('invalid_input', 'A message cannot be edited. Reject it, and send another.');
    if (phase !== 'turn')
      throw new PerdureError('invalid_input', "A fork's input cannot be edited. Reject it, and fork again.");
    await readInput(agent, input);
    return;
  }

  const pinned = (await store.log.started(run))?.definition.tools ?? [];
  const schema =
    [...listedTools(agent?.tools), ...pinned].find(({ name }) => wireName(name) === pending.tool)?.input ?? {};
  const { problem } = isObject(input) ? await check(schema, input) : { problem: 'it must be an object' };
  if (problem !== undefined)
    throw new PerdureError('invalid_input', `The input does not fit ${pending.tool}: ${problem}`);
}
