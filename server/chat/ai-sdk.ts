// The AI SDK's UI message stream, as `useChat` reads it. A chat is a session, and an assistant message is a run.
import { z } from 'zod';
import type { Pending } from '../../core/pending.ts';
import { OPEN } from '../../core/run.ts';
import { asText } from '../../util/json.ts';
import { type Context, route } from '../route.ts';
import { json, name } from '../schemas.ts';
import { frame, serverSentEvents } from '../sse.ts';
import { callOf, type Part, reply, type Shown, type ShownCall } from './reply.ts';
import { acceptRequest, type Answer, type ChatRun, inlineFile } from './request.ts';

const uiPart = z
  .object({
    text: z.string(),
    url: z.string(),
    filename: z.string(),
    toolCallId: z.string(),
    state: z.string(),
    providerExecuted: z.boolean(),
    output: json,
    errorText: z.string(),
    approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }),
  })
  .partial()
  .extend({ type: z.string() });
type UiPart = z.infer<typeof uiPart>;

const body = z.object({
  id: name,
  messages: z.array(z.object({ id: z.string(), role: z.string(), parts: z.array(uiPart) })).min(1),
  trigger: z.string().optional(),
  messageId: z.string().nullish(),
});
const version = z.string().regex(/^\d+(\.\d+){0,2}$/, 'expected a version, such as 7.1');
const query = z.strictObject({
  user: name.optional(),
  ai: version.optional().describe("The version of the client's `ai` package. Default 6."),
});
type Call = Context & { query: z.infer<typeof query> };

/** `useChat` throws on a chunk that its version does not know, and browsers do not say which version it is. */
function featuresOf(ai = '6') {
  const [major = 0, minor = 0] = ai.split('.').map(Number);
  return { approvals: major >= 6, resetStep: major > 7 || (major === 7 && minor >= 1) };
}

/** A client that cannot show an approval request waits for another approver, as any user does. */
function asShown(call: Call): Call {
  return featuresOf(call.query.ai).approvals
    ? call
    : { ...call, caller: { ...call.caller, approver: false, roles: [] } };
}

export const aiSdkRoutes = [
  route(
    'POST /agents/{agent}/chat',
    { name: 'chat', summary: "The AI SDK's useChat", query, body, files: 'inline', responses: { 200: 'stream' } },
    async (call) => {
      const { id: session, messages, trigger, messageId } = call.body;
      const { id, role, parts } = messages.at(-1)!;
      const chatRun = await acceptRequest(asShown(call), {
        agent: call.params.agent,
        session,
        user: call.query.user,
        message: role === 'user' ? { id, ...contentOf(parts) } : undefined,
        messages,
        again: trigger === 'regenerate-message' || messageId === id,
        answers: messages.flatMap((message) => message.parts.flatMap(answerIn)),
      });
      return stream(call, chatRun, parts);
    },
  ),
  route(
    'GET /agents/{agent}/chat/{session}/stream',
    {
      name: 'resumeChat',
      summary: "useChat's resume: the open run's reply from its start",
      query,
      responses: { 200: 'stream', 204: 'empty' },
    },
    async (call) => {
      const [run] = await call.backend.list({ session: call.params.session, user: call.query.user, limit: 1 });
      if (!run || !OPEN.includes(run.state)) return new Response(null, { status: 204 });
      return stream(call, { run: run.id, answered: new Set() }, []);
    },
  ),
];

function contentOf(parts: UiPart[]): { text: string; files: Blob[] } {
  const all = (type: string) => parts.filter((part) => part.type === type);
  const texts = all('text').map(({ text }) => text);
  const files = all('file').map(({ url = '', filename }) => inlineFile(url.split(/^data:[^,]*;base64,/)[1], filename));
  return { text: texts.join('\n\n'), files };
}

function answerIn({ toolCallId: id, state, approval, output = null, errorText = '' }: UiPart): Answer[] {
  if (id === undefined) return [];
  if (state === 'output-available') return [{ name: 'respond', payload: { id, output } }];
  if (state === 'output-error') return [{ name: 'respond', payload: { id, output: { error: errorText } } }];
  if (state !== 'approval-responded') return [];
  if (approval?.approved) return [{ name: 'approve', payload: { id } }];
  return [{ name: 'reject', payload: { id, reason: approval?.reason } }];
}

/** Streams the reply. `existing` are the parts that the client already has of the message being continued. */
function stream(context: Call, chatRun: ChatRun, existing: UiPart[]): Response {
  const tools = existing.filter((part) => part.toolCallId !== undefined);
  const shown: Shown = new Map(tools.map((part) => [part.toolCallId!, part.state?.startsWith('output-') ?? false]));
  const handedOver = new Set(tools.filter((part) => !part.providerExecuted).map((part) => part.toolCallId));
  const decided = new Set(tools.filter((part) => part.approval).map((part) => part.toolCallId));
  let hasText = false;

  // Unless a call is marked as the provider's, the client runs it.
  const announce = ({ id, name, input }: ShownCall, providerExecuted = true) => ({
    type: 'tool-input-available',
    toolCallId: id,
    toolName: name,
    input,
    providerExecuted,
  });

  function* ask(pending: Pending[]): Generator<object, void, void> {
    // useChat sends its answers only once every call of the last step has one. A subagent's call is still open, so the
    // subagent's requests go in a new step.
    const isOtherOpen = [...shown].some(([id, done]) => !done && !pending.some((one) => one.id === id));
    if (isOtherOpen && pending.every(({ id }) => !shown.has(id))) yield { type: 'start-step' };
    for (const one of pending) {
      const { id, kind, reason } = one;
      if (kind === 'response' ? !handedOver.has(id) : !shown.has(id)) yield announce(callOf(one), kind !== 'response');
      if (kind === 'approval') yield { type: 'tool-approval-request', approvalId: id, toolCallId: id, reason };
    }
  }

  /** Before `reset-step`, text cannot be taken back. A line then tells the user that the reply starts again. */
  function withdraw(): object[] {
    if (featuresOf(context.query.ai).resetStep) return [{ type: 'reset-step' }];
    if (!hasText) return [];
    hasText = false;
    const id = crypto.randomUUID();
    const delta = '\n\n[The reply broke off here, and starts again.]\n\n';
    return [
      { type: 'text-start', id },
      { type: 'text-delta', id, delta },
      { type: 'text-end', id },
    ];
  }

  function chunksOf(part: Part): object[] {
    switch (part.type) {
      case 'step':
        hasText = false;
        return [{ type: 'start-step' }];
      case 'withdrawn':
        return withdraw();
      case 'open':
      case 'close':
        return [{ type: `${part.kind}-${part.type === 'open' ? 'start' : 'end'}`, id: part.id }];
      case 'delta':
        hasText ||= part.kind === 'text';
        return [{ type: `${part.kind}-delta`, id: part.id, delta: part.text }];
      case 'call':
        return [announce(part)];
      case 'result': {
        const { id: toolCallId, outcome, output } = part;
        if (outcome === 'ok') return [{ type: 'tool-output-available', toolCallId, output }];
        if (outcome === 'rejected' && decided.has(toolCallId)) return [{ type: 'tool-output-denied', toolCallId }];
        return [{ type: 'tool-output-error', toolCallId, errorText: asText(output) }];
      }
      case 'source': {
        const { source, title } = part;
        // A front end shows a URL as a link, so anything but a web address is sent as a document's name.
        if (/^https?:\/\//i.test(source)) return [{ type: 'source-url', sourceId: source, url: source, title }];
        return [{ type: 'source-document', sourceId: source, mediaType: 'text/plain', title: title ?? source }];
      }
      case 'paused':
        return [...ask(part.pending), { type: 'finish', finishReason: 'tool-calls' }];
      case 'completed':
        return [{ type: 'finish', finishReason: 'stop' }];
    }
  }

  return serverSentEvents(context, {
    headers: { 'x-vercel-ai-ui-message-stream': 'v1' },
    async *frames(signal) {
      yield frame({ type: 'start', messageId: chatRun.run });
      for await (const part of reply(asShown(context), chatRun, shown, signal)) {
        for (const chunk of chunksOf(part)) yield frame(chunk);
      }
      yield 'data: [DONE]\n\n';
    },
    failed: ({ message }) => frame({ type: 'error', errorText: message }),
  });
}
