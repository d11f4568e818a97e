// Serves the model over Chat Completions, and can be down.
import { setTimeout as sleep } from 'node:timers/promises';
import { replyTo } from './model.ts';
import { serveJson } from './server.ts';

export async function startProvider(mishaps, leaks) {
  /** In an outage, how often each conversation has been turned away. */
  let refusals;

  const server = await serveJson(async ({ messages, tools }, response) => {
    leaks.check('the model', messages);
    const fail = (status, message, headers = {}) =>
      response.writeHead(status, headers).end(JSON.stringify({ error: { message } }));
    if (refusals) {
      const conversation = JSON.stringify(messages);
      refusals.set(conversation, (refusals.get(conversation) ?? 0) + 1);
      if (refusals.get(conversation) === 1) return fail(503, 'Overloaded.');
      return fail(429, 'Too many requests.', { 'retry-after-ms': 700 });
    }

    const { name, text, calls = [] } = replyTo({ messages, tools });
    // In place of its answer, so that the subagent fails after its effects. Perdure would repair a 400 and go on.
    if (calls.length === 0 && mishaps.take(name, 'fails')) return fail(403, PLANNED_FAILURE);
    const send = (delta, reason) =>
      response.write(`data: ${JSON.stringify({ choices: [{ delta, finish_reason: reason }] })}\n\n`);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const content of [text.slice(0, 10), text.slice(10, 20), text.slice(20)]) send(await sleep(30, { content }));
    for (const [index, call] of calls.entries()) {
      send({ tool_calls: [{ index, id: crypto.randomUUID(), type: 'function', function: call }] });
    }
    send({}, calls.length > 0 ? 'tool_calls' : 'stop');
    response.end('data: [DONE]\n\n');
  });

  return {
    ...server,
    goDown: () => (refusals = new Map()),
    comeBack: () => (refusals = undefined),
  };
}

export const PLANNED_FAILURE = 'This subagent fails as planned.';
