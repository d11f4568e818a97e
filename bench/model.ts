// A loopback Responses server that answers at once. The user's message is its script, as JSON.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { answerTo, MODEL, SLOW_TOOL, TOOL_NAMES } from './workload.ts';

const now = () => performance.timeOrigin + performance.now();
const textOf = (content) => (typeof content === 'string' ? content : content.map(({ text }) => text).join(''));
let ids = 0;
/** When the last reply with `reads` ended. */
let readsEndedAt;

function scriptIn(input) {
  for (const { role, content } of input.toReversed()) {
    if (role === 'user' && textOf(content).startsWith('{')) return JSON.parse(textOf(content));
  }
  return undefined;
}

function nextItems({ input }) {
  const script = scriptIn(input);
  if (!script) return { text: 'The gist.' };
  const { steps = 0, size = 0, width = 1, tool, query, compacted, say, reads } = script;
  const since = input.findLastIndex(({ role }) => role === 'user');
  const results = input
    .slice(since)
    .flatMap(({ type, output }) => (type === 'function_call_output' ? textOf(output) : []));
  if (reads && results.length > 0) return { text: `${now() - readsEndedAt}` };
  if (reads) {
    const read = (took, page) => ({ name: SLOW_TOOL, arguments: JSON.stringify({ page, size: took }) });
    return { script, calls: reads.map(read) };
  }
  // After a compaction only the latest pages are left, and they say how far the run has got.
  const read = compacted ? Number(/\d+/.exec(results.at(-1) ?? '0')[0]) : results.length / width;
  if (read < steps) {
    const call = (index) => ({
      name: tool ?? TOOL_NAMES[(read + index) % 8],
      arguments: JSON.stringify(query ? { query } : { page: read + 1, size }),
    });
    return { calls: Array.from({ length: width }, (_, index) => call(index)) };
  }
  if (query) return { script, text: JSON.parse(results[0])[0].source };
  const isWhole = (text, index) =>
    text.length === size && (compacted || text.startsWith(`page ${Math.floor(index / width) + 1}:`));
  return { script, text: say ?? (results.every(isWhole) ? answerTo({ steps, size }) : 'A page was wrong.') };
}

async function respond(request, response) {
  const body = await json(request);
  const { text, calls, script: { tokens = 0, every = 0, reads } = {} } = nextItems(body);
  const message = (said) => ({
    type: 'message',
    id: `msg_${ids++}`,
    role: 'assistant',
    status: 'completed',
    content: [{ type: 'output_text', text: said, annotations: [] }],
  });
  const call = (made) => ({
    type: 'function_call',
    id: `fc_${ids}`,
    call_id: `call_${ids++}`,
    status: 'completed',
    ...made,
  });
  const input_tokens = Math.ceil(request.headers['content-length'] / 4);
  const usage = {
    input_tokens,
    output_tokens: 20,
    total_tokens: input_tokens + 20,
    input_tokens_details: { cached_tokens: 0 },
    output_tokens_details: { reasoning_tokens: 0 },
  };
  const whole = (output) => ({
    id: `resp_${ids++}`,
    object: 'response',
    created_at: 1,
    status: 'completed',
    model: MODEL,
    output,
    usage,
  });
  if (!body.stream) {
    // Each of the `reads` takes `every` milliseconds to write, whether it is streamed or not.
    if (reads) readsEndedAt = await sleep(reads.length * every).then(now);
    return response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify(whole(calls?.map(call) ?? [message(text)])));
  }

  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const send = (type, fields) => response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  const opened = message('');
  if (!calls) send('response.output_item.added', { output_index: 0, item: opened });
  let said = '';
  const say = (delta) => (
    (said += delta),
    send('response.output_text.delta', { output_index: 0, item_id: opened.id, content_index: 0, delta })
  );
  // Each token is the time at which it was sent.
  for (let count = 0; count < tokens && !response.destroyed; count++, await sleep(every)) say(`${now().toFixed(2)} `);
  if (text && !tokens) say(text);
  const output = calls?.map(call) ?? [{ ...message(said), id: opened.id }];
  for (const [output_index, item] of output.entries()) {
    if (reads) readsEndedAt = await sleep(every).then(now);
    send('response.output_item.done', { output_index, item });
  }
  send('response.completed', { response: whole(output) });
  response.end();
}

const server = createServer(
  { keepAliveTimeout: 600_000 },
  (request, response) => void respond(request, response).catch(() => response.destroy()),
);
server.listen({ port: 0, host: '127.0.0.1', backlog: 2000 }, () =>
  process.send(`http://127.0.0.1:${server.address().port}/v1`),
);
process.on('disconnect', () => process.exit());
