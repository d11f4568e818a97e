// A loopback server that plays a scripted model on all three protocols, and refuses what the providers refuse.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Model } from '../../agents/model.ts';
import { Signer } from './models/reasoning.ts';
import { conversationOf, type Protocol, readRequest, type ServerRequest } from './models/requests.ts';
import { violationsOf } from './models/rules.ts';
import { errorBody, eventsOf, type FullReply } from './models/streams.ts';

export type { Protocol, ServerRequest };
export type Reply = string | FullReply;
/** A list is indexed by the number of assistant turns in the request. Past its end, the last reply repeats. */
export type Script = Reply[] | ((request: ServerRequest) => Reply | Promise<Reply>);

export const PROTOCOLS = ['openai', 'anthropic', 'compatible'] as const;
const PATHS = { '/v1/responses': 'openai', '/v1/messages': 'anthropic', '/v1/chat/completions': 'compatible' };
/** The first two have a price in the bundled table. */
const IDS = { openai: 'gpt-6-luna', anthropic: 'claude-haiku-5-5', compatible: 'qwen3' };
const API_KEY = 'sk-loopback-key';

export async function modelServer(script: Script, { record = true, check = true } = {}) {
  const requests: ServerRequest[] = [];
  const violations: string[] = [];
  const signer = new Signer();
  let count = 0;

  async function answer(incoming: IncomingMessage, response: ServerResponse) {
    const protocol = PATHS[/\/v1\/[^?]*/.exec(incoming.url ?? '')?.[0] ?? ''];
    if (!protocol) return sendJson(response, 404, errorBody('openai', 404));
    const closed = new Promise<void>((resolve) => response.once('close', resolve));
    const body = await json(incoming).catch(() => undefined);
    if (!body) return void response.destroy();
    const request = { ...readRequest(protocol, body), index: count++, headers: incoming.headers, closed };
    if (record) requests.push(request);

    const binding = check ? signer.check(request) : undefined;
    const broken = binding ? [...violationsOf(request), ...binding.violations] : [];
    if (broken.length > 0) {
      violations.push(...broken.map((violation) => `${protocol} request ${request.index}: ${violation}`));
      return sendJson(response, 400, errorBody(protocol, 400, { message: broken.join('; ') }));
    }

    const scripted = Array.isArray(script) ? script[Math.min(request.step, script.length - 1)] : await script(request);
    const reply = typeof scripted === 'string' ? { text: scripted } : scripted;
    const status = reply.status ?? (reply.error && !reply.fault ? 400 : 200);
    if (status !== 200) return sendJson(response, status, errorBody(protocol, status, reply.error), reply.headers);

    response.writeHead(200, { 'content-type': 'text/event-stream', ...reply.headers }).flushHeaders();
    if (reply.raw !== undefined) return void response.end(reply.raw);
    const inputTokens = Math.ceil(Number(incoming.headers['content-length'] ?? 0) / 4);
    for await (const event of eventsOf(request, reply, binding?.sign(reply) ?? 'unchecked', inputTokens)) {
      if (response.destroyed) return;
      response.write(event);
    }
    if (reply.fault === 'drop') response.write(':\n\n', () => response.destroy());
    else if (reply.fault !== 'stall') response.end();
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    answer(incoming, response).catch((error) => {
      violations.push(`the script or the server threw: ${error?.stack ?? error}`);
      if (response.headersSent) response.destroy();
      else sendJson(response, 400, errorBody('openai', 400, { message: String(error) }));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    requests,
    violations,
    env: {
      OPENAI_BASE_URL: `${url}/v1`,
      OPENAI_API_KEY: API_KEY,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: API_KEY,
    },
    model(protocol: Protocol = 'openai', settings: Partial<Model> = {}): Model {
      const baseURL = protocol === 'anthropic' ? url : `${url}/v1`;
      return { provider: protocol, id: IDS[protocol], baseURL, apiKey: API_KEY, ...settings };
    },
    /** Throws unless each request starts with the whole of the one before it to the same model. */
    assertExtends() {
      assert.ok(requests.length > 0, 'no request was recorded');
      for (const group of Map.groupBy(requests, ({ protocol, model }) => `${protocol}/${model}`).values()) {
        for (const [n, request] of group.slice(1).entries()) {
          const [before, after] = [conversationOf(group[n]), conversationOf(request)];
          const start = { ...after, items: after.items.slice(0, before.items.length) };
          assert.deepEqual(start, before, `request ${request.index} does not extend request ${group[n].index}`);
        }
      }
    },
    async close() {
      const closing = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closing;
    },
  };
}

function sendJson(response: ServerResponse, status: number, body: object, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}
