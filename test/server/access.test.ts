import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { createHandler } from '../../entry/http.ts';
import { tool } from '../../entry/index.ts';
import { ROUTES } from '../../server/routes/index.ts';
import { eventsOf, pendingOf, pluck, project, serve, unique, worker } from '../support/engine.ts';
import { api, apiOver, caller, KEY, parrot, refunder } from '../support/http.ts';

const SECRET = 'the secret of the first user';
const FORBIDDEN = { code: 'forbidden' };
const NOT_FOUND = { code: 'not_found' };

/** A user with a session, a memory and a run that waits for approval, and a request to each route that names them. */
async function victim() {
  const { agent, paid } = refunder();
  const server = await api(agent);
  const [user, session] = [unique('user'), unique('session')];
  const run = await server.client.start(agent, { input: SECRET.repeat(10_000), session, user });
  const memory = await server.client.memories.add(user, SECRET);
  const [{ id }] = await pendingOf(run);
  const blob = (await eventsOf(run, { follow: false }))[0].input.$blob;
  const params = { agent: agent.id, run: run.id, session, memory: memory.id, blob, step: 1, user };
  const approved = {
    type: 'tool-refund',
    toolCallId: id,
    state: 'approval-responded',
    approval: { id, approved: true },
  };
  const bodies = {
    run: { hello: true },
    start: { agent: agent.id, input: 'Hello', session, id: run.id },
    approve: { id },
    giveFeedback: { score: 0 },
    reject: { id },
    respond: { id, output: 1 },
    message: { text: 'Hello' },
    provide: { key: 'k', value: 1 },
    addMemory: { text: 'Mine' },
    updateMemory: { text: 'Mine' },
    chat: { id: session, messages: [{ id: run.id, role: 'assistant', parts: [approved] }] },
    agUi: { threadId: session, runId: 'r', messages: [], resume: [{ interruptId: id, status: 'cancelled' }] },
  };
  const ask = (route, key, { query = '', ...other } = {}) => {
    const path = route.path.replaceAll(/{(\w+)}/g, (_, name) => other[name] ?? params[name]);
    return server.send(`${route.method} ${path}${query}`, { key, body: bodies[route.name] });
  };
  const belongings = () =>
    Promise.all([
      eventsOf(run, { follow: false }),
      server.client.sessions.get(session),
      server.client.memories.list(user),
    ]);
  return { ...server, ask, belongings, user, params, paid };
}

describe('every route', () => {
  it('refuses no key and a wrong key', async () => {
    const { ask, belongings, send } = await victim();
    const before = await belongings();
    for (const route of ROUTES) {
      for (const key of [null, 'wrong', KEY.slice(0, -1), `${KEY}x`]) {
        const { status, body } = await ask(route, key);
        assert.deepEqual([route.name, status, body.error.code], [route.name, 401, 'forbidden']);
      }
    }
    assert.deepEqual(await belongings(), before);
    assert.deepEqual(await send('GET /health', { key: null }), { status: 200, body: { ok: true } });
  });

  it("shows and changes nothing of a user's to another user's key", async () => {
    const { ask, belongings, user, params, paid } = await victim();
    const before = await belongings();
    for (const route of ROUTES) {
      const stranger = unique('user');
      const answer = await ask(route, stranger);
      const said = JSON.stringify(answer.body);
      assert.ok(answer.status < 500 && !said.includes('secret') && !said.includes(user), `${route.name}: ${said}`);

      const named = /^\/\w+\/{(run|session|memory)}/.exec(route.path)?.[1];
      if (named) {
        const absent = await ask(route, stranger, { [named]: 'absent' });
        assert.equal(answer.status, 404, route.name);
        assert.equal(said.replaceAll(params[named], 'absent'), JSON.stringify(absent.body), route.name);
      }
      // MCP reports a refusal inside its own protocol, and has tests of its own.
      if (route.query?.shape.user && route.path !== '/mcp') {
        assert.equal((await ask(route, stranger, { query: `?user=${user}` })).status, 403, route.name);
      }
    }
    assert.deepEqual(await belongings(), before);
    assert.deepEqual(paid, []);
  });

  it('that reads serves the user themselves', async () => {
    const { ask, user, client, params } = await victim();
    const [{ id }] = await pendingOf(await client.get(params.run));
    const queries = { getResult: '?wait=0', streamEvents: '?follow=false', listRequests: `?ids=${id}` };
    for (const route of ROUTES.filter(
      ({ method, name }) => method === 'GET' && !/^(resumeChat|listUsers|getStats|mcpStream|\w+Evals?)$/.test(name),
    )) {
      const { status, body } = await ask(route, user, { query: queries[route.name] });
      assert.ok(status < 300, route.name);
      const isBare = ['me', 'listAgents', 'listQuotas', 'getResult', 'listRequests'].includes(route.name);
      assert.equal(JSON.stringify(body).includes(SECRET), !isBare, route.name);
    }
  });
});

describe('a user', () => {
  it('cannot choose the user, the limits or a dearer model', async () => {
    const agent = parrot();
    const client = await (await api(agent)).as('user-a');
    assert.deepEqual(await client.backend.me(), { user: 'user-a', approver: false, admin: false });
    await assert.rejects(client.start(agent, { input: 'Hi', user: 'user-b' }), FORBIDDEN);
    await assert.rejects(client.start(agent, { input: 'Hi', limits: { steps: 999 } }), FORBIDDEN);
    const run = await client.start(agent, { input: 'Hi' });
    await run.result();
    assert.equal((await run.status()).user, 'user-a');
    await assert.rejects(run.fork({ message: 'More', limits: { steps: 999 } }), FORBIDDEN);
    await assert.rejects(run.fork({ message: 'More', model: 'openai/dearest' }), FORBIDDEN);
    assert.equal((await (await run.fork({ message: 'More' })).result()).output, 'Heard More');
  });

  it('has ids, keys and session names of their own', async () => {
    const agent = parrot();
    const { as, send, client } = await api(agent);
    const name = unique();
    const ids = [];
    for (const key of [unique('user'), unique('user'), KEY]) {
      const own = await as(key);
      const start = () => own.start(agent, { id: name, session: name, input: key });
      const run = await start();
      assert.equal((await start()).id, run.id);
      await run.result();
      assert.equal((await run.status()).session, name);
      assert.deepEqual(pluck((await own.sessions.get(name)).messages, 'text'), [key, `Heard ${key}`]);
      ids.push(run.id);
    }
    assert.equal(new Set(ids).size, 3);
    assert.notEqual((await (await as('user-c')).start(agent, { id: ids[0], input: 'Taken?' })).id, ids[0]);
    assert.equal((await client.sessions.get(name)).runs, 1);

    const post = (key) =>
      send('POST /runs', { key, headers: { 'idempotency-key': 'k' }, body: { agent: agent.id, input: 'Hi' } });
    const [first, again, other] = [await post('user-a'), await post('user-a'), await post('user-b')];
    assert.deepEqual([again.body.id, other.status], [first.body.id, 202]);
    assert.notEqual(other.body.id, first.body.id);
  });

  it('goes on with a session that the application began for them', async () => {
    const agent = parrot();
    const { as, client } = await api(agent);
    const [user, session] = [unique('user'), unique()];
    await client.start(agent, { input: 'One', user, session });
    const own = await as(user);
    await (await own.start(agent, { input: 'Two', session })).result();
    assert.deepEqual(
      (await own.sessions.list()).map(({ id, runs }) => [id, runs]),
      [[session, 2]],
    );
  });

  it('cannot approve their own call, even as an admin, nor get round a gate by forking', async () => {
    const { agent, paid } = refunder();
    const gated = parrot({ approval: true });
    const { as, client } = await api(agent, gated);
    for (const key of ['user-a', 'admin-a']) {
      const run = await (await as(key)).start(agent, { input: 'Go' });
      const [{ id }] = await pendingOf(run);
      await assert.rejects(run.approve(id), FORBIDDEN);
      await assert.rejects(run.reject(id), FORBIDDEN);
      assert.equal(await run.respond(id, 'Refunded'), 'unknown');
    }
    assert.deepEqual(paid, []);

    const run = await (await as('user-a')).start(gated, { input: 'Go' });
    await (await client.get(run.id)).reject((await pendingOf(run))[0].id);
    await assert.rejects(
      run.fork({ step: 0 }).then((fork) => fork.result()),
      { code: 'invalid_input' },
    );
  });

  it('needs an approver for a fork of a run that was approved, and the approver cannot edit it', async () => {
    const gated = parrot({ approval: true });
    const { as } = await api(gated);
    const approver = await as('approver-a');
    const run = await (await as('user-a')).start(gated, { input: 'Go' });
    const [gate] = await pendingOf(run);
    await (await approver.get(run.id)).approve(gate.id);
    await run.result();

    const fork = await run.fork({ message: 'More' });
    const [{ id, input }] = await pendingOf(fork);
    assert.deepEqual(input, { forkOf: 'Go', message: 'More' });
    await assert.rejects(fork.approve(id), FORBIDDEN);
    const waiting = await approver.get(fork.id);
    await assert.rejects(waiting.approve(id, { input: 'Less' }), { code: 'invalid_input' });
    await waiting.approve(id);
    assert.equal((await fork.result()).output, 'Heard More');
  });

  it('may decline a response of their own, which an approver may not', async () => {
    const asker = caller([{ name: 'ask' }], { tools: [tool({ name: 'ask' })] });
    const { as, send } = await api(asker);
    const run = await (await as('user-a')).start(asker, { input: 'Go' });
    const [{ id }] = await pendingOf(run);
    for (const key of ['user-b', 'approver-a']) {
      assert.equal((await send(`POST /runs/${run.id}/reject`, { key, body: { id } })).status, 404, key);
    }
    assert.equal(await run.reject(id, { reason: 'Private' }), 'accepted');
    assert.match((await run.result()).output, /user-a rejected it: Private/);
  });

  it('reads a subagent whose id is longer than a name may be', async () => {
    const child = parrot();
    const lead = caller([{ name: child.id, input: { task: 'Dig' } }], { agents: [child] });
    const { as, client } = await api(lead);
    const run = await client.start(lead, { id: unique().padEnd(200, 'x'), input: 'Go', user: 'user-a' });
    const id = (await eventsOf(run)).find((event) => event.run !== run.id).run;
    assert.equal((await (await (await as('user-a')).get(id)).status()).parent, run.id);
  });
});

describe('an approver', () => {
  it("sees and decides others' approvals, under their own name, and nothing else of theirs", async () => {
    const { agent, paid } = refunder();
    const { as, client } = await api(agent);
    const own = await client.start(agent, { input: 'Go', user: 'user-a', session: unique() });
    const [{ id }] = await pendingOf(own);
    const approver = await as('approver-a');

    assert.deepEqual(await approver.list({ agent: agent.id }), []);
    const [listed] = await approver.list({ agent: agent.id, pending: true });
    assert.deepEqual([listed.user, listed.session, listed.pending[0].input], ['user-a', undefined, { cents: 900 }]);
    const run = await approver.get(own.id);
    for (const act of [
      () => eventsOf(run),
      () => run.prompt(1),
      () => run.cancel(),
      () => run.message('Hi'),
      () => run.fork(),
    ]) {
      await assert.rejects(act(), FORBIDDEN);
    }

    assert.equal(await run.approve(id, { by: 'somebody else' }), 'accepted');
    await own.result();
    assert.deepEqual(paid, [900]);
    assert.equal((await eventsOf(own)).find(({ type }) => type === 'approval_granted').by, 'approver-a');
    assert.equal(await run.reject(id), 'conflicting');
    await assert.rejects(run.status(), NOT_FOUND);
    await assert.rejects(run.approve('call_guessed'), NOT_FOUND);
  });

  it('gets full pages, though runs that wait for something else lie between', async () => {
    const asker = caller([{ name: 'ask' }], { tools: [tool({ name: 'ask' })] });
    const { agent } = refunder();
    const { as, client } = await api(agent, asker);
    const user = unique('user');
    const runs = [];
    for (const one of [agent, asker, asker])
      await pendingOf((runs[runs.length] = await client.start(one, { input: 'Go', user })));
    const page = await (await as('approver-a')).list({ pending: true, user, limit: 1 });
    assert.deepEqual(pluck(page, 'id'), [runs[0].id]);
  });
});

describe('the guard', () => {
  it('refuses other origins, and lets listed ones in', async () => {
    const { request, url } = await apiOver(await serve(), { origins: ['https://App.example/'] });
    const from = (origin, line = 'GET /me') => request(line, { headers: { origin } });
    for (const origin of ['https://evil.example', 'null', 'http://127.0.0.1:1', 'http://app.example']) {
      for (const line of ['GET /me', 'OPTIONS /runs']) {
        const { status, headers } = await from(origin, line);
        assert.deepEqual([status, headers.get('access-control-allow-origin')], [403, null]);
      }
    }
    assert.equal((await from(url)).status, 200);
    for (const [line, expected] of [
      ['GET /me', 200],
      ['OPTIONS /runs', 204],
      ['GET /runs/absent', 404],
    ]) {
      const { status, headers } = await from('https://app.example', line);
      assert.deepEqual([status, headers.get('access-control-allow-origin')], [expected, 'https://app.example']);
    }
  });

  it('goes by the Host header where a framework has put its own address in the URL', async () => {
    const handler = createHandler(await serve(), { authenticate: () => ({ user: 'anyone' }), hosts: ['app.example'] });
    const statusOf = async (headers) => (await handler(new Request('http://localhost:3000/me', { headers }))).status;
    const host = 'app.example';
    assert.equal(await statusOf({ host, origin: 'https://app.example' }), 200);
    assert.equal(await statusOf({ host, origin: 'http://localhost:3000' }), 403);
    assert.equal(await statusOf({ host, origin: 'https://evil.example', 'x-forwarded-host': 'evil.example' }), 403);
    assert.equal(await statusOf({ host: 'evil.example', origin: 'http://evil.example' }), 403);
  });

  it('refuses a name that was pointed at loopback', async () => {
    const { url } = await apiOver(await serve(), {
      authenticate: () => ({ user: 'anyone' }),
      origins: ['https://app.example'],
    });
    const statusAs = async (host) =>
      (await once(get(`${url}/me`, { headers: { host }, agent: false }), 'response'))[0].resume().statusCode;
    assert.deepEqual(await Promise.all(['evil.example', 'localhost:1', 'app.example'].map(statusAs)), [403, 200, 200]);
  });

  it('lets nobody in when authenticate slips, and keeps the cause to itself', async () => {
    const client = await serve();
    assert.throws(() => createHandler(client, { apiKey: ' ' }), /PERDURE_API_KEY/);
    for (const authenticate of [
      () => ({ user: undefined }),
      () => true,
      () => Promise.reject(new Error('db.internal:5432')),
    ]) {
      const logged = [];
      const handler = createHandler(client, { authenticate, onError: (error) => logged.push(error) });
      const response = await handler(new Request('http://localhost/runs'));
      const { error } = await response.json();
      assert.deepEqual([response.status, error.code, logged.length], [500, 'internal_error', 1]);
      assert.doesNotMatch(error.message, /5432|identity/);
    }
  });
});

describe('a subagent behind an approval', () => {
  it("is an admin's alone to see, start and fork, unless the config has another way to it", async () => {
    const [deep, shared, listed] = ['deep', 'shared', 'listed'].map((id) => parrot({ id }));
    const clerk = parrot({ id: 'clerk', agents: [deep] });
    const calls = [{ name: 'clerk', input: { task: 'Refund' } }];
    const desk = caller(calls, { id: 'desk', approval: true, agents: [clerk, shared, listed] });
    const agents = [desk, listed, parrot({ id: 'open', agents: [shared] })];
    const { client } = await worker(await project({ agents }));
    const { as, send } = await apiOver(client);
    const [user, admin] = [await as('user-1'), await as('admin-1')];

    const seen = (await user.agents()).flatMap(({ id, agents }) => [id, ...agents]);
    assert.deepEqual(new Set(seen), new Set(['desk', 'shared', 'listed', 'open']));
    for (const id of ['clerk', 'deep']) await assert.rejects(user.start(id, { input: 'Go' }), FORBIDDEN);
    const bodies = {
      run: { task: 'Go' },
      chat: { id: 's', messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Go' }] }] },
      'ag-ui': { threadId: 's', runId: 'r', messages: [{ id: 'm', role: 'user', content: 'Go' }] },
    };
    for (const [path, body] of Object.entries(bodies)) {
      assert.equal((await send(`POST /agents/clerk/${path}`, { key: 'user-1', body })).status, 403, path);
    }
    await (await user.start('shared', { input: 'Go' })).result();
    await (await admin.start('clerk', { input: 'Go' })).result();

    const run = await user.start('desk', { input: 'Go' });
    await client.backend.signal(run.id, 'approve', { id: (await pendingOf(run))[0].id });
    const { child } = (await eventsOf(run)).find(({ type }) => type === 'tool_started');
    await assert.rejects((await user.get(child)).fork({ message: 'Refund more' }), FORBIDDEN);
  });
});
