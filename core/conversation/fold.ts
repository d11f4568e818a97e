// The conversation as a fold of the log. Whatever the events were, its messages make a valid request.
import { fields } from '../../util/json-schema.ts';
import { asText, isObject, type Json } from '../../util/json.ts';
import { truncate } from '../../util/text.ts';
import type { Attachment } from '../content.ts';
import type { Definition } from '../definition.ts';
import type { EventData, Of } from '../events.ts';
import { isFinal } from '../failure.ts';
import type { FileData, Message, ToolResult, ToolSchema } from '../messages.ts';
import type { Workaround } from '../repairs.ts';
import type { Step } from '../run.ts';
import { isText, quoteFile, textOfFile } from './attached.ts';
import { applyEdits } from './edits.ts';
import { withHostedCalls } from './hosted.ts';
import { withoutOldSearches } from './tool-search.ts';
import { afterFailure, isSummary, summaryOf, type Unanswered } from './unanswered.ts';

export const READ_MORE: ToolSchema = {
  name: 'read_more',
  description: 'Read on in a result or message that was cut short.',
  input: fields({ handle: { type: 'string' }, offset: { type: 'integer' } }),
};

/** Characters that the model is shown at once. */
export const SHOWN = { result: 40_000, message: 200_000 };

/**
 * A message. `prefix` is the hash of the conversation that its native form was made in. With `asText`, its calls or
 * results are sent as ordinary text. `wrapped` has the ids of the calls that it made through `use_tool`.
 */
export type Entry = Message & { prefix?: string; asText?: boolean; wrapped?: string[] };

type UserMessage = Extract<Message, { role: 'user' }>;

export type Conversation = {
  messages: Entry[];
  /** The message that began this turn, which compaction keeps. */
  current?: Entry;
  /** The main conversation, set aside while an isolated turn uses `messages`. */
  shelved?: Entry[];
  /** Messages that wait for the next step. */
  queue: UserMessage[];
  /** Messages that wait for approval before they join `queue`. */
  held: UserMessage[];
  /** What has happened since the model last replied. */
  unanswered: Unanswered;
  /** The last reply, and the results of its calls so far. */
  step?: Step;
  open: Record<string, { started?: boolean; readOnly?: boolean; edit?: Json; result?: ToolResult }>;
  /** The token count that the provider last reported, which covers the first `length` messages. */
  measured?: { tokens: number; length: number };
  /** Some text was too long to be shown whole, so the model needs the tool `read_more`. */
  clipped: boolean;
  /** The workarounds that each model has needed, by the model's name. */
  workarounds?: Record<string, Workaround[]>;
  /** The step that has started. */
  stepNumber: number;
  answerNow: boolean;
  /** The model has not replied in this turn yet, so its `toolChoice` may force a call. */
  mayForceCall?: boolean;

  // The fields below belong to the latest run. `base` is what it pinned, and `definition` has its current turn's changes.
  base: Definition;
  definition: Definition;
  /** After a hand-off, the ids of the agents from the first to the one that has the conversation now. */
  holders?: string[];
  /** If the last step ended in a hand-off, the holders during that step. */
  formerHolders?: string[];
  input: Json;
  files?: Attachment[];
  gate?: string;
  /** The input that an approver was shown, if the whole run needed approval. */
  approved?: Json;
  edited: boolean;
  answers: Json[];
  memory: [key: string, value: Json][];
};

const NO_DEFINITION: Definition = { instructions: '', tools: [] };

export function emptyConversation(): Conversation {
  return {
    messages: [],
    queue: [],
    held: [],
    unanswered: {},
    open: {},
    clipped: false,
    stepNumber: 0,
    answerNow: false,
    base: NO_DEFINITION,
    definition: NO_DEFINITION,
    input: null,
    edited: false,
    answers: [],
    memory: [],
  };
}

type Event = EventData & { id: string; v?: number };

/** Folds more events into a copy of `before`. Messages stay the same objects, so adapters can cache their wire form. */
export function extend(before: Conversation, events: Event[]): Conversation {
  const conversation = { ...before, messages: [...before.messages], shelved: before.shelved?.slice() };
  conversation.open = { ...before.open };
  for (const event of events) apply(conversation, event);
  return conversation;
}

function apply(c: Conversation, event: Event): void {
  switch (event.type) {
    case 'run_started':
      startRun(c, event);
      break;
    case 'turn_started':
      startTurn(c, event);
      break;
    case 'handed_off':
      handOff(c, event);
      break;
    case 'turn_finished':
      c.answers = [...c.answers, event.output];
      break;
    case 'message_received': {
      const list = event.held ? 'held' : 'queue';
      c[list] = [...c[list], { role: 'user', text: show(c, event.content, SHOWN.message, event.id) }];
      break;
    }
    case 'step_started':
      closeCalls(c);
      // Notes the messages, so that a failed run can take them out again. Format 1 left them in, and must fold as it
      // did.
      if (event.v !== 1) note(c, { messages: [...(c.unanswered.messages ?? []), ...c.queue.map(({ text }) => text)] });
      c.messages.push(...c.queue);
      Object.assign(c, { queue: [], stepNumber: event.step, answerNow: event.answerNow ?? false });
      break;
    case 'model_replied':
      addReply(c, event);
      break;
    case 'model_interrupted':
      if (event.text !== '') note(c, { messages: [] });
      if (!event.text.trim()) break;
      c.messages.push({ role: 'assistant', text: `${event.text}\n[interrupted]`, calls: [] });
      note(c, { interrupted: true });
      break;
    case 'request_repaired':
      applyEdits(c, event.repairs);
      break;
    case 'context_compacted':
      compact(c, event);
      note(c, { messages: [] });
      break;
    case 'approval_granted':
      if (event.call === c.gate) Object.assign(c, { queue: [...c.queue, ...c.held], held: [] });
      if (event.input !== undefined) edit(c, event.call, event.input, event.parsed);
      break;
    case 'approval_rejected':
      if (event.call === c.gate) c.held = [];
      break;
    case 'call_changed':
      if (event.edited || c.open[event.call]?.edit !== undefined) edit(c, event.call, event.input, event.parsed);
      else if (event.call === c.gate) c.approved = event.parsed;
      else c.open[event.call] = {};
      break;
    case 'tool_started':
    case 'call_doubted':
      c.open[event.call] = { ...c.open[event.call], started: event.type === 'tool_started' };
      break;
    case 'tool_finished':
      addResult(c, event);
      break;
    case 'memory_set':
    case 'memory_removed':
      c.memory = c.memory.filter(([key]) => key !== event.key);
      if (event.type === 'memory_set') c.memory.push([event.key, event.value]);
      break;
    case 'run_stopping':
      note(c, { withhold: event.withhold });
      break;
    case 'run_failed':
      note(c, { failure: event.code, refusals: (c.unanswered.refusals ?? 0) + Number(event.code === 'model_refused') });
      break;
    default:
  }
}

function note(c: Conversation, more: Unanswered): void {
  c.unanswered = { ...c.unanswered, ...more };
}

function startRun(c: Conversation, started: Of<EventData, 'run_started'>): void {
  const { definition, input, parsed = input, files, gate, traits, fork, retry } = started;
  const { messages, interrupted, refusals, acted, withhold } = c.unanswered;
  const wasRejected = withhold === 'files' || c.unanswered.wasRejected;
  // A retry sends the request that failed once more, as it was.
  if (retry && interrupted) c.messages.pop();
  closeCalls(c);
  if (!retry && !fork) c.messages = afterFailure(c.messages, c.unanswered);
  c.unanswered = { refusals, acted, ...(wasRejected && { wasRejected }), ...(retry && { messages }) };
  endTurn(c, Boolean(fork ?? retry));

  Object.assign(c, { base: definition, definition, input, files, gate: gate ?? traits.gate, held: [] });
  c.holders = started.holders;
  if (retry) return;
  Object.assign(c, { approved: gate && !fork ? parsed : undefined, edited: false, queue: [] });
  if (!fork) Object.assign(c, { answers: [], memory: [] });
}

function handOff(c: Conversation, { from, holders, definition, traits, context }: Of<EventData, 'handed_off'>): void {
  closeCalls(c);
  if (context) c.messages.push({ role: 'user', text: `[Notes for you, which are not from the user]\n\n${context}` });
  // Nobody has approved the messages that came while the run had no gate.
  if (traits.gate && !c.gate) Object.assign(c, { held: c.queue, queue: [] });
  Object.assign(c, { formerHolders: c.holders ?? [from], holders, base: definition, definition, gate: traits.gate });
  Object.assign(c, { measured: undefined, mayForceCall: true });
}

/** Notes an approver's edit. The model is later told the value that the tool really got, which is `parsed`. */
function edit(c: Conversation, call: string, input: Json, parsed = input): void {
  if (call === c.gate) Object.assign(c, { input, approved: parsed, edited: true });
  else c.open[call] = { edit: parsed };
}

function show(c: Conversation, value: Json, limit: number, handle: string): string {
  const text = asText(value);
  if (text.length <= limit) return text;
  c.clipped = true;
  // A copy, since a slice would keep the whole text in memory.
  const shown = structuredClone(truncate(text, limit));
  const next = JSON.stringify({ handle, offset: shown.length });
  return `${shown}\n[${shown.length} of ${text.length} characters. For more, call ${READ_MORE.name} with ${next}]`;
}

/** Each attached text is shown like a tool's result, and all together take no more room than a message. */
function showFiles(c: Conversation, files: FileData[], event: string, room = Infinity): string[] {
  const texts = files.filter(isText);
  const limit = Math.min(SHOWN.result, Math.floor(Math.min(SHOWN.message, room) / texts.length));
  return texts.map((file, index) => quoteFile(file, show(c, textOfFile(file), limit, `${event}.${index}`)));
}

// The log's reader has resolved every reference.
const filesOf = (files?: Attachment[]) => (files?.length ? { files: files as FileData[] } : {});

/** An isolated turn that a fork or a retry goes on with stays isolated. */
function endTurn(c: Conversation, goesOn = false): void {
  closeCalls(c);
  if (c.shelved && !goesOn) Object.assign(c, { messages: c.shelved, shelved: undefined, measured: undefined });
}

function startTurn(c: Conversation, turn: Of<EventData, 'turn_started'> & { id: string }): void {
  endTurn(c, turn.resumed);
  c.definition = turn.definition ?? c.base;
  if (turn.isolated) Object.assign(c, { shelved: c.messages, messages: [], measured: undefined });
  for (const { role, text } of turn.examples ?? []) {
    if (text.trim()) c.messages.push(role === 'user' ? { role, text } : { role, text, calls: [] });
  }
  if (turn.content === undefined) return;
  const content = show(c, turn.content, SHOWN.message, turn.id);
  const text = [turn.context, content.trim() === '' || content === '{}' ? 'Begin.' : content].filter(Boolean);
  const files = (turn.files ?? []) as FileData[];
  const media = files.filter((file) => !isText(file));
  const quoted = showFiles(c, files, turn.id, turn.fileRoom);
  c.current = { role: 'user', text: [...quoted, ...text].join('\n\n'), ...filesOf(media) };
  c.messages.push(c.current);
  c.mayForceCall = !turn.closing;
}

function addReply(c: Conversation, reply: Of<EventData, 'model_replied'>): void {
  const { step, text, usage, native, fault, hostedCalls = [] } = reply;
  const calls = reply.calls.map(({ id, name, input }) => ({ id, name, input: isObject(input) ? input : {} }));
  c.step = { step, text, calls, results: [], usage };
  c.mayForceCall = false;
  c.formerHolders = undefined;
  if (reply.workarounds ?? c.workarounds) c.workarounds = { ...c.workarounds, [reply.model]: reply.workarounds ?? [] };
  c.open = Object.fromEntries(reply.calls.map(({ id, readOnly }) => [id, readOnly ? { readOnly } : {}]));
  if (fault && isFinal(fault)) return note(c, { messages: [] });
  c.unanswered = {};

  const said = withHostedCalls(text, hostedCalls, SHOWN.result);
  if (said.trim() || calls.length > 0 || reply.paused) {
    const bound = native && { native: { origin: reply.model, content: native.content }, prefix: native.prefix };
    const wrapped = reply.calls.flatMap((call) => (call.wrapped ? call.id : []));
    c.messages.push({ role: 'assistant', text: said, calls, ...bound, ...(wrapped.length > 0 && { wrapped }) });
  }
  // After each hosted call the model reads the prompt again, so those counts overstate the conversation's size.
  if (hostedCalls.length === 0)
    c.measured = { tokens: usage.inputTokens + usage.outputTokens, length: c.messages.length };
  if (fault && calls.length === 0) c.queue = [{ role: 'user', text: `${fault.message} Answer again.` }, ...c.queue];
}

function addResult(c: Conversation, event: Of<EventData, 'tool_finished'> & { id: string }): void {
  const { call: id, name, outcome, output } = event;
  const open = c.open[id];
  if (!open || !c.step) return;
  const mayHaveActed = (outcome === 'ok' || outcome === 'unknown') && event.acts !== false;
  if (mayHaveActed) note(c, { acted: [...(c.unanswered.acted ?? []), id] });
  const shown = output === null ? '' : show(c, output, SHOWN.result, event.id);
  const edited = open.edit === undefined ? '' : `[The approver changed the input to ${asText(open.edit)}]\n`;
  const text = edited + (shown.trim() ? shown : '(no output)');
  c.open[id] = { result: { id, name, text, isError: outcome !== 'ok', ...filesOf(event.files) } };
  c.step = { ...c.step, results: [...c.step.results, { id, name, outcome, output }] };
}

/** The tools whose calls have started, may have an effect, and have no result. */
export function unfinishedIn({ step, open }: Conversation): string[] {
  return (step?.calls ?? []).filter(({ id }) => open[id]?.started && !open[id].readOnly).map(({ name }) => name);
}

/** Results go in the order of the calls. A call with none, as in a fork, gets one that says so. */
function closeCalls(c: Conversation): void {
  const last = c.messages.at(-1);
  if (last?.role !== 'assistant' || last.calls.length === 0) return;
  const results = last.calls.map(({ id, name }) => {
    const { result, started } = c.open[id] ?? {};
    const text = started ? 'This call started, and its outcome is unknown.' : 'This call was not run.';
    return result ?? { id, name, text, isError: true };
  });
  c.messages.push({ role: 'tool', results });
  c.open = {};
  const shorter = withoutOldSearches(c.messages, c.definition);
  if (shorter) Object.assign(c, { messages: shorter, measured: undefined });
}

function compact(c: Conversation, { summary, dropped, ...event }: Of<EventData, 'context_compacted'>): void {
  // The counts differ if `history` has since changed which messages are seen. The summary is then of other messages.
  if (c.messages.length !== dropped + event.kept) return;
  // Signed reasoning is valid only after the messages that it followed, and those are gone.
  const kept = c.messages
    .slice(dropped)
    .map((entry) => (entry.role === 'assistant' ? { ...entry, native: undefined } : entry));
  const current = c.current && !kept.some((entry) => isCurrent(c, entry)) ? [c.current] : [];
  c.messages = [summaryOf(summary), ...current, ...kept];
  c.measured = undefined;
}

// Compares the text, since a conversation from a snapshot has copies of the message.
function isCurrent(c: Conversation, entry: Entry): boolean {
  return entry.role === 'user' && c.current?.role === 'user' && entry.text === c.current.text;
}

/** Whether compaction cannot drop this message: it began the current turn, or is itself a summary. */
export function isIrreducible(c: Conversation, entry: Entry): boolean {
  return isCurrent(c, entry) || isSummary(entry);
}
