import assert from 'node:assert/strict';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { createHandler } from '../../entry/http.ts';
import { tool } from '../../entry/index.ts';
import { mcp } from '../../entry/toolkits.ts';
import { afterTest, pluck, project, serve, unique, until, worker } from '../support/engine.ts';
import { staged } from '../support/flows.ts';
import { api, apiOver, caller, halting, KEY, parrot, refunder, scripted } from '../support/http.ts';
import { finishedOf, runCalls } from '../support/toolkits.ts';

for (const [version, mode] of [
  ['2025-11-25', 'legacy'],
  ['2026-07-28', 'auto'],
] as const) {
  describe(`the MCP route, in protocol ${version},`, () => {
    async function connect(url, key = KEY, options = {}) {
      const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
      const requestInit = { headers: { authorization: `Bearer ${key}` } };
      await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit, ...options }));
      afterTest(() => client.close());
      assert.equal(client.getNegotiatedProtocolVersion(), version);
      // Once it has listed the tools, the client checks each result against the tool's output schema.
      const { tools } = await client.listTools();
      async function call(name, given, more = {}) {
        const { structuredContent, content, isError } = await client.callTool({ name, arguments: given }, more);
        return JSON.parse(
          JSON.stringify({ ...(structuredContent as object), isError, text: pluck(content, 'text')[0] }),
        );
      }
      return { tools, call };
    }

    it('gives each agent its own types, under a base path too', async () => {
      const part = z.object({
        name: z.string(),
        get parts() {
          return z.array(part);
        },
      });
      const tree = { name: 'bike', parts: [{ name: 'wheel', parts: [] }] };
      const typed = scripted(() => JSON.stringify(tree), { id: `shop/${unique()}`, input: part, output: part });
      const counter = scripted(() => '{"word":"four"}', {
        output: z.object({ word: z.string() }).transform(({ word }) => word.length),
      });
      const handler = createHandler(await serve(typed, counter), { apiKey: KEY, basePath: '/api' });
      const { tools, call } = await connect('http://localhost/api', KEY, {
        fetch: (url, init) => handler(new Request(url, init)),
      });
      const name = typed.id.replace('/', '__');
      const { inputSchema } = tools.find((one) => one.name === name);
      assert.partialDeepStrictEqual(inputSchema.properties.input, {
        properties: { parts: { items: { $ref: '#/properties/input' } } },
      });
      assert.partialDeepStrictEqual(await call(name, { input: tree }), {
        state: 'completed',
        output: tree,
        isError: false,
      });
      assert.equal((await call(counter.id, { input: 'Count.' })).transformedOutput, 4);
      for (const [given, message] of [
        [{ input: { name: 7 } }, /does not fit.*name/],
        [{ input: tree, limits: {} }, /limits/],
        [{ input: tree, wait: 999 }, /wait/],
      ] as const) {
        const { isError, text } = await call(name, given);
        assert.ok(isError && message.test(text), text);
      }
      await assert.rejects(call('nobody', {}), /no tool "nobody"/);
    });

    it('keeps a session, starts one run for one key, and reports a failure', async () => {
      const [counter, broken] = [
        scripted(({ messages }) => `${messages.length}`),
        scripted(() => 'No JSON', { output: z.object({}) }),
      ];
      const { url, client } = await api(counter, broken);
      const { call } = await connect(url);
      const first = { input: 'One', session: unique(), idempotencyKey: 'k' };
      const [one, again] = await Promise.all([call(counter.id, first), call(counter.id, first)]);
      assert.deepEqual([one.output, again.run], ['1', one.run]);
      assert.equal((await call(counter.id, { ...first, input: 'Other' })).isError, true);
      assert.equal((await call(counter.id, { input: 'Two', session: first.session })).output, '3');
      assert.equal((await client.list({ agent: counter.id })).length, 2);
      assert.partialDeepStrictEqual(await call(broken.id, { input: 'Go' }), {
        isError: true,
        state: 'failed',
        error: { code: 'invalid_output' },
      });
    });

    it("gives the schema of a flow's question", async () => {
      const { flow } = await staged((f) => f.ask('How many?', z.number()));
      const { call } = await connect((await api(flow)).url);
      const { run, pending } = await call(flow.id, { input: 'Go' });
      assert.partialDeepStrictEqual(pending, [{ input: { question: 'How many?' }, schema: { type: 'number' } }]);
      assert.match((await call('answer_run', { run, id: pending[0].id, answer: 'few' })).text, /does not fit/);
      assert.equal((await call('answer_run', { run, id: pending[0].id, answer: 3 })).output, 3);
    });

    it('says what a run waits for, takes an answer but no approval, and gives the result later', async () => {
      const { agent, paid } = refunder();
      const asker = caller([{ name: 'ask', input: {} }], { tools: [tool({ name: 'ask' })] });
      const { url, client } = await api(agent, asker);
      const { call } = await connect(url);
      const { run, state, pending, next } = await call(agent.id, { input: 'Go' });
      assert.partialDeepStrictEqual([state, pending], ['waiting', [{ kind: 'approval', input: { cents: 900 } }]]);
      assert.match(next, /approve.*get_run/);
      assert.equal((await call('answer_run', { run, id: pending[0].id, answer: true })).isError, true);
      assert.deepEqual(paid, []);
      await (await client.get(run)).approve(pending[0].id);
      assert.equal((await (await connect(url)).call('get_run', { run })).output, 'Refunded 900');

      const asked = await call(asker.id, { input: 'Go' });
      assert.match(
        (await call('answer_run', { run: asked.run, id: asked.pending[0].id, answer: 'Blue' })).output,
        /Blue/,
      );
      const unwanted = await call(agent.id, { input: 'Go' });
      assert.partialDeepStrictEqual(await call('cancel_run', { run: unwanted.run }), {
        state: 'cancelled',
        isError: false,
      });
    });

    it('reports progress, and cancels the run with its call unless the call has a key', async () => {
      const { agent, finish } = halting();
      const { url, client } = await api(agent);
      const { call } = await connect(url);
      async function abandon(more) {
        const stop = new AbortController();
        let id;
        const onprogress = ({ message }) => ((id ??= /^Run (\S+)/.exec(message)[1]), stop.abort());
        await assert.rejects(call(agent.id, { input: 'Go', ...more }, { signal: stop.signal, onprogress }));
        return client.get(id);
      }
      const kept = await abandon({ idempotencyKey: 'k' });
      await assert.rejects((await abandon({})).result(), { code: 'cancelled' });
      const slow = await call(agent.id, { input: 'Go', idempotencyKey: 'k', wait: 1 });
      assert.deepEqual([slow.run, slow.state], [kept.id, 'running']);
      finish();
      assert.equal((await call('get_run', { run: kept.id })).output, 'Hello, world');
    });

    it('answers a waiting call when the server stops, and leaves its run alone', async () => {
      const { agent, finish } = halting();
      const { url, client, close } = await api(agent);
      const { run, next } = await (
        await connect(url)
      ).call(agent.id, { input: 'Go' }, { onprogress: () => void close() });
      assert.match(next, /has not ended/);
      finish();
      assert.equal((await (await client.get(run)).result()).output, 'Hello, world');
    });

    it("follows the API's rules of access", async () => {
      const desk = parrot({ id: 'desk', approval: true, agents: [parrot({ id: 'clerk' })] });
      const { client } = await worker(await project({ agents: [desk, parrot({ id: 'get_run' })] }));
      const { url, send } = await apiOver(client);
      await assert.rejects(connect(url, 'wrong'), { status: 401 });
      assert.equal((await send('POST /mcp', { headers: { origin: 'https://other.example' } })).status, 403);
      const [own, other, approver, admin] = await Promise.all(
        ['user-1', 'user-2', 'approver-1', 'admin-1'].map((key) => connect(url, key)),
      );
      assert.deepEqual(pluck(own.tools, 'name').sort(), [
        'agent__get_run',
        'answer_run',
        'cancel_run',
        'desk',
        'get_run',
      ]);
      await assert.rejects(own.call('clerk', { input: 'Go' }), /no tool/);
      assert.equal((await admin.call('clerk', { input: 'Go' })).output, 'Heard Go');

      const given = { input: 'Go', session: 's', idempotencyKey: unique() };
      const { run } = await own.call('desk', given);
      assert.notEqual((await other.call('desk', given)).run, run);
      for (const name of ['get_run', 'cancel_run']) {
        assert.deepEqual(await other.call(name, { run }), { isError: true, text: `There is no run ${run}.` });
        assert.match((await approver.call(name, { run })).text, /another user's run/);
      }
      assert.partialDeepStrictEqual(await (await client.get(run)).status(), { user: 'user-1', state: 'waiting' });
    });
  });
}

describe('the MCP route', () => {
  it('starts one run for a request that an older client sends twice', async () => {
    const agent = parrot();
    const { request, client } = await api(agent);
    const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    const post = (method, params, more = {}) =>
      request('POST /mcp', { headers: { ...headers, ...more }, body: { jsonrpc: '2.0', id: 1, method, params } });
    for (const runs of [1, 2]) {
      const hello = await post('initialize', {
        protocolVersion: '2025-03-26',
        capabilities: {},
        clientInfo: { name: 'old', version: '1' },
      });
      const session = { 'mcp-session-id': hello.headers.get('mcp-session-id') };
      for (let sent = 0; sent < 2; sent++) {
        const response = await post('tools/call', { name: agent.id, arguments: { input: 'Hi' } }, session);
        assert.match(await response.text(), /Heard Hi/);
      }
      await until(async () => (await client.list({ agent: agent.id })).length === runs);
    }
  });

  it("serves Perdure's own mcp()", async () => {
    const agent = parrot();
    const { url } = await api(agent);
    const remote = mcp({
      name: 'team',
      url: `${url}/mcp`,
      headers: () => ({ authorization: 'Bearer user-1' }),
      approval: false,
    });
    afterTest(() => remote.close());
    const [{ output }] = await finishedOf(await runCalls([remote], [[[`team_${agent.id}`, { input: 'Hi' }]]]));
    assert.equal(JSON.parse(output).output, 'Heard Hi');
  });
});
