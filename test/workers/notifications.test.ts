import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { agent, defineConfig, OutcomeUnknown, tool, webhook } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { Webhook } from 'standardwebhooks';
import { NOTIFICATION_TYPES } from '../../agents/notifications.ts';
import { prune } from '../../engine/prune.ts';
import { chunks } from '../../store/database.ts';
import { rekeyStore } from '../../store/encryption/rekey.ts';
import { perdure, projectFolder, rawStore } from '../support/cli.ts';
import { newKey, pendingOf, pluck, project, unique, until, worker } from '../support/engine.ts';
import { postgresUrl, STORES } from '../support/postgres.ts';
import { clientOf, listen } from '../support/resources.ts';
import { ended } from '../support/runs.ts';
import { call, calling, checkedServer, handleOf } from '../support/stage.ts';

const lose = () => Promise.reject(new OutcomeUnknown('The line dropped.'));
const tools = [
  tool({ name: 'refund', input: { type: 'object' }, approval: true, run: () => 'Refunded.' }),
  tool({ name: 'ask' }),
  tool({ name: 'publish', waitFor: ['channel'], run: () => 'Published.' }),
  tool({ name: 'wire', run: lose }),
];

/** Its input names a tool to call, or is the task for its subagent after `sub `. */
const model = scriptedModel(({ messages }) => {
  const [{ text: input }] = messages;
  if (messages.length > 1 || input === 'Go') return 'Done.';
  return calling(input.startsWith('sub ') ? call('sub', { task: input.slice(4) }) : input);
});
const sub = agent({ id: 'sub', description: 'Helps.', model, tools });
const agents = [agent({ id: 'clerk', model, tools, agents: [sub] }), agent({ id: 'gated', model, approval: true })];

const rowsOf = ({ backend }) => backend.engine.store.sql.db.selectFrom('notifications').selectAll().execute();
const drained = (client) => until(async () => (await rowsOf(client)).length === 0);
const fail = () => Promise.reject(new Error('The pager is down.'));

/** A worker whose handlers keep what they get. `all()` waits until nothing is left to deliver. */
async function notified({ on, ...more } = {}) {
  const got = [];
  const keep = (event, { signal: _, ...run }) => got.push({ ...event, run });
  const handlers = { ...Object.fromEntries(NOTIFICATION_TYPES.map((type) => [type, keep])), ...on };
  const config = await project({ agents, on: handlers, ...more });
  const { client, stop } = await worker(config);
  const start = (input, options = {}) => client.start('clerk', { input, ...options });
  const all = () => drained(client).then(() => got.splice(0));
  return { config, client, stop, start, got, all };
}

const summaries = (got) =>
  got.map(({ type, outcome, state, run }) => [run.agent, type, outcome ?? state].join(' ').trim()).sort();

describe('notifications', () => {
  for (const [name, storeOf] of Object.entries(STORES)) {
    it(`tell of a subagent's approval once, and of each run's end, on ${name}`, async () => {
      const { start, all } = await notified({ ...(await storeOf()), dashboardUrl: 'https://example.com/agents' });
      const who = { user: 'ann', session: 'chat', tenant: 'acme', context: { plan: 'pro' } };
      const run = await start('sub refund', who);
      const [{ id, run: child }] = await pendingOf(run);
      const [asked, ...others] = await all();
      assert.deepEqual([asked.type, asked.approval.id, others], ['approval_requested', id, []]);
      assert.equal(asked.link, `https://example.com/agents/#/requests/${id}`);
      assert.deepEqual(asked.run, { run: child, agent: 'sub', root: run.id, parent: run.id, ...who });

      await run.approve(id, { by: 'bob', input: { cents: 5 } });
      await run.result();
      const rest = await all();
      const expected = ['clerk run_ended completed', 'sub approval_closed approved', 'sub run_ended completed'];
      assert.deepEqual(summaries(rest), expected);
      const closed = rest.find(({ type }) => type === 'approval_closed');
      assert.deepEqual([closed.approval.id, closed.by, closed.edit], [id, 'bob', { cents: 5 }]);
      assert.equal(rest.find((event) => event.run.run === run.id).output, 'Done.');
      assert.equal(new Set(pluck([asked, ...rest], 'id')).size, 4);
    });

    it(`are encrypted, rekeyed, kept from pruning and erased, on ${name}`, async () => {
      const [old, key] = [newKey(), newKey()];
      const { config, client, stop } = await notified({
        ...(await storeOf()),
        encryptionKey: old,
        on: { run_ended: fail },
      });
      await ended(client, 'clerk', { user: 'ann' });
      await until(async () => (await rowsOf(client))[0].error);
      await stop();
      assert.doesNotMatch(await rawStore(config), /pager|Done\./);

      const later = await clientOf({ ...config, encryptionKey: [key, old] });
      const { engine } = later.backend;
      await rekeyStore(engine.store.sql, engine.keyring.ids[0]);
      const [{ data, error }] = await rowsOf(later);
      for (const value of [data, error]) assert.ok(value.startsWith(`aes:${engine.keyring.ids[0]}:`));
      assert.equal((await prune(engine, { olderThan: '1ms' })).runs, 0);
      await later.forget('ann');
      assert.deepEqual(await rowsOf(later), []);
    });
  }

  it('tell of each way that a request closes, and of unknown outcomes', async () => {
    const { client, start, all } = await notified();
    async function after(starting, act) {
      const run = await starting;
      if (act) await act(run, (await pendingOf(run))[0].id);
      await run.result().catch(() => {});
      return summaries(await all()).map((line) => line.replace(/^(clerk|gated) /, ''));
    }
    const [asked, completed] = ['approval_requested', 'run_ended completed'];
    const rejected = await after(start('refund'), (run, id) => run.reject(id));
    assert.deepEqual(rejected, ['approval_closed rejected', asked, completed]);
    const expired = await after(start('refund', { limits: { wait: '100ms' } }));
    assert.deepEqual(expired, ['approval_closed expired', asked, completed]);
    const cancelled = await after(start('refund'), (run) => run.cancel());
    assert.deepEqual(cancelled, ['approval_closed cancelled', asked, 'run_ended cancelled']);

    const answered = ['response_closed answered', 'response_requested', completed];
    assert.deepEqual(await after(start('ask'), (run, id) => run.respond(id, 'Yes')), answered);
    assert.deepEqual(await after(start('publish'), (run) => run.provide('channel', 'news')), answered);
    const replaced = await after(client.start('gated', { input: 'Go' }), async (run, id) => {
      await run.message('And more');
      await run.approve(await until(async () => (await run.status()).pending.find((one) => one.id !== id)?.id));
    });
    assert.deepEqual(replaced, ['approval_closed approved', 'approval_closed replaced', asked, asked, completed]);
    assert.deepEqual(await after(start('sub wire')), [completed, 'sub outcome_unknown', `sub ${completed}`]);
  });

  it('tell of a run that fails before it starts, and of one that a client with no handlers seals', async () => {
    const broken = agent({ id: 'broken', model, instructions: () => assert.fail('No instructions.') });
    const { config, client, all } = await notified({ agents: [...agents, broken] });
    const bare = await clientOf({ ...config, on: undefined });
    await assert.rejects(ended(bare, 'broken'));
    assert.deepEqual(pluck(pluck(await all(), 'failure'), 'code'), ['hook_error']);

    const run = await bare.start('clerk', { input: 'refund' });
    await pendingOf(run);
    await all();
    await handleOf(client, run).terminate();
    await assert.rejects(run.result());
    assert.deepEqual(summaries(await all()), ['clerk approval_closed cancelled', 'clerk run_ended terminated']);
  });

  it('say nothing of a request that a reset makes again', async () => {
    const { client, start, all } = await notified();
    const run = await start('refund');
    const [{ id }] = await pendingOf(run);
    await all();
    const { temporal, namespace } = client.backend.engine;
    const { events } = await handleOf(client, run).fetchHistory();
    const scheduled = events.findLast((event) => event.activityTaskScheduledEventAttributes);
    await temporal.workflowService.resetWorkflowExecution({
      namespace,
      workflowExecution: { workflowId: run.id },
      workflowTaskFinishEventId: scheduled.activityTaskScheduledEventAttributes.workflowTaskCompletedEventId,
      requestId: unique(),
    });
    for await (const { type } of run.events()) if (type === 'run_rewound') break;
    await run.approve(id);
    await run.result();
    assert.deepEqual(summaries(await all()), ['clerk approval_closed approved', 'clerk run_ended completed']);
  });

  it('hold up neither runs nor other handlers, and go to the next worker when one stops', async () => {
    const ids = [];
    const hang = ({ id }) => (ids.push(id), new Promise(() => {}));
    const { config, start, got, stop } = await notified({ on: { approval_requested: hang } });
    const run = await start('refund');
    await run.approve((await pendingOf(run))[0].id);
    await run.result();
    await until(() => got.length === 2);
    await stop();
    await drained((await worker({ ...config, on: { approval_requested: ({ id }) => ids.push(id) } })).client);
    assert.deepEqual(ids, [ids[0], ids[0]]);
  });

  it('are delivered by a worker that is told to stop', async () => {
    const delivered = [];
    const { client, stop } = await notified({ on: { run_ended: () => sleep(500).then(() => delivered.push(1)) } });
    await ended(client, 'clerk');
    await stop();
    assert.deepEqual(delivered, [1]);
  });

  it('of a backlog are shared between workers, and each is delivered once', async () => {
    const { config, client, stop } = await notified({ store: await postgresUrl(), on: { run_ended: fail } });
    await ended(client, 'clerk');
    const [row] = await rowsOf(client);
    await stop();
    const seen = [[], []];
    const workers = await Promise.all(
      seen.map((ids) => worker({ ...config, on: { run_ended: ({ id }) => ids.push(id) } })),
    );
    const copies = Array.from({ length: 2000 }, (_, index) => ({ ...row, id: `copy-${index}`, due_at: 0 }));
    const { db } = workers[0].client.backend.engine.store.sql;
    for (const some of chunks(copies)) await db.insertInto('notifications').values(some).execute();
    await until(async () => !(await db.selectFrom('notifications').select('id').limit(1).executeTakeFirst()));
    assert.deepEqual([seen.flat().length, new Set(seen.flat()).size], [2001, 2001]);
  });

  it('that keep failing are given up, shown by the CLI, and retried on request', async () => {
    let handle = fail;
    const { config, client } = await notified({ on: { run_ended: () => handle() } });
    await ended(client, 'clerk');
    await client.backend.engine.store.sql.db.updateTable('notifications').set({ attempts: 100, due_at: 0 }).execute();
    await until(async () => (await rowsOf(client))[0].due_at === null);

    const { store, taskQueue } = config;
    const place = await projectFolder({
      'temporal.config.ts': `export default ${JSON.stringify({ store, taskQueue })}`,
    });
    assert.match((await perdure(['notifications'], place)).stdout, /run_ended +1 +0 +1 .* The pager is down\./);
    handle = async () => {};
    assert.match((await perdure(['notifications', '--retry'], place)).stdout, /1 notification again/);
    await drained(client);
  });

  it('are not queued without a handler, and a misspelt one is refused', async () => {
    const { client } = await worker(await project({ agents }));
    await ended(client, 'clerk');
    assert.deepEqual(await rowsOf(client), []);
    assert.throws(() => defineConfig({ on: { run_end: fail } }), /on has no option "run_end".*run_ended/);
    assert.throws(() => defineConfig({ on: { run_ended: 'https://example.com' } }), /on.run_ended must be a function/);
    assert.throws(() => defineConfig({ dashboardUrl: 'example.com' }), /dashboardUrl must be a URL/);
  });
});

describe('webhook()', () => {
  const secret = `whsec_${newKey()}`;

  /** Answers with each of `statuses` in turn. With none left, it does not answer. */
  async function receiver(...statuses) {
    const requests = [];
    const url = await listen(async (request, response) => {
      requests.push({ path: request.url, headers: request.headers, body: await text(request) });
      if (statuses[0]) response.writeHead(statuses.shift(), { location: '/moved' }).end();
    });
    return { url, requests };
  }

  it('signs with each secret, repeats under one id, follows no redirect, and sends no context', async () => {
    const [{ url, requests }, second] = [await receiver(307, 204), newKey()];
    const post = webhook({ url: `${url.replace('//', '//me:p%40ss@')}/hook`, secret: () => [secret, second] });
    const { start, all } = await notified({ on: { approval_requested: post } });
    const run = await start('refund', { tenant: 'acme', context: { plan: 'platinum' } });
    const [{ id }] = await pendingOf(run);
    await all();
    assert.deepEqual(pluck(requests, 'path'), ['/hook', '/hook']);
    const [first, { headers, body }] = requests;
    assert.deepEqual([first.headers['webhook-id'], first.body], [headers['webhook-id'], body]);
    assert.equal(headers.authorization, `Basic ${btoa('me:p@ss')}`);
    assert.doesNotMatch(body, /platinum/);
    new Webhook(second).verify(body, headers);
    const { type, data } = new Webhook(secret).verify(body, headers);
    assert.deepEqual([type, data.approval.id, data.id], ['approval_requested', id, headers['webhook-id']]);
    assert.deepEqual(data.run, { id: run.id, agent: 'clerk', root: run.id, tenant: 'acme' });
    assert.equal(data.link, `http://localhost:7373/#/requests/${id}`);
  });

  it('times out, and names nothing of its URL but the host', async () => {
    const { url } = await receiver();
    const post = webhook({ url: `${url.replace('//', '//me:hunter@')}/hunter?token=hunter`, secret, timeout: '50ms' });
    const error = await post({ id: 'a', at: 0 }, { signal: new AbortController().signal }).catch(String);
    assert.match(error, /The webhook at [\w.]+:\d+ did not answer: .*timeout/);
    assert.doesNotMatch(error, /hunter/);
  });

  it('refuses bad options without showing them', () => {
    const url = 'https://example.com';
    assert.throws(() => webhook({ url, secret: undefined }), /^TypeError: webhook: secret is not set\.$/);
    assert.throws(() => webhook({ url, secret: 'hunter 2' }), /^(?!.*hunter).*secret must be whsec_/);
    assert.throws(() => webhook({ url: 'example.com/hunter', secret }), /^(?!.*hunter).*url must start with https/);
    assert.throws(() => webhook({ url, secret, timeout: '2m' }), /at most a minute/);
  });

  it('of the example is called before `perdure run` exits', async () => {
    const [{ url, requests }, server] = [await receiver(200), await checkedServer(['Hello.'])];
    const example = JSON.stringify(new URL('../../examples/notifications.ts', import.meta.url));
    const source = `import config from ${example}; export default { ...config, taskQueue: '${unique()}' };`;
    const { cwd, env } = await projectFolder({ 'temporal.config.ts': source });
    const keys = { ...env, ...server.env, WEBHOOK_URL: url, WEBHOOK_SECRET: secret };
    await perdure(['run', 'support', 'Hi'], { cwd, env: keys });
    assert.equal(new Webhook(secret).verify(requests[0].body, requests[0].headers).data.output, 'Hello.');
  });
});
