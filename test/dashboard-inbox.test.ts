import assert from 'node:assert/strict';
import { agent, tool } from '../index.ts';
import { scriptedModel } from '../testing.ts';
import { closeBrowser, dashboard } from './support/browser.ts';
import { eventsOf, pendingOf, unique } from './support/engine.ts';
import { caller, parrot } from './support/http.ts';

/** An agent that calls `send` with `input`, which needs approval. */
function sender(input, sent = []) {
  const send = tool({ name: 'send', input: { type: 'object' }, approval: true, run: (given) => sent.push(given) });
  const model = scriptedModel([{ calls: [{ name: 'send', input }] }, 'Done.']);
  return agent({ id: unique('sender'), model, tools: [send] });
}

describe("the dashboard's inbox", () => {
  after(closeBrowser);

  it('shows hidden characters, and an edit of one field leaves the others exact', async () => {
    const input = { to: 'invoice\u202Efdp.exe', body: 'one\r\ntwo\u{E0041}', copies: 1, options: { track: false } };
    const sent = [];
    const mailer = sender(input, sent);
    const { page, see, press, start } = await dashboard([mailer], 'inbox');
    await see('Nothing waits for you');
    const run = await start(mailer);
    await see('characters that are invisible');
    assert.deepEqual(await page.locator('mark').allInnerTexts(), ['U+202E', 'U+000D', 'U+E0041']);
    await press('Edit');
    assert.equal(await page.getByLabel('to', { exact: true }).inputValue(), '"invoice\\u202efdp.exe"');
    await page.getByLabel('copies').fill('2');
    await press('Edit as JSON');
    await press('Approve with changes');
    await run.result();
    assert.deepEqual(sent, [{ ...input, copies: 2 }]);
  });

  it('shows the whole of a very large input, and rejects with a reason', async () => {
    const mailer = sender({ body: 'word '.repeat(60_000), bcc: 'the last field' });
    const { page, see, press, start, user, visit } = await dashboard([mailer]);
    const run = await start(mailer);
    await pendingOf(run);
    await visit('inbox');
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    assert.ok((await page.locator('.request').textContent()).includes('the last field'));
    await press('Reject');
    await page.keyboard.type('Too long');
    await press('Confirm rejection');
    await see('Nothing waits for you');
    const { by, reason } = (await eventsOf(run)).find(({ type }) => type === 'approval_rejected');
    assert.deepEqual({ by, reason }, { by: user, reason: 'Too long' });
  });

  it('says when someone else decided first', async () => {
    const sent = [];
    const mailer = sender({}, sent);
    const { page, see, press, start, visit } = await dashboard([mailer]);
    const run = await start(mailer);
    const [{ id }] = await pendingOf(run);
    await visit('inbox');
    await page.route('**/approve', async (route) => {
      await run.reject(id, { by: 'ops' });
      await route.continue();
    });
    await press('Approve');
    await see('Someone else decided the other way first');
    assert.deepEqual(sent, []);
  });

  it('approves a whole run, answers a question and provides a key, on a phone', async () => {
    const ask = tool({ name: 'ask' });
    const publish = tool({ name: 'publish', waitFor: ['channel'], run: (_, { memory }) => memory.get('channel') });
    const model = scriptedModel([{ calls: [{ name: 'ask' }, { name: 'publish' }] }, 'Done.']);
    const writer = agent({ id: unique('writer'), model, tools: [ask, publish], approval: true });
    const { page, see, press, start, visit } = await dashboard([writer], 'inbox', {
      viewport: { width: 360, height: 740 },
    });
    const run = await start(writer, { input: 'x'.repeat(300) });
    await press('Approve');
    await page.getByLabel('Response', { exact: true }).fill('42');
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    await press('Respond');
    const key = page.getByRole('region', { name: 'publish needs a value' });
    await key.getByLabel('channel').fill('{"id": 7}');
    await key.getByLabel('Send as JSON').check();
    await press('Provide');
    const results = (await eventsOf(run)).filter(({ type }) => type === 'tool_finished');
    assert.deepEqual(
      results.map(({ output }) => output),
      ['42', { id: 7 }],
    );

    await visit(`runs/${run.id}`);
    await see('This run has to be approved before it starts.');
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  });

  it("shows the whole of a fork's message, and offers no edit", async () => {
    const gated = parrot({ approval: true });
    const { page, press, start, visit } = await dashboard([gated]);
    const run = await start(gated);
    await run.approve((await pendingOf(run))[0].id);
    await run.result();
    const fork = await run.fork({ message: `${'x'.repeat(270_000)} the last words` });
    await pendingOf(fork);
    await visit('inbox');
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    assert.ok((await page.locator('.request').textContent()).includes('the last words'));
    assert.deepEqual(await page.locator('.request .actions button').allInnerTexts(), ['Reject', 'Approve']);
    await press('Approve');
    await fork.result();
  });

  it('lets a user who may not approve decline a question', async () => {
    const asker = caller([{ name: 'ask' }], { tools: [tool({ name: 'ask' })] });
    const { page, press, start, visit } = await dashboard([asker], 'runs', { identity: { approver: false } });
    const run = await start(asker);
    await pendingOf(run);
    await visit('inbox');
    await press('Reject');
    await page.keyboard.type('Private');
    await press('Confirm rejection');
    assert.match((await run.result()).output, /rejected it: Private/);
  });

  it('offers no decision to a user who may not approve', async () => {
    const mailer = sender({ to: 'ops' });
    const { page, see, start, visit } = await dashboard([mailer], 'runs', { identity: { approver: false } });
    await pendingOf(await start(mailer));
    await visit('inbox');
    await see('Only an approver can decide this.');
    assert.equal(await page.locator('.request button').count(), 0);
  });
});
