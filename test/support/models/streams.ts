// Writes a scripted reply as each protocol's server-sent events.
import type { Protocol, ServerRequest } from './requests.ts';

export interface FullReply {
  text?: string;
  reasoning?: string;
  /** `arguments` is sent as it is, in place of `input`. */
  calls?: { name: string; input?: unknown; arguments?: string; id?: string }[];
  stop?: 'length' | 'refusal' | 'pause';
  usage?: { input: number; output: number };
  /** The text, piece by piece. */
  deltas?: Iterable<string> | AsyncIterable<string>;
  /** The stream waits for this after its content, before the terminal event or the fault. */
  holdUntil?: () => Promise<unknown>;
  status?: number;
  headers?: Record<string, string>;
  /** The body of an HTTP error or of an `error` fault, with or without its `{ error }` envelope. */
  error?: object;
  /** What happens after the content, in place of the terminal event. */
  fault?: 'drop' | 'close' | 'error' | 'stall';
  /** A whole SSE body. */
  raw?: string;
}

export function errorBody(protocol: Protocol, status: number, error: object = {}) {
  if ('error' in error) return error;
  const [serverError, rateLimit] =
    protocol === 'anthropic' ? ['api_error', 'rate_limit_error'] : ['server_error', 'requests'];
  const type = status >= 500 ? serverError : status === 429 ? rateLimit : 'invalid_request_error';
  return { ...(protocol === 'anthropic' && { type: 'error' }), error: { type, message: 'Scripted failure', ...error } };
}

export function sse(event): string {
  return `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
}

export async function* eventsOf(request: ServerRequest, reply: FullReply, signature: string, inputTokens: number) {
  const { protocol, index } = request;
  const calls = (reply.calls ?? []).map((call, n) => ({
    id: call.id ?? `${protocol === 'anthropic' ? 'toolu' : 'call'}_${index}_${n}`,
    name: call.name,
    arguments: call.arguments ?? JSON.stringify(call.input === undefined ? {} : call.input),
  }));
  const deltas = reply.deltas ?? (reply.text === undefined ? undefined : [reply.text]);
  const usage = reply.usage ?? { input: inputTokens, output: 10 };
  for await (const event of WRITERS[protocol]({ ...reply, calls, deltas, usage, signature, index })) yield sse(event);
  if (reply.fault === 'error') yield sse(errorBody(protocol, 500, reply.error));
  if (protocol === 'compatible' && !reply.fault) yield 'data: [DONE]\n\n';
}

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

async function* responses({ reasoning, deltas, calls, stop, usage, fault, holdUntil, signature, index }) {
  const output: object[] = [];
  let current;
  const at = (type, fields) => ({
    type: `response.${type}`,
    output_index: output.length,
    item_id: (current = fields.item?.id ?? current),
    ...fields,
  });
  function* done(item) {
    yield at('output_item.done', { item });
    output.push(item);
  }

  yield {
    type: 'response.created',
    response: { id: `resp_${index}`, created_at: 1, model: 'scripted', status: 'in_progress', output: [] },
  };
  if (reasoning !== undefined) {
    const item = { type: 'reasoning', id: `rs_${index}`, summary: [], encrypted_content: 'incomplete' };
    yield at('output_item.added', { item });
    yield at('reasoning_summary_text.delta', { summary_index: 0, delta: reasoning });
    yield* done({ ...item, summary: [{ type: 'summary_text', text: reasoning }], encrypted_content: signature });
  }
  if (deltas || stop === 'refusal') {
    const item = { type: 'message', id: `msg_${index}`, role: 'assistant', status: 'in_progress', content: [] };
    yield at('output_item.added', { item });
    let text = '';
    for await (const delta of deltas ?? []) {
      text += delta;
      yield at(stop === 'refusal' ? 'refusal.delta' : 'output_text.delta', { content_index: 0, delta });
    }
    const part =
      stop === 'refusal' ? { type: 'refusal', refusal: text } : { type: 'output_text', text, annotations: [] };
    yield* done({ ...item, status: 'completed', content: [part] });
  }
  for (const [n, call] of calls.entries()) {
    const item = { type: 'function_call', id: `fc_${index}_${n}`, call_id: call.id, name: call.name, arguments: '' };
    yield at('output_item.added', { item });
    for (const delta of halves(call.arguments)) yield at('function_call_arguments.delta', { delta });
    yield* done({ ...item, arguments: call.arguments, status: 'completed' });
  }
  await holdUntil?.();
  if (fault) return;
  const status = stop === 'length' ? 'incomplete' : 'completed';
  const response = {
    status,
    output,
    incomplete_details: stop === 'length' ? { reason: 'max_output_tokens' } : null,
    usage: { input_tokens: usage.input, output_tokens: usage.output, input_tokens_details: { cached_tokens: 0 } },
  };
  yield { type: `response.${status}`, response };
}

async function* messages({ reasoning, deltas, calls, stop, usage, fault, holdUntil, signature }) {
  let index = 0;
  const start = (block) => ({ type: 'content_block_start', index, content_block: block });
  const delta = (type, fields) => ({ type: 'content_block_delta', index, delta: { type: `${type}_delta`, ...fields } });
  const end = () => ({ type: 'content_block_stop', index: index++ });

  yield { type: 'message_start', message: { content: [], usage: { input_tokens: usage.input, output_tokens: 1 } } };
  if (reasoning !== undefined) {
    yield start({ type: 'thinking', thinking: '', signature: '' });
    yield* [delta('thinking', { thinking: reasoning }), delta('signature', { signature }), end()];
  }
  if (deltas) {
    yield start({ type: 'text', text: '' });
    for await (const text of deltas) yield text ? delta('text', { text }) : { type: 'ping' };
    yield end();
  }
  for (const { id, name, arguments: written } of calls) {
    yield start({ type: 'tool_use', id, name, input: {} });
    yield* [...halves(written).map((half) => delta('input_json', { partial_json: half })), end()];
  }
  await holdUntil?.();
  if (fault) return;
  const reasons = { length: 'max_tokens', refusal: 'refusal', pause: 'pause_turn' };
  const reason = reasons[stop] ?? (calls.length > 0 ? 'tool_use' : 'end_turn');
  yield {
    type: 'message_delta',
    delta: { stop_reason: reason },
    usage: { input_tokens: null, output_tokens: usage.output },
  };
  yield { type: 'message_stop' };
}

async function* chat({ reasoning, deltas, calls, stop, usage, fault, holdUntil, signature }) {
  const chunk = (delta, reason: string | null = null) => ({ choices: [{ index: 0, delta, finish_reason: reason }] });
  const signed = reasoning === undefined ? {} : { extra_content: { signature } };

  yield chunk({ role: 'assistant', content: '', ...(calls.length === 0 && signed) });
  if (reasoning !== undefined) yield* halves(reasoning).map((half) => chunk({ reasoning_content: half }));
  for await (const content of deltas ?? []) yield chunk({ content });
  for (const [index, { id, name, arguments: written }] of calls.entries()) {
    yield chunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' }, ...signed }] });
    yield* halves(written).map((half) => chunk({ tool_calls: [{ index, function: { arguments: half } }] }));
  }
  await holdUntil?.();
  if (fault) return;
  yield chunk({}, { length: 'length', refusal: 'content_filter' }[stop] ?? (calls.length > 0 ? 'tool_calls' : 'stop'));
  yield { choices: [], usage: { prompt_tokens: usage.input, completion_tokens: usage.output } };
}

const WRITERS: Record<Protocol, (reply) => AsyncIterable<object>> = {
  openai: responses,
  anthropic: messages,
  compatible: chat,
};
