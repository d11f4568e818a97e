import assert from 'node:assert/strict';
import { signals, statusQuery } from 'perdure/workflow';
import { z } from 'zod';
import { until, unique } from '../support/engine.ts';
import { ownWorker } from '../support/own-worker.ts';
import { calling, latch, spy, stage } from '../support/stage.ts';

/** An agent, and a user's worker whose workflows call it. */
async function caller(script, options?) {
  const [staged, own] = [await stage(script, options), await ownWorker()];
  const { taskQueue } = staged.client.backend.engine;
  const begin = (type, given, more?) => own.start(type, [staged.agent.id, { taskQueue, input: 'Go', ...given }], more);
  const ask = async (given?) => (await begin('ask', given)).result();
  return { ...staged, own, taskQueue, begin, ask };
}

const failsAs = (type, message) => (error) => {
  const cause = error.cause.cause ?? error.cause;
  assert.equal(cause.type, type);
  assert.match(cause.message, message);
  return true;
};

describe('perdure/workflow', () => {
  it('gives an answer its shape at any size that Temporal carries, and fails clearly above that', async () => {
    const answers = {
      small: { text: 'Hi' },
      large: { text: 'é'.repeat(1_040_000) },
      lookalike: { text: 'Hi', more: { $blob: 'none', preview: '' } },
      huge: { text: 'x'.repeat(2_100_000) },
    };
    const output = z.looseObject({ text: z.string() });
    const { ask, client, server, own } = await caller(({ messages }) => JSON.stringify(answers[messages[0].text]), {
      output,
    });
    const [id, huge] = [unique(), unique()];
    for (const input of ['small', 'lookalike']) assert.deepEqual(await ask({ input }), answers[input]);
    for (const _ of ['first', 'repeat']) assert.deepEqual(await ask({ id, input: 'large' }), answers.large);
    await assert.rejects(ask({ id: huge, input: 'huge' }), failsAs('answer_too_large', /completed.* 21\d{5} bytes/));
    assert.deepEqual((await (await client.get(huge)).result()).output, answers.huge);
    assert.equal(server.requests.length, 4);
    assert.doesNotMatch(own.code, /kysely|node_modules\/zod/);
  });

  it('takes a large input, and refuses at once what would stall the caller', async () => {
    const { ask } = await caller(({ system }) => system, { instructions: ({ input }) => `It has ${input.length}.` });
    assert.match(await ask({ padding: 1_900_000 }), /It has 1900000/);
    await assert.rejects(ask({ padding: 2_200_000 }), failsAs('invalid_input', /at most 2000000/));
    await assert.rejects(ask({ id: '' }), failsAs('invalid_input', /id must be text/));
    await assert.rejects(ask({ sesion: 'typo' }), failsAs('invalid_input', /sesion/));
  });

  it('has a handle that reads the status, signals and cancels', async () => {
    const refund = spy('refund', { approval: true });
    const { begin } = await caller([calling('refund'), 'Done'], { tools: [refund] });
    const steered = async (input) => (await begin('steer', { input })).result();
    assert.deepEqual(await steered('approve'), { output: 'Done', states: ['waiting', 'completed'] });
    assert.deepEqual(await steered('cancel'), { output: 'CancelledFailure', states: ['waiting', 'cancelled'] });
    assert.equal(refund.calls.length, 1);
  });

  it('cancels the run when its caller is cancelled or terminated', async () => {
    const { begin, client } = await caller([calling('refund')], { tools: [spy('refund', { approval: true })] });
    for (const end of ['cancel', 'terminate']) {
      const id = unique();
      const parent = await begin('ask', { id });
      const state = () =>
        client.get(id).then(
          async (run) => (await run.status()).state,
          () => 'absent',
        );
      await until(async () => (await state()) === 'waiting');
      await parent[end]();
      await until(async () => (await state()) === 'cancelled');
    }
  });

  it("joins the run that an earlier attempt of its caller left open, and doesn't run it again", async () => {
    const { opened, open } = latch();
    const refund = spy('refund', { run: () => opened });
    const { begin, own, server } = await caller([calling('refund'), 'Done'], { tools: [refund] });
    const retry = { initialInterval: 10, maximumAttempts: 2 };
    const parent = await begin('flaky', { id: unique(), parentClosePolicy: 'ABANDON' }, { retry });
    await until(() => own.notes.includes('joined'));
    open('Refunded');
    assert.equal(await parent.result(), 'Done');
    assert.deepEqual([refund.calls.length, server.requests.length], [1, 2]);
  });

  it('has signals and a query for a plain Temporal client', async () => {
    const answer = 'x'.repeat(40_000);
    const { own, agent, taskQueue } = await caller([calling('refund'), answer], {
      tools: [spy('refund', { approval: true })],
    });
    const handle = await own.start('agentRun', [{ agent: agent.id, input: 'Go' }], { taskQueue });
    const { id } = await until(async () => (await handle.query(statusQuery)).pending[0]);
    await handle.signal(signals.approve, { id });
    assert.equal((await handle.result()).output, answer);
  });
});
