// Groups a run's events into the steps, calls and messages that the page shows. The events may start mid-run.
import type { Call, Progress } from '../../../../core/call-types.ts';
import { isEnding, type Of, type RunEvent } from '../../../../core/events.ts';
import { itemOf } from '../../../../core/flow-text.ts';
import { callIdOf, type Pending } from '../../../../core/pending.ts';

type Event<Type> = Of<RunEvent, Type>;

/** `gate` is the id of the approval that the whole run needs. Only a flow has `maps`, which are by place. */
export type Thread = { run: string; gate?: string; maps?: Map<string, MapRecord>; entries: Entry[] };

/** `abandoned`: the run was rewound to a point before this. */
export type Entry = { seq: number; abandoned?: boolean } & (
  | Step
  | LoneCall
  | MapRecord
  | { kind: 'output'; event: Event<'run_completed'> }
  | Message
  | { kind: 'event'; event: RunEvent }
);

/**
 * How far a message has got. `held`: it waits for approval. `rejected`: approval was refused. `unread`: it waits for
 * the next step. `asked`: it was sent to the model. `read`: the model replied. `lost`: the run ended first.
 */
export type Delivery = 'held' | 'rejected' | 'unread' | 'asked' | 'read' | 'lost';

export type Message = { kind: 'message'; event: Event<'message_received'>; delivery: Delivery };

export type Step = {
  kind: 'step';
  run: string;
  step: number;
  /** Unset if the step began before the loaded events. */
  startedAt?: number;
  reply?: Event<'model_replied'>;
  interrupted?: Event<'model_interrupted'>;
  failures?: Event<'model_failed'>[];
  calls: CallRecord[];
};

/** A flow's call, or a call whose step began before the loaded events. */
type LoneCall = { kind: 'call'; record: CallRecord };

/** One of a flow's outermost maps, with those of its calls that the loaded events have. */
export type MapRecord = { kind: 'map'; progress?: Progress; calls: CallRecord[] };

/** Everything that the loaded events say about one tool call. */
export type CallRecord = {
  id: string;
  call?: Call;
  waiting?: Pending;
  decision?: Event<'approval_granted' | 'approval_rejected'>;
  changed?: Event<'call_changed'>;
  started?: Event<'tool_started'>;
  finished?: Event<'tool_finished'>;
  child?: Thread;
};

export function threadOf(run: string, events: RunEvent[]): Thread {
  const root: Thread = { run, entries: [] };
  const records = new Map<string, CallRecord>();

  function recordOf(thread: Thread, id: string, seq: number): CallRecord {
    const record = records.get(id) ?? { id };
    if (!records.has(id)) thread.entries.push({ kind: 'call', seq, record });
    records.set(id, record);
    return record;
  }

  const parents = new Map(
    events.flatMap((event) => (event.type === 'tool_started' && event.child ? [[event.child, event.run]] : [])),
  );

  /** Finds or creates a run's thread. A subagent's id is `<parent id>.<call id>`, unless that would be too long. */
  function threadFor(id: string, seq: number): Thread {
    if (id === run) return root;
    const dot = id.lastIndexOf('.');
    const parent = parents.get(id) ?? (dot > 0 ? id.slice(0, dot) : run);
    return (recordOf(threadFor(parent, seq), id.slice(dot + 1), seq).child ??= { run: id, entries: [] });
  }

  for (const event of events) {
    const { seq } = event;
    const thread = threadFor(event.run, seq);
    const record = (id: string) => recordOf(thread, id, seq);

    moveMessages(thread, event);
    switch (event.type) {
      case 'message_received':
        thread.entries.push({ kind: 'message', seq, event, delivery: event.held ? 'held' : 'unread' });
        continue;
      case 'step_started':
        stepOf(thread, event).startedAt ??= event.at;
        continue;
      case 'model_replied': {
        const calls = event.calls.map((call) => ({ id: call.id, call }));
        for (const made of calls) records.set(made.id, made);
        Object.assign(stepOf(thread, event), { reply: event, calls });
        continue;
      }
      case 'flow_advanced':
        for (const made of addFlowCalls(thread, event)) records.set(made.id, made);
        continue;
      case 'run_completed':
        if (thread.maps) thread.entries.push({ kind: 'output', seq, event });
        continue;
      case 'model_interrupted':
        stepOf(thread, event).interrupted = event;
        continue;
      case 'model_failed':
        (stepOf(thread, event).failures ??= []).push(event);
        continue;
      case 'approval_requested':
        if (event.approval.messages) thread.gate = callIdOf(event.approval);
        if (callIdOf(event.approval) === thread.gate) break;
        Object.assign(record(callIdOf(event.approval)), { waiting: event.approval, started: undefined });
        continue;
      case 'approval_granted':
      case 'approval_rejected':
        if (event.call === thread.gate) break;
        Object.assign(record(event.call), { decision: event, waiting: undefined });
        continue;
      case 'call_changed':
        if (event.call === thread.gate) break;
        Object.assign(record(event.call), { changed: event, decision: undefined, started: undefined });
        continue;
      case 'call_doubted':
        Object.assign(record(event.call), { decision: undefined, started: undefined });
        continue;
      case 'response_requested':
      case 'memory_awaited':
        record(event.request.id).waiting = event.request;
        continue;
      case 'tool_started':
        Object.assign(record(event.call), { started: event, waiting: undefined, finished: undefined });
        continue;
      case 'tool_finished':
        Object.assign(record(event.call), { finished: event, waiting: undefined });
        continue;
      case 'run_started':
        thread.gate = event.gate ?? event.traits.gate;
        break;
      case 'guard_checked':
        if (event.verdict !== 'passed') addBeforeStep(thread, event);
        continue;
      case 'request_repaired':
        addBeforeStep(thread, event);
        continue;
      case 'context_compacted':
        if (isRepairing(thread)) {
          addBeforeStep(thread, event);
          continue;
        }
        // The step restarts after a compaction, so remove it here and show it below the summary.
        thread.entries = thread.entries.filter((entry) => !isUnderWay(entry));
        break;
      case 'run_rewound': {
        const kept = events.find(({ id }) => id === event.parent)?.seq ?? 0;
        for (const entry of thread.entries) if (entry.seq > kept) entry.abandoned = true;
        thread.maps?.clear();
        break;
      }
    }
    thread.entries.push({ kind: 'event', seq, event });
  }
  foldEarlierCalls(root);
  return root;
}

/** If the events begin inside a map, its calls that were under way have no place. Those that succeeded go in that map. */
function foldEarlierCalls(thread: Thread): void {
  const [map] = thread.maps?.values() ?? [];
  if (!map) return;
  const earlier = thread.entries.flatMap((entry) =>
    entry.kind === 'call' && !entry.record.call && entry.record.finished?.outcome === 'ok' ? entry.record : [],
  );
  map.calls.unshift(...earlier);
  thread.entries = thread.entries.filter((entry) => entry.kind !== 'call' || !earlier.includes(entry.record));
}

/** Adds each call to the thread, or to its map there. */
function addFlowCalls(thread: Thread, { seq, calls, progress = [] }: Event<'flow_advanced'>): CallRecord[] {
  const maps = (thread.maps ??= new Map<string, MapRecord>());
  function mapAt(place: string): MapRecord {
    if (maps.has(place)) return maps.get(place)!;
    const entry: Entry = { kind: 'map', seq, calls: [] };
    thread.entries.push(entry);
    maps.set(place, entry);
    return entry;
  }
  const made = calls.map((call) => ({ id: call.id, call }));
  for (const map of progress) mapAt(map.place).progress = map;
  for (const record of made) {
    const { map } = itemOf(record.call) ?? {};
    if (map) mapAt(map).calls.push(record);
    else thread.entries.push({ kind: 'call', seq, record });
  }
  return made;
}

function moveMessages({ entries, gate }: Thread, event: RunEvent): void {
  function move(to: Delivery, ...from: Delivery[]): void {
    for (const entry of entries) if (entry.kind === 'message' && from.includes(entry.delivery)) entry.delivery = to;
  }
  if (event.type === 'approval_granted' && event.call === gate) move('unread', 'held');
  else if (event.type === 'approval_rejected' && event.call === gate) move('rejected', 'held');
  else if (event.type === 'step_started') move('asked', 'unread');
  else if (isEnding(event)) move('lost', 'held', 'unread', 'asked');
  else if (event.type === 'model_replied' || event.type === 'context_compacted') move('read', 'asked');
  else if (event.type === 'model_interrupted' && event.text) move('read', 'asked');
}

const isUnderWay = (entry: Entry) => entry.kind === 'step' && !entry.reply && !entry.abandoned;

/** A repair or a verdict is logged after its step has started, and is shown before that step's reply. */
function addBeforeStep({ entries }: Thread, event: RunEvent): void {
  const place = entries.findLastIndex(isUnderWay);
  entries.splice(place < 0 ? entries.length : place, 0, { kind: 'event', seq: event.seq, event });
}

/** Whether the step that is under way has been repaired. Its reply then follows at once. */
function isRepairing({ entries }: Thread): boolean {
  const before = entries[entries.findLastIndex(isUnderWay) - 1];
  return before?.kind === 'event' && before.event.type === 'request_repaired';
}

/** The step that is under way, or a new one. */
function stepOf({ entries }: Thread, { run, step, seq }: RunEvent & { step: number }): Step {
  const last = entries.findLast((entry) => entry.kind === 'step');
  if (last?.step === step && isUnderWay(last)) return last;
  const entry: Entry = { kind: 'step', seq, run, step, calls: [] };
  entries.push(entry);
  return entry;
}
