// The AG-UI protocol. An AG-UI thread is a session. An AG-UI run ends whenever the agent waits for an answer, so one
// Perdure run may span several.
import { z } from 'zod';
import type { Pending } from '../../core/pending.ts';
import { asText } from '../../util/json.ts';
import { parse, route } from '../route.ts';
import { json, name, object } from '../schemas.ts';
import { frame, serverSentEvents } from '../sse.ts';
import { callOf, type Part, reply, type Shown, type ShownCall } from './reply.ts';
import { acceptRequest, type Answer, inlineFile } from './request.ts';

const contentPart = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  source: z.looseObject({ type: z.string(), value: z.string().optional() }).optional(),
});
const message = z.looseObject({
  id: z.string(),
  role: z.string(),
  content: z.union([z.string(), z.array(contentPart)]).nullish(),
  toolCalls: z.array(z.looseObject({ id: z.string() })).nullish(),
  toolCallId: z.string().nullish(),
  error: z.string().nullish(),
});
type Message = z.infer<typeof message>;

const resumption = z.object({
  interruptId: z.string(),
  status: z.enum(['resolved', 'cancelled']),
  payload: json.optional(),
});
const decision = z.object({
  approved: z.boolean(),
  reason: z.string().optional().describe('Why it is rejected.'),
  editedArgs: json.optional().describe("Takes the place of the model's arguments."),
});
const body = z.object({
  threadId: name,
  runId: z.string(),
  messages: z.array(message),
  resume: z.array(resumption).nullish(),
  tools: z
    .array(z.object({ name: z.string(), description: z.string().nullish(), parameters: object.nullish() }))
    .nullish(),
  context: z.array(z.object({ description: z.string(), value: json })).nullish(),
});

export const agUiRoutes = [
  route(
    'POST /agents/{agent}/ag-ui',
    {
      name: 'agUi',
      summary: 'The AG-UI protocol',
      query: z.strictObject({ user: name.optional() }),
      body,
      files: 'inline',
      responses: { 200: 'stream' },
    },
    async (call) => {
      const { threadId, runId, messages, resume } = call.body;
      const last = messages.at(-1);
      const chatRun = await acceptRequest(call, {
        agent: call.params.agent,
        session: threadId,
        user: call.query.user,
        message: last?.role === 'user' ? { id: last.id, text: textOf(last), files: filesOf(last) } : undefined,
        messages,
        // AG-UI regenerates a reply by posting the same messages under a new `runId`.
        again: true,
        attempt: runId,
        frontEnd: frontEndIn(call.body),
        answers: [...(resume ?? []).map(decisionIn), ...messages.flatMap(responseIn)],
      });
      const thread = new Thread(messages, { threadId, runId });
      return serverSentEvents(call, {
        async *frames(signal) {
          yield frame({ type: 'RUN_STARTED', threadId, runId });
          for await (const part of reply(call, chatRun, thread.shown, signal)) {
            for (const event of thread.eventsOf(part)) yield frame(event);
          }
        },
        failed: ({ code, message }) => frame({ type: 'RUN_ERROR', code, message }),
      });
    },
  ),
];

function frontEndIn({ tools, context }: z.infer<typeof body>) {
  const lines = (context ?? []).map(({ description, value }) => `${description}: ${asText(value ?? null)}`);
  return {
    tools: tools?.map(({ name, description, parameters }) => ({
      name,
      description: description ?? '',
      input: { type: 'object', properties: {}, ...parameters },
    })),
    context: lines.length > 0 ? `From the user's application:\n${lines.join('\n')}` : undefined,
  };
}

function textOf({ content }: Message): string {
  return Array.isArray(content) ? content.flatMap(({ text }) => text ?? []).join('\n\n') : (content ?? '');
}

function filesOf({ content }: Message): Blob[] {
  const parts = Array.isArray(content) ? content.filter(({ type }) => type !== 'text') : [];
  return parts.map(({ source }) => inlineFile(source?.type === 'data' ? source.value : undefined));
}

function decisionIn({ interruptId: id, status, payload }: z.infer<typeof resumption>): Answer {
  if (status === 'cancelled') return { name: 'reject', payload: { id } };
  const { approved, reason, editedArgs } = parse('The payload of an approval', decision, payload);
  return approved
    ? { name: 'approve', payload: { id, input: editedArgs } }
    : { name: 'reject', payload: { id, reason } };
}

function responseIn(message: Message): Answer[] {
  const { toolCallId: id, error } = message;
  return id ? [{ name: 'respond', payload: { id, output: error ? { error } : textOf(message) } }] : [];
}

/** Keeps a copy of the client's messages, because AG-UI can only retract a message by resending all the others. */
class Thread {
  readonly shown: Shown = new Map();
  readonly #messages: Message[];
  readonly #finished: object;
  #stepStart: number;

  constructor(messages: Message[], ids: { threadId: string; runId: string }) {
    this.#messages = messages;
    this.#finished = { type: 'RUN_FINISHED', ...ids };
    this.#stepStart = messages.length;
    for (const { toolCalls, toolCallId } of messages) {
      for (const { id } of toolCalls ?? []) this.shown.set(id, false);
      if (toolCallId) this.shown.set(toolCallId, true);
    }
  }

  *eventsOf(part: Part): Generator<object, void, void> {
    const messages = this.#messages;
    switch (part.type) {
      case 'step':
        this.#stepStart = messages.length;
        return;
      case 'withdrawn':
        if (messages.splice(this.#stepStart).length > 0) yield { type: 'MESSAGES_SNAPSHOT', messages };
        return;
      case 'open': {
        const role = part.kind === 'text' ? 'assistant' : 'reasoning';
        messages.push({ id: part.id, role, content: '' });
        if (part.kind === 'reasoning') yield { type: 'REASONING_START', messageId: part.id };
        return yield { type: `${part.kind.toUpperCase()}_MESSAGE_START`, messageId: part.id, role };
      }
      case 'delta':
        messages.at(-1)!.content = textOf(messages.at(-1)!) + part.text;
        return yield { type: `${part.kind.toUpperCase()}_MESSAGE_CONTENT`, messageId: part.id, delta: part.text };
      case 'close':
        yield { type: `${part.kind.toUpperCase()}_MESSAGE_END`, messageId: part.id };
        if (part.kind === 'reasoning') yield { type: 'REASONING_END', messageId: part.id };
        return;
      case 'call':
        return yield* this.#announce(part);
      case 'result': {
        const result = { role: 'tool', toolCallId: part.id, content: asText(part.output) };
        messages.push({ id: `${part.id}-result`, ...result });
        return yield { type: 'TOOL_CALL_RESULT', messageId: `${part.id}-result`, ...result };
      }
      case 'source':
        // AG-UI has no event for a source.
        return;
      case 'paused':
        for (const one of part.pending) if (!this.shown.has(one.id)) yield* this.#announce(callOf(one));
        return yield { ...this.#finished, outcome: outcomeOf(part.pending) };
      case 'completed':
        return yield { ...this.#finished, result: part.output ?? undefined, outcome: { type: 'success' } };
    }
  }

  *#announce({ id: toolCallId, name, input }: ShownCall): Generator<object, void, void> {
    const messages = this.#messages;
    const isOwn = messages.length > this.#stepStart && messages.at(-1)!.role === 'assistant';
    if (!isOwn) messages.push({ id: `${toolCallId}-call`, role: 'assistant' });
    const parent = messages.at(-1)!;
    const delta = JSON.stringify(input);
    (parent.toolCalls ??= []).push({ id: toolCallId, type: 'function', function: { name, arguments: delta } });
    yield { type: 'TOOL_CALL_START', toolCallId, toolCallName: name, parentMessageId: parent.id };
    yield { type: 'TOOL_CALL_ARGS', toolCallId, delta };
    yield { type: 'TOOL_CALL_END', toolCallId };
  }
}

/** Approvals become interrupts. Calls of tools that the client runs are listed as pending tool calls. */
function outcomeOf(pending: Pending[]): object {
  const interrupts = pending
    .filter(({ kind }) => kind === 'approval')
    .map(({ id, tool, reason, deadline }) => ({
      id,
      reason: 'tool_call',
      toolCallId: id,
      message: reason ?? `Approve ${tool}?`,
      responseSchema: z.toJSONSchema(decision, { io: 'input' }),
      ...(deadline && { expiresAt: new Date(deadline).toISOString() }),
    }));
  if (interrupts.length > 0) return { type: 'interrupt', interrupts };
  return { type: 'success', pendingToolCallIds: pending.map(({ id }) => id) };
}
