import assert from 'node:assert/strict';
import { tool } from 'perdure';
import { z } from 'zod';
import { assertAccessible, browse } from '../support/browser.ts';
import { pendingOf, unique, until } from '../support/engine.ts';
import { dropCache, staged } from '../support/flows.ts';
import { api, caller } from '../support/http.ts';
import { handleOf } from '../support/stage.ts';

describe('a flow over HTTP', () => {
  it('is listed and answered, takes values only from an admin, and refuses chats and forks', async () => {
    const { flow } = await staged(async (f) => [await f.ask('How many?', z.number()), await f.waitFor('paid')]);
    const above = caller([], { agents: [flow] });
    const { send, as } = await api(flow, above);
    const key = unique('user');
    const [user, admin] = [await as(key), await as('admin-a')];
    assert.partialDeepStrictEqual(await user.agents(), [{ id: flow.id, flow: true, models: [] }]);

    const { status, body } = await send(`POST /agents/${flow.id}/run?wait=30`, { key, body: {} });
    assert.equal(status, 202);
    assert.partialDeepStrictEqual(body.pending, [{ flow: true, schema: { type: 'number' } }]);
    const run = await user.get(body.id);
    await assert.rejects(run.provide('paid', 'early'), { code: 'forbidden' });
    await assert.rejects((await user.start(above.id, { input: 'Go' })).provide('paid', 1), { code: 'forbidden' });
    await assert.rejects(run.fork({}), /is a flow/);
    await run.respond(body.pending[0].id, 3);
    await until(async () => (await run.status()).pending[0]?.kind === 'memory');
    await assert.rejects(run.provide('paid', 'forged'), { code: 'forbidden' });
    assert.deepEqual(await user.list({ decidable: true }), []);
    await (await admin.get(run.id)).provide('paid', 'real');
    assert.deepEqual((await run.result()).output, [3, 'real']);

    const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hi' }] }];
    const chat = await send(`POST /agents/${flow.id}/chat`, { key, body: { id: unique(), messages } });
    assert.match(chat.body.error.message, /is a flow, and has no conversation/);
    assert.throws(() => flow.chat(), /is a flow/);
  });

  it("takes any answer to a tool that was approved first, whatever the tool's input schema", async () => {
    const sign = tool({ name: 'sign', input: z.object({ page: z.number() }), approval: true });
    const run = await (await staged((f) => f.call(sign, { page: 1 }))).start();
    const [{ id }] = await pendingOf(run);
    await run.approve(id);
    await until(async () => (await run.status()).pending[0]?.kind === 'response');
    await run.respond(id, 'Signed');
    assert.equal((await run.result()).output, 'Signed');
  });

  it('needs approval to be called again by a chat reply that replaces the one which called it', async () => {
    const { flow, ran } = await staged((_, step) => step('pay'));
    const above = caller([{ name: flow.id, input: { task: 'Pay' } }], { agents: [flow] });
    const { client } = await api(above);
    const session = unique();
    await (await client.start(above, { input: 'Go', session })).result();
    const again = await client.start(above, { input: 'Go', session, chat: { replaces: 1 } });
    assert.match((await pendingOf(again))[0].reason, /has since been replaced/);
    assert.deepEqual(ran, ['pay']);
    await again.cancel();
  });

  it('says on the runs above it, and in the Temporal Web UI, that it has diverged', async () => {
    let name = 'first';
    const inner = await staged(async (f, step) => [await step(name), await f.waitFor('go')]);
    const middle = await staged((f) => f.call(inner.flow));
    const top = caller([{ name: middle.flow.id, input: { task: 'Go' } }], { agents: [middle.flow] });
    const { client } = await api(top);
    const run = await client.start(top, { input: 'Go' });
    const [{ run: own }] = await pendingOf(run);
    name = 'other';
    dropCache();
    await (await client.get(own)).provide('go', 1);

    const handle = handleOf(client, run);
    assert.equal((await until(async () => (await handle.query('status')).diverged && run.status())).state, 'waiting');
    assert.match((await run.status()).diverged, /was "first", and its code now asks for "other"/);
    assert.match((await handle.query('__temporal_workflow_metadata')).currentDetails, /was "first"/);
    name = 'first';
    await run.result();
    assert.equal((await run.status()).diverged, undefined);
  });
});

describe('the dashboard, for a flow', () => {
  it('starts it, shows its calls and progress, and answers it with a form', async () => {
    const { flow } = await staged(async (f, step) => {
      await step('open account');
      const each = (n) => (n === 14 ? f.ask('What limit?', z.object({ limit: z.number().min(5) })) : step('page'));
      const pages = await f.map(Array(15).keys(), each, { name: 'pages' });
      return { ...pages[14], paid: await Promise.race([f.waitFor('payment'), f.sleep('2d')]) };
    });
    const { url } = await api(flow);
    const page = await browse(`${url}/#key=${unique('admin')}`);
    const see = (text) => page.getByText(text).first().waitFor();
    const press = (name) => page.getByRole('button', { name, exact: true }).click();
    await page.getByRole('navigation').first().waitFor();
    await page.goto(`${url}/#/agents/${flow.id}`);
    await press('Start run');

    await see('14 of 15');
    await see('14 more calls');
    await page.getByLabel('limit').fill('1');
    await press('Respond');
    await page.locator('[aria-invalid=true]').waitFor();
    await assertAccessible(page);
    assert.equal(await page.getByText(/^(Steps|Fork|Send)$/).count(), 0);
    await page.getByLabel('limit').fill('7');
    await press('Respond');
    await see('for 2 days');
    await page.getByRole('textbox', { name: 'payment' }).fill('cash');
    await press('Provide');
    await page.getByRole('heading', { name: 'Output' }).waitFor();
    assert.deepEqual(page.faults, []);
  });
});
