// What people are told of their decisions, messages and runs, with a worker and without one.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { connect } from '../../entry/client.ts';
import { tool } from '../../entry/index.ts';
import { eventsOf, pendingOf, project, unique, until, worker } from '../support/engine.ts';
import { apiOver, caller, KEY, parrot, PNG, refunder, scripted } from '../support/http.ts';
import { postgresUrl } from '../support/postgres.ts';
import { clientOf } from '../support/resources.ts';
import { eventsNamed, handleOf, historiesOf } from '../support/stage.ts';

const STORES = {
  SQLite: async () => ({}),
  'Postgres with a key': async () => ({ store: await postgresUrl(), encryptionKey: randomBytes(32).toString('hex') }),
};

const pick = (object, ...keys) => keys.map((key) => object[key]);
const asker = (options = {}) => caller([{ name: 'ask' }], { tools: [tool({ name: 'ask', ...options })] });

for (const [name, settings] of Object.entries(STORES)) {
  /** A server with no worker. `remote` has its key, and `work()` starts a worker. */
  async function site(...agents) {
    const config = await project({ ...(await settings()), agents });
    const client = await clientOf(config);
    const server = await apiOver(client);
    return { ...server, remote: await server.as(), work: (more = {}) => worker({ ...config, ...more }) };
  }

  describe(`a decision, on ${name}`, () => {
    it('wins if it is first, with no worker up, even if its sender died before telling the store', async () => {
      const { agent, paid } = refunder();
      const { remote, client, work } = await site(agent);
      const first = await work();
      const [run, orphan] = await Promise.all([1, 2].map(() => remote.start(agent, { input: 'Go' })));
      const [[{ id }], [other]] = await Promise.all([pendingOf(run), pendingOf(orphan)]);
      await first.stop();

      await handleOf(client, orphan).signal('reject', { id: other.id, by: 'cy' });
      const edit = { cents: 5 };
      const receipts = [run.approve(id, { by: 'ann', input: edit }), orphan.approve(other.id)];
      assert.deepEqual(await Promise.all(receipts), ['sent', 'conflicting']);
      assert.equal(await run.reject(id, { by: 'bob' }), 'conflicting');
      assert.equal(await run.approve(id, { input: { cents: 6 } }), 'conflicting');
      assert.equal(await run.approve(id, { input: edit }), 'repeated');
      const { sent } = (await run.status()).pending[0];
      assert.deepEqual(pick(sent, 'decision', 'by', 'edit'), ['approve', 'ann', edit]);
      assert.deepEqual(pick((await orphan.status()).pending[0].sent, 'decision', 'by'), ['reject', 'cy']);
      assert.deepEqual(pick((await remote.requests({ ids: [id] }))[0], 'outcome', 'sent'), ['waiting', sent]);

      await work();
      await Promise.all([run.result(), orphan.result()]);
      assert.deepEqual(paid, [5]);
      const [request] = await remote.requests({ decidedBy: 'ann' });
      assert.deepEqual(pick(request, 'id', 'outcome', 'edit', 'sent'), [id, 'approved', edit, undefined]);
    });

    it('is told that it came second, although a worker died in the middle of a task', async () => {
      const { agent } = refunder();
      const { client, work } = await site(agent);
      const first = await work();
      const run = await client.start(agent, { input: 'Go' });
      const [{ id }] = await pendingOf(run);
      await first.stop();
      const handle = handleOf(client, run);
      await handle.signal('wake');
      const { connection, workflowService, options } = client.backend.engine.temporal;
      const taskQueue = { name: (await handle.describe()).taskQueue };
      const poll = () => workflowService.pollWorkflowTaskQueue({ namespace: options.namespace, taskQueue });
      await connection.withDeadline(Date.now() + 60_000, poll);

      await handle.signal('reject', { id, by: 'cy' });
      assert.equal(await run.approve(id), 'conflicting');
      assert.equal((await run.status()).pending[0].sent.by, 'cy');
    });

    it('is open again once a worker has refused the edit that was first', async () => {
      const { agent, refund, paid } = refunder();
      const strict = { ...agent, tools: [{ ...refund, input: z.object({ cents: z.number().max(1000) }) }] };
      const { remote, work } = await site(agent);
      const first = await work();
      const run = await remote.start(agent, { input: 'Go' });
      const [{ id }] = await pendingOf(run);
      await first.stop();
      assert.equal(await run.approve(id, { input: { cents: 5000 } }), 'sent');
      await work({ agents: [strict] });
      await until(async () => !(await run.status()).pending[0].sent);
      assert.equal(await run.approve(id), 'accepted');
      await run.result();
      assert.deepEqual(paid, [900]);
    });

    it('keeps its outcome, for those who may see it, until its run is erased', async () => {
      const [{ agent }, asking] = [refunder(), asker({ approval: true })];
      const { remote, client, as, work } = await site(agent, asking);
      await work();
      const user = 'user-a';
      const [approver, owner, stranger] = await Promise.all(['approver-a', user, 'user-b'].map(as));
      const waiting = async (which = agent) => {
        const run = await remote.start(which, { input: 'Go', user });
        return { own: run, id: (await pendingOf(run))[0].id };
      };
      const late = await remote.start(agent, { input: 'Go', user, limits: { wait: 1 } });
      const [rejected, cancelled, asked] = await Promise.all([waiting(), waiting(), waiting(asking)]);
      await (await approver.get(rejected.own.id)).reject(rejected.id, { reason: 'Too much' });
      await cancelled.own.cancel();
      await (await approver.get(asked.own.id)).approve(asked.id);
      await until(async () => (await asked.own.status()).pending[0]?.kind === 'response');
      assert.equal(await asked.own.reject(asked.id), 'conflicting');
      assert.equal(await (await owner.get(asked.own.id)).reject(asked.id), 'accepted');
      assert.equal(await asked.own.reject(asked.id, { kind: 'response' }), 'repeated');
      await Promise.allSettled([late, cancelled.own, asked.own].map((run) => run.result()));

      const [{ approval }] = await eventsNamed(late, 'approval_requested');
      const ids = [rejected.id, cancelled.id, asked.id, approval.id];
      const seenBy = async (one) =>
        (await one.requests({ ids })).map((seen) => `${seen.kind} ${seen.outcome} ${seen.by ?? '-'}`).sort();
      const approvals = ['approved approver-a', 'cancelled -', 'expired -', 'rejected approver-a'].map(
        (text) => `approval ${text}`,
      );
      assert.deepEqual(await seenBy(approver), approvals);
      assert.deepEqual(await seenBy(owner), [...approvals, 'response rejected user-a']);
      assert.deepEqual(await seenBy(stranger), []);
      const [newest] = await approver.requests({ decidedBy: 'approver-a', limit: 1 });
      const older = await approver.requests({ decidedBy: 'approver-a', before: newest.cursor });
      assert.deepEqual([newest.id, ...older.map(({ reason }) => reason)], [asked.id, 'Too much']);
      await assert.rejects(stranger.requests({ decidedBy: 'approver-a' }), { code: 'forbidden' });
      await assert.rejects(remote.requests({}), /ids or decidedBy/);

      await late.message('Hello', { id: 'm1' });
      await remote.forget(user);
      const { db } = client.backend.engine.store.sql;
      for (const table of ['requests', 'messages'])
        assert.deepEqual(await db.selectFrom(table).selectAll().execute(), []);
    });

    it('is found among more requests than a page holds', async () => {
      const { refund } = refunder();
      const calls = Array.from({ length: 120 }, (_, cents) => ({ name: 'refund', input: { cents } }));
      const agent = caller(calls, { tools: [refund] });
      const { remote, as, work } = await site(agent);
      await work();
      const ids = (await pendingOf(await remote.start(agent, { input: 'Go' }), 120)).map(({ id }) => id);
      assert.equal((await (await as('approver-a')).requests({ ids })).length, 120);
    });
  });

  describe(`a repeat, on ${name}`, () => {
    it('of a message changes nothing: with no worker, in a later execution, and after the end', async () => {
      const agent = asker();
      const { remote, client, work } = await site(agent);
      const run = await remote.start(agent, { input: 'Go' });
      const say = () => run.message('Hurry', { id: 'm1' });
      assert.deepEqual((await Promise.all([say(), say()])).sort(), ['repeated', 'sent']);
      await assert.rejects(run.message('Other', { id: 'm1' }), { code: 'conflict' });
      await work();
      const [{ id }] = await pendingOf(run);
      // Signals that mean nothing still make the history large. At 4 MB, the run continues as new.
      for (let count = 0; count < 18; count++) await handleOf(client, run).signal('noise', 'x'.repeat(250_000));
      await handleOf(client, run).signal('provide', { key: 'k', value: 1 });
      await until(async () => (await historiesOf(client, run)).length > 1);
      assert.equal(await say(), 'repeated');
      assert.equal(await run.message('Next', { id: 'm2' }), 'accepted');
      await run.cancel();
      const texts = (await eventsNamed(run, 'message_received')).map(({ content }) => content);
      assert.deepEqual([texts, (await run.status()).unread], [['Hurry', 'Next'], ['Next']]);
      assert.equal(await say(), 'repeated');
      await assert.rejects(run.result(), { code: 'cancelled' });
      for (const _ of [1, 2]) assert.equal(await run.message('Late', { id: 'm3' }), 'stale');
      assert.equal((await remote.requests({ ids: [id] }))[0].outcome, 'cancelled');
    });

    it('of a request whose answer was lost has one effect, and a fork stays the same as its source moves on', async () => {
      const agent = scripted(({ messages }) => (messages.length < 3 ? { calls: [{ name: 'ask' }] } : 'Done'), {
        tools: [tool({ name: 'ask' })],
      });
      const { url, remote, work } = await site(agent);
      await work();
      let posts = 0;
      async function lossy(address, init) {
        const response = await fetch(address, init);
        if (init.method === 'POST' && ++posts % 2) throw new Error('The line broke.');
        return response;
      }
      const run = await (await connect({ url, apiKey: KEY, fetch: lossy })).start(agent, { input: 'Go' });
      const [{ id }] = await pendingOf(run);
      await run.message('Hurry');
      await run.fork({ message: 'Instead' });
      assert.deepEqual([posts, (await remote.list()).length], [6, 2]);

      const source = await remote.get(run.id);
      const once = unique();
      const fork = await source.fork({ id: once, message: 'Again' });
      await source.respond(id, 'Yes');
      assert.equal((await source.result()).steps, 2);
      assert.equal((await eventsNamed(source, 'message_received')).length, 1);
      assert.equal((await source.fork({ id: once, message: 'Again' })).id, fork.id);
      assert.deepEqual((await fork.status()).fork, { run: run.id, step: 1 });
      await assert.rejects(source.fork({ id: once, message: 'Other' }), { code: 'conflict' });
      await assert.rejects(source.fork({ model: 'gpt6' }), { code: 'invalid_input', message: /"gpt6".*custom\// });
    });
  });

  describe(`a summary, on ${name}`, () => {
    it('says what a run was asked and by whom, and that it was cancelled, before any worker does', async () => {
      const agent = parrot();
      const { remote, as, work } = await site(agent);
      const [admin, user] = await Promise.all(['admin-a', 'user-a'].map(as));
      const chat = { session: 'chat', user: 'user-a' };
      const first = await admin.start(agent, { ...chat, input: 'Hello' });
      const files = [new File([PNG], 'cat.png')];
      const second = await remote.start(agent, { ...chat, input: ' ', files });
      const third = await remote.start(agent, { ...chat, input: 'Never mind' });
      await third.cancel();
      assert.deepEqual(pick(await first.status(), 'input', 'by', 'position', 'stopping'), [
        'Hello',
        'admin-a',
        1,
        undefined,
      ]);
      assert.deepEqual(pick(await third.status(), 'state', 'stopping'), ['queued', true]);

      await work();
      await Promise.all([second.result(), assert.rejects(third.result(), { code: 'cancelled' })]);
      assert.equal((await eventsOf(first))[0].by, 'admin-a');
      assert.deepEqual(pick(await second.status(), 'title', 'input'), ['cat.png', undefined]);
      assert.deepEqual(pick(await third.status(), 'state', 'stopping'), ['cancelled', undefined]);
      await remote.sessions.clear('chat');
      assert.deepEqual(pick((await user.sessions.list())[0], 'agent', 'title', 'cleared'), [agent.id, 'Hello', 3]);

      await remote.memories.add('user-%', 'Likes tea');
      await remote.memories.add('other', 'Likes tea');
      assert.deepEqual((await admin.users({ prefix: 'user-' })).sort(), ['user-%', 'user-a']);
      assert.deepEqual(await admin.users({ prefix: 'user-%' }), ['user-%']);
      assert.equal((await admin.users({ after: 'other', limit: 1 })).length, 1);
      await assert.rejects(user.users(), { code: 'forbidden' });
    });

    it('links a failed run with its retry and its fork', async () => {
      const agent = caller([{ name: 'noop' }], { tools: [tool({ name: 'noop', run: () => 'ok' })] });
      const { remote, work } = await site(agent);
      await work();
      const run = await remote.start(agent, { input: 'Count', limits: { steps: 1 } });
      await assert.rejects(run.result(), { code: 'step_limit' });
      assert.equal((await run.status()).retryable, true);
      const [retry, fork] = [await run.retry(), await run.fork()];
      assert.deepEqual(pick(await run.status(), 'retryable', 'retriedAs'), [false, retry.id]);
      assert.deepEqual(pick(await retry.status(), 'title', 'retryOf'), ['Count', run.id]);
      assert.deepEqual(pick(await fork.status(), 'title', 'fork'), ['Count', { run: run.id, step: 1 }]);
    });
  });
}
