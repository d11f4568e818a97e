import assert from 'node:assert/strict';
import { Keyring } from '../../store/encryption/keyring.ts';
import { rekeyStore } from '../../store/encryption/rekey.ts';
import { feedbackOf } from '../../store/feedback.ts';
import { openStore } from '../../store/index.ts';
import { rawStore } from '../support/cli.ts';
import { afterTest, newKey, pluck, project, worker } from '../support/engine.ts';
import { apiOver, parrot, signedIn } from '../support/http.ts';
import { STORES } from '../support/postgres.ts';

async function rated(more = {}) {
  const agent = parrot();
  const config = await project({ agents: [agent], ...more });
  const { client } = await worker(config);
  async function finish(options = {}) {
    const run = await client.start(agent, { input: 'Hello', ...options });
    await run.result();
    return run;
  }
  const rows = () => client.backend.engine.store.sql.db.selectFrom('feedback').selectAll().execute();
  return { config, client, finish, rows };
}

const said = async (run) => (await run.status()).feedback?.map(({ at: _, ...rest }) => rest);
const ids = async (client, filter) => pluck(await client.list(filter), 'id');

for (const [store, configure] of Object.entries(STORES)) {
  describe(`feedback, on ${store}`, () => {
    it('is kept for each person, filters lists, and is shown and erased for the right people', async () => {
      const { client, finish, rows } = await rated(await configure());
      const ann = { user: 'ann', tenant: 'acme' };
      const good = await finish(ann);
      const bad = await finish({ ...ann, session: 's' });
      const other = await finish({ user: 'boss' });
      const server = await apiOver(client);
      const as = (identity) => server.as(signedIn({ tenant: 'acme', ...identity }));
      const [user, boss, bob] = [await as(ann), await as({ user: 'boss', admin: true }), await as({ user: 'bob' })];

      await good.feedback({ score: 0, comment: 'Wrong' });
      await (await user.get(good.id)).feedback({ score: 0.5, by: 'boss' });
      await (await boss.get(bad.id)).feedback({ score: 0.25, comment: 'Rude \0 😠' });
      await other.feedback({ score: 1 });
      assert.deepEqual(await said(good), [{ score: 0.5, by: 'ann' }]);
      assert.deepEqual(await said(await boss.get(bad.id)), [{ score: 0.25, comment: 'Rude \0 😠', by: 'boss' }]);
      assert.deepEqual(await ids(client, { feedback: 'positive' }), [other.id, good.id]);
      assert.deepEqual(await ids(boss, { feedback: 'negative' }), [bad.id]);
      assert.deepEqual(await ids(boss, { feedback: 'any' }), [bad.id, good.id]);
      assert.deepEqual(await ids(client, { feedbackBy: 'boss' }), [other.id, bad.id]);
      const { createdAt } = await bad.status();
      assert.deepEqual(await ids(boss, { since: createdAt }), [bad.id]);
      assert.deepEqual(await ids(boss, { since: '1h', until: new Date(createdAt).toJSON() }), [good.id]);

      assert.equal(await said(await user.get(bad.id)), undefined);
      assert.deepEqual(await ids(user, { feedback: 'any' }), [good.id]);
      await assert.rejects(user.list({ feedbackBy: 'boss' }), { code: 'forbidden' });
      await assert.rejects(bob.backend.feedback(good.id, { score: 0 }), { code: 'not_found' });

      await client.forget('boss', { tenant: 'acme' });
      assert.deepEqual(await ids(client, { feedback: 'any' }), [other.id, good.id]);
      await (await user.get(good.id)).feedback({ score: null });
      assert.equal(await said(good), undefined);
      await bad.feedback({ score: 1 });
      await client.sessions.delete('s', { tenant: 'acme' });
      await other.delete();
      assert.deepEqual(await rows(), []);
    });
  });
}

describe('feedback', () => {
  it('refuses bad input, and leaves no replaced comment in the files', async () => {
    const { config, client, finish } = await rated();
    const run = await finish();
    const isInFiles = async (text) => (await rawStore(config)).includes(text);
    await run.feedback({ score: 1, comment: 'my card is 4242' });
    assert.ok(await isInFiles('my card is 4242'));

    const bad = [{}, { score: 5 }, { score: NaN }, { score: '1' }, { score: 1, coment: '' }, { score: 1, by: ' ' }];
    bad.push({ score: 1, comment: 'x'.repeat(10_001) }, { score: null, comment: 'Why' });
    for (const own of [client, await (await apiOver(client)).as()]) {
      for (const options of bad) await assert.rejects(own.backend.feedback(run.id, options), { code: 'invalid_input' });
      for (const filter of [{ feedback: 'bad' }, { since: '7' }, { until: '2026-02-30' }])
        await assert.rejects(own.list(filter), { code: 'invalid_input' });
    }

    await run.feedback({ score: 1 });
    assert.deepEqual(await said(run), [{ score: 1 }]);
    assert.ok(!(await isInFiles('my card is 4242')));
  });

  it('has its comment encrypted, and rekeyed', async () => {
    const [old, fresh] = [newKey(), newKey()];
    const { config, finish, rows } = await rated({ encryptionKey: old });
    const run = await finish();
    await run.feedback({ score: 0, comment: 'Private' });
    assert.match((await rows())[0].comment, /^aes:/);

    const keyring = new Keyring([fresh, old]);
    const store = await openStore(config.store, keyring);
    afterTest(() => store.close());
    await rekeyStore(store.sql, keyring.ids[0]);
    assert.ok((await rows())[0].comment.startsWith(`aes:${keyring.ids[0]}:`));
    assert.equal((await feedbackOf(store.sql, await store.runs.get(run.id)))[0].comment, 'Private');
  });
});
