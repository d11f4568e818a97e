import assert from 'node:assert/strict';
import { createHandler } from '../../entry/http.ts';
import { eventsOf, newKey, pendingOf, pluck, project, serve, unique, until, worker } from '../support/engine.ts';
import { apiOver, caller, KEY, parrot, refunder, scripted, signedIn } from '../support/http.ts';
import { STORES } from '../support/postgres.ts';
import { routesOf } from '../../server/handler.ts';
import { spy } from '../support/stage.ts';

const SECRET = 'the secret of Acme';
const FORBIDDEN = { code: 'forbidden' };
const NOT_FOUND = { code: 'not_found' };
const MCP = { accept: 'application/json, text/event-stream', 'content-type': 'application/json' };

/** Ann of Acme has a session, a memory, a past decision and a run that waits. `asks` has requests that name them. */
async function acme(config) {
  const { agent, paid } = refunder();
  const { client } = await worker(await project({ agents: [agent], encryptionKey: newKey(), ...config }));
  const server = await apiOver(client);
  const [user, session, tenant] = ['ann', 'chat-1', 'acme'];
  const owner = { user, tenant, context: { plan: SECRET } };

  const decided = await client.start(agent, { input: SECRET, ...owner });
  const [old] = await pendingOf(decided);
  await decided.reject(old.id, { by: user, reason: SECRET });
  await decided.result();
  const run = await client.start(agent, { input: SECRET.repeat(20_000), session, ...owner });
  const memory = await client.memories.add(user, SECRET, { tenant });
  await client.memories.add('only-in-acme', SECRET, { tenant });
  const [{ id }] = await pendingOf(run);
  const blob = (await eventsOf(run, { follow: false }))[0].input.$blob;
  const plan = { id: 'backtest', name: SECRET, agent: agent.id, cases: 1, repeat: 1, thresholds: {} };
  await client.backend.engine.store.evals.create(plan, [{ case: { id: 'a', input: SECRET, ...owner }, repeat: 1 }]);
  const params = { agent: agent.id, run: run.id, session, memory: memory.id, blob, step: 1, user, eval: plan.id };

  const approved = {
    type: 'tool-refund',
    toolCallId: id,
    state: 'approval-responded',
    approval: { id, approved: true },
  };
  const mcp = (name, given) => ({
    headers: MCP,
    body: { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: { wait: 0, ...given } } },
  });
  const ofAnn = { query: '?user=ann' };
  const asks = {
    run: [{ body: { hello: true }, query: `?session=${session}&wait=0` }],
    start: [{ body: { agent: agent.id, input: 'Hello', session, id: run.id } }],
    listRuns: ['', '?pending=true', '?decidable=true', `?session=${session}`, '?user=ann', '?state=waiting'].map(
      (query) => ({ query }),
    ),
    listRequests: [{ query: `?ids=${id},${old.id}` }, { query: '?decidedBy=ann' }],
    listSessions: [{}, ofAnn],
    listMemories: [ofAnn],
    deleteRun: [{ query: '?force=true' }, { run: decided.id }],
    deleteSession: [{ query: '?force=true' }],
    getResult: [{ query: '?wait=0' }, { run: decided.id }],
    streamEvents: [{ query: '?follow=false' }],
    approve: [{ body: { id } }, { body: { id, input: { cents: 1 } } }],
    reject: [{ body: { id } }, { body: { id, kind: 'response' } }],
    respond: [{ body: { id, output: 1 } }],
    message: [{ body: { text: 'Hello' } }],
    provide: [{ body: { key: 'k', value: 1 } }],
    giveFeedback: [{ body: { score: 0 } }],
    saveCase: [{ body: {}, run: decided.id }],
    compareEvals: [{ query: `?baseline=${plan.id}` }],
    fork: [{ body: { step: 0 } }],
    retry: [{ body: {} }],
    addMemory: [{ body: { text: 'Mine' } }],
    updateMemory: [{ body: { text: 'Mine' } }],
    chat: [{ body: { id: session, messages: [{ id: run.id, role: 'assistant', parts: [approved] }] } }],
    agUi: [
      { body: { threadId: session, runId: 'r', messages: [], resume: [{ interruptId: id, status: 'cancelled' }] } },
    ],
    mcp: [
      mcp('get_run', { run: run.id }),
      mcp('answer_run', { run: run.id, id, answer: 1 }),
      mcp('cancel_run', { run: run.id }),
      mcp(agent.id, { input: 'Hello', session }),
    ],
    decode: [{ body: { payloads: [] } }],
    encode: [{ body: { payloads: [] } }],
  };
  function ask(route, key, { query = '', body, headers, ...other }) {
    const path = route.path.replaceAll(/{(\w+)}/g, (_, name) => other[name] ?? params[name] ?? assert.fail(name));
    return server.send(`${route.method} ${path}${query}`, { key, body, headers });
  }
  const asksOf = (route) => asks[route.name] ?? (route.body ? assert.fail(`Add a body for ${route.name}.`) : [{}]);
  const belongings = () =>
    Promise.all([
      eventsOf(run, { follow: false }),
      client.sessions.get(session, { tenant }),
      client.memories.list(user, { tenant }),
      client.list({ tenant }),
      client.evals.list(),
    ]);
  return { client, routes: routesOf(client.backend), ask, asksOf, belongings, params, paid, decided };
}

for (const [store, configure] of Object.entries(STORES)) {
  describe(`every route, on ${store}`, () => {
    it("shows and changes nothing of a tenant's to another tenant's user, approver or admin", async () => {
      const { routes, ask, asksOf, belongings, params, paid, decided } = await acme(await configure());
      assert.ok(['chat', 'agUi', 'mcp', 'decode'].every((name) => pluck(routes, 'name').includes(name)));
      const before = await belongings();
      // Each has the same name as Acme's user.
      const outsiders = [
        { tenant: 'globex' },
        { tenant: 'initech', approver: true, roles: ['manager'] },
        { tenant: 'hooli', approver: true, admin: true },
        { approver: true, admin: true },
      ];
      async function walk(identity) {
        const key = signedIn({ user: 'ann', ...identity });
        // The routes that start a run come last, so that the outsider has no session of that name until then.
        const isStart = ({ name }) => ['run', 'start', 'mcp'].includes(name);
        for (const route of routes.toSorted((a, b) => isStart(a) - isStart(b))) {
          for (const given of asksOf(route)) {
            const { status, body } = await ask(route, key, given);
            const said = JSON.stringify(body);
            const label = `${JSON.stringify(identity)} ${route.name} ${status} ${said.slice(0, 300)}`;
            assert.ok(status < 500 && status !== 409 && !/secret|acme/i.test(said), label);
            if (route.method === 'GET' && Array.isArray(body) && route.name !== 'listAgents') {
              assert.ok(!said.includes(params.run) && !said.includes(decided.id), label);
            }
            if (route.path.startsWith('/codec')) assert.equal(status, 403, label);
            if (route.name === 'mcp' && given.body.params.arguments.run) assert.match(said, /There is no run/, label);

            const named = /^\/\w+\/{(run|session|memory)}/.exec(route.path)?.[1];
            if (named) {
              const absent = await ask(route, key, { ...given, [named]: 'absent' });
              assert.equal(status, 404, label);
              assert.equal(
                said.replaceAll(given[named] ?? params[named], 'absent'),
                JSON.stringify(absent.body),
                label,
              );
            }
          }
          const naming = await ask(route, key, { ...asksOf(route)[0], query: '?tenant=acme' });
          assert.equal(naming.status, 403, route.name);
        }
      }
      await Promise.all(outsiders.map(walk));
      assert.deepEqual(await belongings(), before);
      assert.deepEqual(paid, []);
    });
  });
}

describe('a tenant', () => {
  it('is read by its own admin and by the API key, and neither is shown a context', async () => {
    const { routes, ask, asksOf } = await acme({});
    const isBare = /^(me|listAgents|listQuotas|listUsers|getResult|getStats)$/;
    for (const key of [signedIn({ user: 'boss', tenant: 'acme', admin: true, context: { plan: SECRET } }), KEY]) {
      for (const route of routes.filter(
        ({ method, name }) => method === 'GET' && !/^(resumeChat|mcpStream|\w+Evals?)$/.test(name),
      )) {
        const [{ query = '?' }] = asksOf(route);
        const { status, body } = await ask(route, key, { query: `${query || '?'}&tenant=acme` });
        assert.ok(status < 300, route.name);
        assert.equal(JSON.stringify(body).includes(SECRET), !isBare.test(route.name), route.name);
        assert.doesNotMatch(JSON.stringify(body), /"plan"/, route.name);
      }
    }
  });

  it('has ids, keys, sessions and chats of its own', async () => {
    const agent = parrot();
    const { as, send, client } = await apiOver(await serve(agent));
    const name = unique();
    const tenants = [unique('tenant'), unique('tenant'), undefined];
    for (const admin of [false, true]) {
      const ids = [];
      async function use(tenant) {
        const key = signedIn({ user: `${name}-${admin}`, tenant, admin });
        const own = await as(key);
        const start = () => own.start(agent, { id: name, session: name + admin, input: `Hi ${tenant}` });
        const run = await start();
        assert.equal((await start()).id, run.id);
        await run.result();
        assert.deepEqual(pluck((await own.sessions.get(name + admin)).messages, 'text'), [
          `Hi ${tenant}`,
          `Heard Hi ${tenant}`,
        ]);
        const keyed = await send('POST /runs', {
          key,
          headers: { 'idempotency-key': 'k' },
          body: { agent: agent.id, input: 'Hi' },
        });
        const message = { id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hi' }] };
        const chat = await send(`POST /agents/${agent.id}/chat`, {
          key,
          body: { id: `c${name}`, messages: [message] },
        });
        ids.push(run.id, keyed.body.id, /"messageId":"(.+?)"/.exec(chat.body)[1]);
      }
      await Promise.all(tenants.map(use));
      assert.equal(new Set(ids).size, 9);
    }

    const post = (tenant) =>
      send('POST /runs', { headers: { 'idempotency-key': name }, body: { agent: agent.id, input: 'Hi', tenant } });
    const ids = [];
    for (const tenant of [...tenants, tenants[0]]) ids.push((await post(tenant)).body.id);
    assert.deepEqual([new Set(ids).size, ids[3]], [3, ids[0]]);

    const [first] = await client.sessions.list({ tenant: tenants[0], limit: 1 });
    const rest = await client.sessions.list({ tenant: tenants[0], before: first.cursor });
    assert.doesNotMatch(first.cursor, /\p{Cc}/u);
    assert.deepEqual(pluck(rest, 'tenant'), Array(3).fill(tenants[0]));
    await assert.rejects(client.list({ session: `${tenants[0]}\u001F${name}true` }), { code: 'invalid_input' });
  });

  it("keeps a user's memories apart from a namesake's, in runs and when one is forgotten", async () => {
    const agent = scripted(
      ({ messages }) => {
        const { text, results } = messages.at(-1);
        if (results) return 'Saved.';
        return text.endsWith('Save')
          ? { calls: [{ name: 'update_user_memory', input: { add: ['Likes tea'] } }] }
          : text;
      },
      { userMemory: true },
    );
    const { client } = await worker(await project({ agents: [agent] }));
    const say = async (input, tenant) =>
      (await (await client.start(agent, { input, user: 'ann', session: 's', tenant })).result()).output;
    await say('Save', 'acme');
    await client.memories.add('ann', 'Likes rum');
    await client.memories.add('ann', 'Likes gin', { tenant: 'globex' });
    const heard = await Promise.all(['acme', 'globex', undefined].map((tenant) => say('Hello', tenant)));
    assert.deepEqual(
      heard.map((text) => text.match(/Likes \w+/g)),
      [['Likes tea'], ['Likes gin'], ['Likes rum']],
    );

    for (const tenant of ['acme', 'globex'])
      await client.schedules.create(agent, { id: unique(), every: '100d', input: 'Hi', user: 'ann', tenant });
    await until(async () => (await client.schedules.list()).length === 2);
    await assert.rejects(client.forget('ann', { tenat: 'acme' }), { code: 'invalid_input' });
    await client.forget('ann');
    await client.forget('ann', { tenant: 'acme' });
    assert.deepEqual(pluck(await client.list(), 'tenant'), ['globex']);
    assert.deepEqual(pluck(await client.sessions.list(), 'tenant'), ['globex']);
    assert.deepEqual(await Promise.all(['acme', 'globex', ''].map((tenant) => client.users({ tenant }))), [
      [],
      ['ann'],
      [],
    ]);
    const [left] = await client.schedules.list();
    assert.equal(left.tenant, 'globex');
    await client.schedules.delete(left.id);
  });
});

describe('authenticate', () => {
  it('gives runs their tenant and context, which only the API key may name', async () => {
    const look = spy('look', { run: (_, { tenant, context, session }) => [tenant, context.plan, session].join() });
    const agent = caller([{ name: 'look' }], { tools: [look] });
    const { as } = await apiOver(await serve(agent));
    const outputOf = async (run) => (await (await run).result()).output;
    for (const admin of [false, true]) {
      const own = await as(signedIn({ user: 'ann', tenant: 'acme', context: { plan: 'free' }, admin }));
      assert.deepEqual(await own.backend.me(), { user: 'ann', tenant: 'acme', approver: false, admin });
      assert.equal(await outputOf(own.start(agent, { input: 'Go' })), 'acme,free,');
      for (const named of [{ context: { plan: 'pro' } }, { tenant: 'globex' }])
        await assert.rejects(own.start(agent, { input: 'Go', ...named }), FORBIDDEN);
    }
    const [tenant, key] = [unique(), await as()];
    const run = key.start(agent, { input: 'Go', tenant, session: 's', context: { plan: 'pro' } });
    assert.equal(await outputOf(run), `${tenant},pro,s`);
    assert.deepEqual(pluck(await key.list({ tenant }), 'id'), [(await run).id]);
    await assert.rejects(key.sessions.get('s', { tenant: 'globex' }), NOT_FOUND);
  });

  it('limits the agents that a caller sees, starts, forks and retries', async () => {
    const [open, closed] = [parrot(), parrot()];
    const { as, send, client } = await apiOver(await serve(open, closed));
    for (const admin of [false, true]) {
      const key = signedIn({ user: 'ann', agents: [open.id], admin });
      const own = await as(key);
      assert.deepEqual(pluck(await own.agents(), 'id'), [open.id]);
      await (await own.start(open, { input: 'Hi' })).result();
      await assert.rejects(own.start(closed, { input: 'Hi' }), FORBIDDEN);
      const earlier = await own.get((await client.start(closed, { input: 'Hi', user: 'ann' })).id);
      await assert.rejects(earlier.fork({ step: 0 }), FORBIDDEN);
      await assert.rejects(earlier.retry(), FORBIDDEN);
      const body = { id: 's', messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Go' }] }] };
      assert.equal((await send(`POST /agents/${closed.id}/chat`, { key, body })).status, 403);
    }
  });

  it('lets nobody in with a malformed tenant, roles or agents', async () => {
    const client = await serve();
    for (const slip of [{ tenant: null }, { tenant: '' }, { tenant: 7 }, { roles: 'manager' }, { agents: 'a' }]) {
      const logged = [];
      const options = { authenticate: () => ({ user: 'ann', ...slip }), onError: (error) => logged.push(error) };
      assert.equal((await createHandler(client, options)(new Request('http://localhost/runs'))).status, 500);
      assert.match(logged[0].message, new RegExp(Object.keys(slip)[0]));
    }
  });
});

describe('an identity', () => {
  it('gets the same run for a repeated start, although its context has changed', async () => {
    const agent = parrot();
    const api = await apiOver(await serve(agent));
    const tenant = unique('tenant');
    const start = async (token) =>
      (await api.as(signedIn({ user: 'ann', tenant, context: { token } }))).start(agent.id, { id: 'one', input: 'Go' });
    assert.equal((await start('old')).id, (await start('renewed')).id);
  });

  it('is not told the ids of hand-offs that it may not start', async () => {
    const desk = parrot({ handoffs: [parrot({ description: 'Bills.' })] });
    const api = await apiOver(await serve(desk));
    const ann = await api.as(signedIn({ user: 'ann', agents: [desk.id] }));
    assert.deepEqual(pluck(await ann.agents(), 'handoffs'), [[]]);
  });
});
