import assert from 'node:assert/strict';
import { join } from 'node:path';
import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { isEnding } from '../../core/events.ts';
import { afterTest, eventsOf, pendingOf, project, unique, until, worker } from '../support/engine.ts';
import { assertNumbered } from '../support/runs.ts';
import {
  aborted,
  addTask,
  call,
  calling,
  eventsNamed,
  handleOf,
  latch,
  reset,
  resetAfter,
  spy,
  stage,
} from '../support/stage.ts';

/** Makes the next `count` writes fail, as they do while the database is down. */
function failWrites(store, count) {
  const { write } = store.sql;
  store.sql.write = (work) => (count-- > 0 ? Promise.reject(new Error('connection refused')) : write(work));
  afterTest(() => (store.sql.write = write));
}

describe('a reset', () => {
  const gated = async () => {
    const refund = spy('refund', { approval: true });
    const staged = await stage([calling('refund'), 'Done'], { tools: [refund] });
    const run = await staged.start();
    const [{ id }] = await pendingOf(run);
    await run.approve(id);
    await run.result();
    return { ...staged, refund, run, id };
  };

  it('to before a tool does not run it again', async () => {
    const { client, run, refund, lastResults } = await gated();
    await reset(client, run, 'tool');
    assert.equal((await run.result()).output, 'Done');
    assert.deepEqual([refund.calls.length, lastResults().map(({ text }) => text)], [1, ['refund done']]);
    assert.deepEqual([(await eventsNamed(run, 'run_rewound')).length, (await run.status()).steps], [1, 2]);
  });

  it('to before the model does not give the new call the old approval', async () => {
    const { client, run, refund, id } = await gated();
    await reset(client, run, 'model');
    const [again] = await until(async () => (await run.status()).state === 'waiting' && pendingOf(run));
    assert.notEqual(again.id, id);
    assert.equal(refund.calls.length, 1);
    assert.equal(await run.reject(again.id), 'accepted');
    await run.result();
    assertNumbered(await eventsOf(run));
  });
});

describe('a reset to before the model', () => {
  it('keeps what the undone steps spent, and has a person look before their effect is repeated', async () => {
    const usage = { input: 100, output: 10 };
    const refund = spy('refund');
    const { start, client } = await stage(
      [
        { ...calling('refund'), usage },
        { text: 'Done', usage },
      ],
      { tools: [refund] },
    );
    const run = await start();
    await run.result();
    await reset(client, run, 'model');
    const [{ id, reason }] = await until(async () => (await run.status()).state === 'waiting' && pendingOf(run));
    assert.match(reason, /A reset undid/);
    await run.reject(id);
    const totals = [await run.result(), await run.status()].map((found) => found.usage.inputTokens);
    assert.deepEqual([totals, refund.calls.length], [[400, 400], 1]);
  });

  it('does not start a subagent again, if the model was being asked at that point', async () => {
    const { opened, open } = latch();
    const refund = spy('refund');
    const { agent: helper } = await stage([calling('refund'), 'Refunded'], { tools: [refund] });
    const { start, client, server } = await stage(
      async ({ messages }) =>
        messages.length > 1 ? 'Done' : opened.then(() => calling(call(helper.id, { task: 'Go' }))),
      { agents: [helper] },
    );
    const run = await start();
    await until(() => server.requests.length === 1);
    await addTask(client, run);
    open();
    await run.result();
    await resetAfter(client, run, 'workflowExecutionSignaled');
    const [{ id, reason }] = await until(async () => (await run.status()).state === 'waiting' && pendingOf(run));
    assert.match(reason, /A reset undid/);
    await run.reject(id);
    await run.result();
    assert.equal(refund.calls.length, 1);
  });
});

describe('a termination', () => {
  for (const target of ['run', 'subagent']) {
    it(`of a ${target} keeps what the subagent spent`, async () => {
      const sleep = spy('sleep', { idempotent: true, run: (_, { signal }) => aborted(signal) });
      const sub = await stage([{ ...calling('sleep'), usage: { input: 5000, output: 1 } }], { tools: [sleep] });
      const usage = { input: 1, output: 1 };
      const script = [
        { calls: [{ name: sub.agent.id, input: { task: 'Sleep' } }], usage },
        { text: 'Done', usage },
      ];
      const { start, client } = await stage(script, { agents: [sub.agent] });
      const run = await start();
      await until(() => sleep.calls.length);
      const { child } = (await eventsOf(run, { follow: false })).find((event) => event.child);
      await handleOf(client, target === 'run' ? run : child).terminate();
      const ending = (await eventsOf(run)).findLast((event) => event.run === run.id);
      assert.equal(ending.usage.inputTokens, target === 'run' ? 5001 : 5002);
    });
  }

  it('ends the stream of whoever is reading, and aborts the tool', async () => {
    let stopped;
    const { start, client } = await stage([calling('sleep')], {
      tools: [spy('sleep', { run: (_, { signal }) => (stopped = aborted(signal)) })],
    });
    const run = await start();
    const reading = eventsOf(run);
    await until(() => stopped !== undefined);
    await handleOf(client, run).terminate('by an operator');
    await assert.rejects(stopped, { name: 'AbortError' });
    const events = await reading;
    assert.partialDeepStrictEqual(events.slice(-2), [
      { outcome: 'unknown' },
      { type: 'run_terminated', code: 'terminated' },
    ]);
    assert.equal(events.filter(isEnding).length, 1);
  });

  it('is sealed once, however many find it, and frees the run that waits behind it', async () => {
    const { start, client } = await stage([calling('refund'), 'Done'], { tools: [spy('refund', { approval: true })] });
    const session = unique();
    const [first, second] = [await start('One', { session }), await start('Two', { session })];
    await pendingOf(first);
    await handleOf(client, first).terminate();
    await Promise.all(Array.from({ length: 5 }, () => first.status()));
    assert.equal((await second.result()).output, 'Done');
    assert.equal((await eventsOf(first)).filter(isEnding).length, 1);
  });
});

describe('a store', () => {
  const ownWorker = async (tools, script = [calling('charge'), 'Done']) => {
    const config = await project({ agents: [agent({ model: scriptedModel(script), tools })] });
    const running = await worker(config);
    return { config, running, client: running.client, store: running.client.backend.engine.store };
  };

  it('that is down before a tool delays it, and uses none of its retries', async () => {
    const charge = spy('charge');
    const { client, store } = await ownWorker([charge], [() => (failWrites(store, 2), calling('charge')), 'Done']);
    const run = await client.start('agent', { input: 'Go' });
    assert.partialDeepStrictEqual(await eventsNamed(run, 'tool_finished'), [{ outcome: 'ok' }]);
    assert.equal(charge.calls.length, 1);
  });

  it("that is down uses none of a model's attempts", async () => {
    let asked = 0;
    const busy = () => (
      asked++ === 0 && failWrites(store, 1),
      Promise.reject(Object.assign(new Error('Busy'), { status: 503 }))
    );
    const config = await project({ agents: [agent({ model: scriptedModel(busy, { attempts: 3 }) })] });
    const { client } = await worker(config);
    const { store } = client.backend.engine;
    await assert.rejects((await client.start('agent', { input: 'Go' })).result(), { code: 'model_error' });
    assert.equal(asked, 3);
  });

  it('that is down while a run opens does not keep it from being cancelled', async () => {
    const { client, store } = await ownWorker([]);
    const { save } = store.blobs;
    let tries = 0;
    store.blobs.save = (scope, stash) =>
      stash.blobs.size > 0 ? (tries++, Promise.reject(new Error('down'))) : save.call(store.blobs, scope, stash);
    const run = await client.start('agent', { input: 'Go' });
    await until(() => tries);
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.equal((await run.status()).state, 'cancelled');
  });

  it('that cannot take a result does not lose it', async () => {
    const receipt = 'r'.repeat(9000);
    const { client, store } = await ownWorker([spy('charge', { run: () => (failWrites(store, 2), receipt) })]);
    const run = await client.start('agent', { input: 'Go' });
    assert.partialDeepStrictEqual(await eventsNamed(run, 'tool_finished'), [{ outcome: 'ok', output: receipt }]);
  });

  it('that is not the run’s own is refused by name, until the right worker comes', async () => {
    const charge = spy('charge', { approval: true });
    const { config, running, client, store } = await ownWorker([charge]);
    const { id: runId } = await client.start('agent', { input: 'Go' });
    const [{ id }] = await pendingOf(await client.get(runId));
    await until(async () => (await handleOf(client, runId).describe()).raw.pendingActivities.length === 0);
    await running.stop();

    const stranger = await worker({ ...config, store: join(config.root, 'other.db') });
    const handle = handleOf(stranger.client, runId);
    await handle.signal('approve', { id });
    const failure = await until(async () => (await handle.describe()).raw.pendingActivities[0]?.lastFailure);
    assert.ok(failure.message.includes(store.id) && charge.calls.length === 0);
    await stranger.stop();

    const run = await (await worker(config)).client.get(runId);
    assert.deepEqual([(await run.result()).output, charge.calls.length], ['Done', 1]);
  });

  it('that was restored from an older backup fails the run before any effect', async () => {
    const charge = spy('charge', { approval: true });
    const gate = latch();
    const { client, store } = await ownWorker([charge], [() => gate.opened.then(() => calling('charge'))]);
    const run = await client.start('agent', { input: 'Go' });
    const backup = await until(async () => (await run.status()).state === 'running' && store.runs.get(run.id));
    gate.open();
    const [{ id }] = await pendingOf(run);
    await until(async () => (await handleOf(client, run).describe()).raw.pendingActivities.length === 0);
    await store.sql.write(async (tx) => {
      await tx.deleteFrom('events').where('seq', '>', backup.seq).execute();
      await tx
        .updateTable('runs')
        .set({ ...backup, position: undefined })
        .execute();
    });

    await handleOf(client, run).signal('approve', { id });
    await assert.rejects(run.result(), { code: 'store_behind' });
    assert.deepEqual([charge.calls.length, (await run.status()).state], [0, 'failed']);
    await assert.rejects(run.retry(), { code: 'conflict', message: /store lacks/ });
  });
});
