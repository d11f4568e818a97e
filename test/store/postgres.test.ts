import assert from 'node:assert/strict';
import { agent } from 'perdure';
import { connect } from 'perdure/client';
import { scriptedModel } from 'perdure/testing';
import { openStore } from '../../store/index.ts';
import { lockRun } from '../../store/lock.ts';
import { afterTest, pendingOf, project, until, worker } from '../support/engine.ts';
import { postgresUrl, query, startPostgres } from '../support/postgres.ts';
import { freePort, storeAt } from '../support/resources.ts';
import { calling, latch, spy } from '../support/stage.ts';

describe('Postgres', () => {
  it('serves two workers and a client: approval, subagent, stream, session and fork', async () => {
    const refund = spy('refund', { approval: true, run: () => 'r'.repeat(50_000) });
    const clerk = agent({
      id: 'clerk',
      description: 'Refunds.',
      tools: [refund],
      model: scriptedModel([calling('refund'), 'Refunded']),
    });
    const held = latch();
    const scripted = scriptedModel([
      calling({ name: 'clerk', input: { task: 'Refund' } }),
      'First',
      ({ messages }) => `Saw ${messages.length}`,
    ]);
    const model = {
      ...scripted,
      async adapter(...args) {
        const reply = await scripted.adapter(...args);
        if (reply.text === 'First') await held.opened;
        return reply;
      },
    };
    const boss = agent({ id: 'boss', agents: [clerk], model });
    const config = await project({ agents: [boss], store: await postgresUrl() });
    const [first] = await Promise.all([worker(config), worker(config)]);
    await using client = await connect(config);

    const run = await client.start(boss, { input: 'Go', session: 's' });
    const next = await client.start(boss, { input: 'More', session: 's' });
    const [{ id, path }] = await pendingOf(run);
    assert.deepEqual([path, (await next.status()).state], [['boss', 'clerk'], 'queued']);
    await first.stop();
    await run.approve(id);

    const seqs = [];
    for await (const item of run.events()) {
      // The reply is held back until its text has come through the live channel.
      if (item.type === 'text_delta' && item.text === 'First') held.open();
      if (item.seq) seqs.push(item.seq);
    }
    assert.deepEqual(
      seqs,
      seqs.map((_, index) => index + 1),
    );
    assert.equal((await next.result()).output, 'Saw 5');
    assert.equal((await (await run.fork({ step: 1 })).result()).output, 'First');
    assert.equal(refund.calls.length, 1);
    assert.equal((await client.sessions.get('s')).runs, 2);
  });

  it('outlives a crash and a restart of the server, and listens again', async () => {
    const server = await startPostgres();
    afterTest(() => server.stop());
    const url = await server.createDatabase();
    const [writer, reader] = [await storeAt(url), await storeAt(url)];
    const listeners = () => query(url, `select from pg_stat_activity where query = 'listen perdure'`);
    let delta = 0;

    for (const mode of ['immediate', 'fast']) {
      const woken = reader.changes.wait({ root: 'r', seq: 0, delta }, 50_000);
      await until(async () => (await listeners()).length === 1);
      const [inside, stopped] = [latch(), latch()];
      const interrupted = writer.sql.write(async (tx) => {
        await tx.insertInto('meta').values({ key: mode, value: '' }).execute();
        inside.open();
        await stopped.opened;
      });
      await inside.opened;
      await server.stop(mode);
      stopped.open();
      await assert.rejects(interrupted, /connection|ECONNRESET|EPIPE/i);
      await assert.rejects(writer.runs.get('r'), /The store at 127\.0\.0\.1:\d+\/store_1 does not answer/);

      await server.start();
      await until(async () => (await listeners()).length === 1);
      writer.live.publish('r', 'step', { type: 'attempt_withdrawn' });
      assert.equal(await woken, true);
      delta = (await reader.live.read('r', delta))[0].id;
      assert.deepEqual(await query(url, 'select from perdure.meta where key = $1', [mode]), []);
    }
  });

  it('frees the locks of a process that froze in a transaction', async () => {
    const store = await storeAt(await postgresUrl());
    await store.runs.enqueue('r', 'e', { agent: 'a' });
    const [inside, thawed] = [latch(), latch()];
    const frozen = store.sql.write((tx) =>
      lockRun(store.sql, tx, 'r')
        .then(inside.open)
        .then(() => thawed.opened),
    );
    await inside.opened;
    await store.sql.write((tx) => lockRun(store.sql, tx, 'r'));
    thawed.open();
    await assert.rejects(frozen, /connection/i);
  });

  it("leaves an application's own tables alone, and gives numbers for its times", async () => {
    const url = await postgresUrl();
    for (const table of ['meta', 'sessions', 'events']) await query(url, `create table ${table} as select 1 as mine`);
    const store = await storeAt(url.replace('postgres:', 'postgresql:'));
    await store.runs.enqueue('r', 'e', { agent: 'a', session: 's' });
    assert.equal(typeof (await store.sessions.get('s')).created_at, 'number');
    assert.deepEqual(await query(url, 'select * from sessions'), [{ mine: 1 }]);
  });

  it('says what is wrong with a URL, without its password', async () => {
    const closed = await freePort();
    const { host } = new URL(await postgresUrl());
    const faults = [
      [
        `postgres://ann:hunter2@127.0.0.1:${closed}/db`,
        /^Cannot open the store at 127\.0\.0\.1:\d+\/db: .*ECONNREFUSED/,
      ],
      [`postgres://postgres:hunter2@${host}/none`, /database "none" does not exist/],
      [`postgres://ann:hunter2/x@${host}/db`, /URL cannot be used.*Percent-encode/],
      [`mysql://ann:hunter2@${host}/db`, /a postgres:\/\/ URL, not mysql:\/\/\.$/],
    ];
    for (const [url, message] of faults) {
      await assert.rejects(openStore(url), (error) => message.test(error.message) && !error.stack.includes('hunter2'));
    }
  });

  it('reads runs again after another process has added a column under its prepared statements', async () => {
    const url = await postgresUrl();
    const store = await storeAt(url);
    await store.runs.enqueue('run', 'first', { agent: 'a' });
    for (let reads = 0; reads < 10; reads++) await store.runs.get('run');
    await query(url, 'alter table perdure.runs add column newer text');
    await assert.rejects(store.runs.get('run'), { code: '0A000' });
    assert.equal((await store.runs.get('run')).newer, null);
  });
});
