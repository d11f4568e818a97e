import assert from 'node:assert/strict';
import { agent, flow, tool } from 'perdure';
import { exportRun, replay, scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { checkLive } from '../../workers/deploy/check.ts';
import { pendingOf, project, serve, unique, worker } from '../support/engine.ts';
import { clientOf } from '../support/resources.ts';

const effects = [];

/** `changes` make another version of the same flow. Its agent and inner flow are not in any config. */
function shop(id, { first = 'open', instructions = 'Read.', approval = false, cents = z.number(), more, total } = {}) {
  const reader = agent({ id: 'reader', instructions, model: scriptedModel(() => (effects.push('model'), 'Read')) });
  const inner = flow({ id: 'inner', run: (_, f) => f.map(['a', 'b'], (text) => f.call(reader, text)) });
  const pay = tool({ name: 'pay', input: z.object({ cents }), approval, run: () => effects.push('pay') });
  return flow({
    id,
    async run(_, f) {
      await f.step(first, () => void effects.push(first));
      const [read] = await Promise.all([f.call(inner), f.call(pay, { cents: 5 }), f.sleep(1)]);
      const answer = await f.call(flow({ id: 'asker', run: (_input, own) => own.ask(more?.question ?? 'Well?') }));
      if (more?.step) void f.step('extra', () => effects.push('extra'));
      return total ?? { read, answer, paid: await f.waitFor('paid') };
    },
  });
}

describe('replaying an exported flow', () => {
  const id = unique('shop');
  let recording;
  before(async () => {
    const client = await serve(shop(id));
    const run = await client.start(id, { input: {} });
    await run.provide('paid', 7);
    await run.respond((await pendingOf(run))[0].id, 'Yes');
    await run.result();
    const exported = await exportRun(client, run.id);
    recording = JSON.parse(JSON.stringify(exported));
  });
  const withoutHistories = () => ({ ...recording, runs: recording.runs.map((run) => ({ ...run, histories: [] })) });

  it('follows it and its unlisted subagents, and runs no step', async () => {
    const before = effects.length;
    assert.partialDeepStrictEqual(await replay({ agents: [shop(id)] }, recording), {
      steps: 2,
      calls: 9,
      histories: 5,
    });
    assert.equal(effects.length, before);
  });

  for (const [changes, says] of [
    [{ first: 'other' }, /was "open", and its code now asks for "other"/],
    [{ instructions: 'Skim.' }, /The instructions differ/],
    [{ approval: true }, /The approval rule differs for pay/],
    [{ cents: z.number().min(10) }, /The call pay .* is judged differently/],
    [{ total: 1 }, /returns before it/],
    [{ more: { question: 'So?' } }, /flow "asker" was "ask"/],
  ]) {
    it(`finds that ${says.source}`, () =>
      assert.rejects(replay({ agents: [shop(id, changes)] }, withoutHistories()), says));
  }

  it('works after Temporal has forgotten the run', async () => {
    const brief = flow({ id: unique('brief'), run: (_, f) => f.step('a', () => 1) });
    const client = await serve(brief);
    const run = await client.start(brief);
    await run.result();
    const { store } = client.backend.engine;
    const unknown = { writer: crypto.randomUUID() };
    await store.sql.write((tx) => tx.updateTable('runs').set(unknown).where('id', '=', run.id).execute());
    assert.equal((await replay({ agents: [brief] }, await exportRun(client, run.id))).histories, 0);
  });

  for (const session of [undefined, unique()]) {
    it(`follows a failure and its retry${session ? ', in a session' : ''}`, async () => {
      const [own, results] = [unique('flaky'), [() => Promise.reject(new Error('Down')), () => 2]];
      const version = (end) =>
        flow({
          id: own,
          run: async (_, f) => end((await f.step('a', () => 1)) + (await f.step('b', () => results.shift()())), f),
        });
      const client = await serve(version((sum) => sum));
      const failed = await client.start(own, { input: {}, session });
      await assert.rejects(failed.result(), { code: 'flow_error' });
      const retry = await failed.retry();
      await retry.result();
      const [first, second] = [await exportRun(client, failed.id), await exportRun(client, retry.id)];
      for (const one of [first, second]) one.runs[0].histories = [];
      for (const one of [first, second]) await replay({ agents: [version((sum) => sum)] }, one);
      await assert.rejects(replay({ agents: [version((sum) => -sum)] }, second), /The output differs/);
      await assert.rejects(replay({ agents: [version((_, f) => f.sleep('2d'))] }, second), /asks for more[^]*sleep/);
    });
  }
});

describe('the check before a deploy', () => {
  it('names the open flows that the new code would not follow, and runs no step', async () => {
    const config = await project({ agents: [shop('shop')] });
    const run = await (await worker(config)).client.start('shop', { input: {} });
    const [{ run: asker }] = await pendingOf(run);
    const before = effects.length;
    const check = async (changes) =>
      (await checkLive((await clientOf({ ...config, agents: [shop('shop', changes)] })).backend.engine)).obstacles;

    assert.deepEqual(await check({ more: { step: true } }), []);
    const [renamed, ...others] = await check({ first: 'other' });
    assert.deepEqual([renamed.run, others], [run.id, []]);
    assert.match(renamed.why, /Call 1 of the flow "shop" was "open", and its code now asks for "other"/);
    assert.partialDeepStrictEqual(await check({ more: { question: 'So?' } }), [{ run: asker }]);
    assert.equal(effects.length, before);
  });
});
