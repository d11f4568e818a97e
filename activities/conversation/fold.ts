// The conversation as a fold of the log. Whatever the events were, its messages make a valid request.
import type { FileData, Message, ToolResult } from '../../agents/adapter.ts';
import type { Step } from '../../agents/agent.ts';
import { type Attachment, type Definition, type EventBody, isFinal, type Of } from '../../workflows/events.ts';
import { asText, head, isObject, type Json } from '../../workflows/json.ts';
import { READ_MORE } from '../tools/read-more.ts';

/** Characters that the model is shown at once. */
export const SHOWN = { result: 40_000, message: 200_000 };

/** `prefix` is what a reply's native form is bound to. */
export type Entry = Message & { prefix?: string };

export type Conversation = {
  messages: Entry[];
  /** The message that began this turn, which compaction keeps. */
  current?: Entry;
  /** The conversation proper, while an isolated turn has its own. */
  shelved?: Entry[];
  /** Messages that wait for the next step. */
  queue: Entry[];
  /** The last reply, and the results of its calls so far. */
  step?: Step;
  open: Record<string, { started?: boolean; edit?: Json; result?: ToolResult }>;
  /** The size that a provider last gave for the first `length` messages. */
  measured?: { tokens: number; length: number };
  /** Something was too long to be shown whole. */
  clipped: boolean;
  /** The step that has started. */
  stepNumber: number;
  answerNow: boolean;

  // Of the latest run:
  base: Definition;
  definition: Definition;
  input: Json;
  files?: Attachment[];
  gate?: string;
  edited: boolean;
  answers: Json[];
  /** Tools with a call whose outcome is unknown. */
  doubtful: string[];
  memory: [key: string, value: Json][];
};

const NO_DEFINITION: Definition = { instructions: '', tools: [] };

export function emptyConversation(): Conversation {
  return {
    messages: [],
    queue: [],
    open: {},
    clipped: false,
    stepNumber: 0,
    answerNow: false,
    base: NO_DEFINITION,
    definition: NO_DEFINITION,
    input: null,
    edited: false,
    answers: [],
    doubtful: [],
    memory: [],
  };
}

/** Leaves `before` as it is. Messages keep their identity, so adapters can remember their wire form. */
export function extend(before: Conversation, events: (EventBody & { id: string })[]): Conversation {
  const conversation = { ...before, messages: [...before.messages], shelved: before.shelved?.slice() };
  conversation.open = { ...before.open };
  for (const event of events) apply(conversation, event);
  return conversation;
}

function apply(c: Conversation, event: EventBody & { id: string }): void {
  switch (event.type) {
    case 'run_started': {
      endTurn(c, event.fork !== undefined);
      const { definition, input, files, gate, fork } = event;
      Object.assign(c, { base: definition, definition, input, files, gate, edited: false, queue: [] });
      c.doubtful = fork?.doubtful ?? [];
      if (!fork) Object.assign(c, { answers: [], memory: [] });
      break;
    }
    case 'turn_started':
      startTurn(c, event);
      break;
    case 'turn_finished':
      c.answers = [...c.answers, event.output];
      break;
    case 'message_received':
      c.queue = [...c.queue, { role: 'user', text: show(c, event.content, SHOWN.message, event.id) }];
      break;
    case 'step_started':
      closeCalls(c);
      c.messages.push(...c.queue);
      Object.assign(c, { queue: [], stepNumber: event.step, answerNow: event.answerNow ?? false });
      break;
    case 'model_replied':
      addReply(c, event);
      break;
    case 'model_interrupted':
      if (event.text.trim()) c.messages.push({ role: 'assistant', text: `${event.text}\n[interrupted]`, calls: [] });
      break;
    case 'context_compacted':
      compact(c, event);
      break;
    case 'approval_granted':
      if (event.input === undefined) break;
      if (event.call === c.gate) Object.assign(c, { input: event.input, edited: true });
      else c.open[event.call] = { edit: event.input };
      break;
    case 'tool_started':
      c.open[event.call] = { ...c.open[event.call], started: true };
      break;
    case 'tool_finished':
      addResult(c, event);
      break;
    case 'memory_set':
    case 'memory_removed':
      c.memory = c.memory.filter(([key]) => key !== event.key);
      if (event.type === 'memory_set') c.memory.push([event.key, event.value]);
      break;
    case 'run_failed':
      if (event.code === 'model_error') withholdUnanswered(c, withoutFiles);
      if (event.code === 'model_refused') withholdUnanswered(c, () => ({ text: REFUSED, files: undefined }));
      break;
    default:
  }
}

function show(c: Conversation, value: Json, limit: number, handle: string): string {
  const text = asText(value);
  if (text.length <= limit) return text;
  c.clipped = true;
  const shown = head(text, limit);
  const next = JSON.stringify({ handle, offset: shown.length });
  return `${shown}\n[${shown.length} of ${text.length} characters. For more, call ${READ_MORE.name} with ${next}]`;
}

// The log's reader has resolved every reference.
const filesOf = (files?: Attachment[]) => (files?.length ? { files: files as FileData[] } : {});

/** An isolated turn that a fork goes on with stays isolated. */
function endTurn(c: Conversation, goesOn = false): void {
  closeCalls(c);
  if (c.shelved && !goesOn) Object.assign(c, { messages: c.shelved, shelved: undefined, measured: undefined });
}

function startTurn(c: Conversation, turn: Of<EventBody, 'turn_started'> & { id: string }): void {
  endTurn(c, turn.resumed);
  c.definition = turn.definition ?? c.base;
  if (turn.isolated) Object.assign(c, { shelved: c.messages, messages: [], measured: undefined });
  for (const { role, text } of turn.examples ?? []) {
    if (text.trim()) c.messages.push(role === 'user' ? { role, text } : { role, text, calls: [] });
  }
  if (turn.content === undefined) return;
  const content = show(c, turn.content, SHOWN.message, turn.id);
  const text = [turn.context, content.trim() === '' || content === '{}' ? 'Begin.' : content].filter(Boolean);
  c.current = { role: 'user', text: text.join('\n\n'), ...filesOf(turn.files) };
  c.messages.push(c.current);
}

function addReply(c: Conversation, reply: Of<EventBody, 'model_replied'>): void {
  const { step, text, usage, native, fault } = reply;
  const calls = reply.calls.map(({ id, name, input }) => ({ id, name, input: isObject(input) ? input : {} }));
  c.step = { step, text, calls, results: [], usage };
  c.open = Object.fromEntries(calls.map(({ id }) => [id, {}]));
  if (fault && isFinal(fault)) return;

  if (text.trim() || calls.length > 0 || reply.paused) {
    const bound = native && { native: { origin: reply.model, content: native.content }, prefix: native.prefix };
    c.messages.push({ role: 'assistant', text, calls, ...bound });
  }
  c.measured = { tokens: usage.inputTokens + usage.outputTokens, length: c.messages.length };
  if (fault && calls.length === 0) c.queue = [{ role: 'user', text: `${fault.message} Answer again.` }, ...c.queue];
}

function addResult(c: Conversation, event: Of<EventBody, 'tool_finished'> & { id: string }): void {
  const { call: id, name, outcome, output } = event;
  const open = c.open[id];
  if (!open || !c.step) return;
  if (outcome === 'unknown' && !c.doubtful.includes(name)) c.doubtful = [...c.doubtful, name];
  const shown = output === null ? '' : show(c, output, SHOWN.result, event.id);
  const edit = open.edit === undefined ? '' : `[The approver changed the input to ${asText(open.edit)}]\n`;
  const text = edit + (shown.trim() ? shown : '(no output)');
  c.open[id] = { result: { id, name, text, isError: outcome !== 'ok', ...filesOf(event.files) } };
  c.step = { ...c.step, results: [...c.step.results, { id, name, outcome, output }] };
}

/** The tools whose calls have started and have no result. */
export function unfinishedIn({ step, open }: Conversation): string[] {
  return (step?.calls ?? []).filter(({ id }) => open[id]?.started).map(({ name }) => name);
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
}

function compact(c: Conversation, { summary, dropped, ...event }: Of<EventBody, 'context_compacted'>): void {
  // Under another history window these are other messages, which the summary does not cover.
  if (c.messages.length !== dropped + event.kept) return;
  // Reasoning is bound to the messages that have gone.
  const kept = c.messages
    .slice(dropped)
    .map((entry) => (entry.role === 'assistant' ? { ...entry, native: undefined } : entry));
  const current = c.current && !kept.some((entry) => isCurrent(c, entry)) ? [c.current] : [];
  c.messages = [{ role: 'user', text: `${SUMMARY_START}${summary}` }, ...current, ...kept];
  c.measured = undefined;
}

const SUMMARY_START = 'A summary of the conversation so far:\n\n';

// By text, because a conversation that comes from a snapshot has lost the identity.
function isCurrent(c: Conversation, entry: Entry): boolean {
  return entry.role === 'user' && c.current?.role === 'user' && entry.text === c.current.text;
}

/** Compaction keeps such a message, or has just made it. */
export function isIrreducible(c: Conversation, entry: Entry): boolean {
  return isCurrent(c, entry) || (entry.role === 'user' && entry.text.startsWith(SUMMARY_START));
}

type Part = { text: string; files?: FileData[] };

const REFUSED = '[The provider refused what was here, so it is left out.]';
const withoutFiles = ({ text, files }: Part) =>
  files && { text: `${text}\n[A file here could not be sent.]`, files: undefined };

/** What no provider has accepted may be what failed the run, and would fail every later one. */
function withholdUnanswered(c: Conversation, change: (part: Part) => Part | undefined): void {
  closeCalls(c);
  const answered = c.messages.findLastIndex(({ role }) => role === 'assistant');
  c.messages = c.messages.map((entry, index) => {
    if (index <= answered) return entry;
    if (entry.role !== 'tool') return { ...entry, ...change(entry) };
    return { ...entry, results: entry.results.map((result) => ({ ...result, ...change(result) })) };
  });
}
