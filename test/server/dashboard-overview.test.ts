import assert from 'node:assert/strict';
import { assertAccessible, browse, describeDashboard } from '../support/browser.ts';
import { pendingOf, project, unique, until, worker } from '../support/engine.ts';
import { apiOver, KEY } from '../support/http.ts';
import config from '../support/stats-agents.ts';

const AGENTS = new URL('../support/stats-agents.ts', import.meta.url);
const PHONE = { width: 360, height: 740 };

const titlesIn = async (page) => {
  await page.locator('.applied ~ .list').waitFor();
  return (await page.locator('.subject > a').allInnerTexts()).sort();
};

describeDashboard('the Overview and feedback', AGENTS, (dashboard) => {
  it("is an admin's first page, and each chart leads to its runs", async () => {
    const tenant = unique('tenant');
    const { page, start, visit, see } = await dashboard('', { identity: { admin: true, tenant } });
    await see('No runs in the last 7 days');
    const [hello, lookUp, refund, limited] = await Promise.all([
      ...['Hello', 'look_up', 'refund'].map((input) => start('support', { input, tenant })),
      start('support', { input: 'look_up look_up', tenant, limits: { steps: 1 } }),
    ]);
    await refund.approve((await pendingOf(refund))[0].id);
    await Promise.allSettled([hello, lookUp, refund, limited].map((run) => run.result()));
    await hello.feedback({ score: 0 });

    await page.getByRole('link', { name: '24 hours' }).click();
    const panel = (name) => page.getByRole('region', { name, exact: true });
    await panel('Failures').getByText('25% of runs').waitFor();
    await assertAccessible(page);
    const all = ['Hello', 'look_up', 'look_up look_up', 'refund'];
    const behind = {
      Runs: all,
      Failures: ['look_up look_up'],
      Cost: all,
      'Time to answer': ['Hello', 'look_up', 'refund'],
      'Tool errors': ['look_up', 'look_up look_up'],
      'Wait for approval': ['refund'],
      Feedback: ['Hello'],
    };
    for (const [name, titles] of Object.entries(behind)) {
      await panel(name).locator('header a').click();
      assert.deepEqual(await titlesIn(page), titles, name);
      await page.goBack();
    }

    await panel('Failures').locator('a.column').focus();
    await page.keyboard.press('Tab');
    await page.keyboard.press('Shift+Tab');
    await panel('Failures').locator('.tip', { hasText: 'step_limit 1' }).waitFor();
    await page.keyboard.press('Enter');
    assert.deepEqual(await titlesIn(page), ['look_up look_up']);
    await assertAccessible(page);
    await page.getByRole('link', { name: 'Remove the filter: Any failure' }).click();
    await page.getByRole('link', { name: 'Hello' }).waitFor();

    await page.setViewportSize(PHONE);
    await page.emulateMedia({ colorScheme: 'dark' });
    await visit('overview');
    await panel('By agent').getByRole('link', { name: 'support' }).click();
    await until(async () => (await page.getByLabel('Agent', { exact: true }).inputValue()) === 'support');
    await panel('Runs').waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
    await assertAccessible(page);
  });

  it("takes a user's thumb and comment in the chat, and shows them to an admin on the run", async () => {
    const { page, start, visit, see, press, user } = await dashboard('');
    await page.getByRole('heading', { name: 'Agents' }).waitFor();
    assert.equal(await page.getByRole('link', { name: 'Overview' }).count(), 0);
    const session = unique('chat');
    const run = await start('support', { input: 'Hello', session });
    await visit(`sessions/${session}`);
    await press('Bad answer');
    await press('Add a comment');
    await page.getByLabel('Comment').fill('Too <b>curt</b>');
    await page.reload();
    await press('Save comment');
    await see('Edit comment');
    await assertAccessible(page);

    const admin = await dashboard(`runs/${run.id}`, { identity: { admin: true } });
    await admin.see('Too <b>curt</b>');
    await admin.press('Good answer');
    await admin.see('Add a comment');
    const scores = async () => (await run.status()).feedback.map(({ by, score }) => [by, score]);
    assert.deepEqual(await scores(), [
      [user, 0],
      [admin.user, 1],
    ]);
    await press('Bad answer');
    await page.getByRole('button', { name: 'Bad answer', pressed: false }).waitFor();
    assert.deepEqual(await scores(), [[admin.user, 1]]);
  });
});

describe('the dashboard, with the API key', () => {
  it('starts a run and a chat in a tenant, and shows the Overview by tenant', async () => {
    const { client } = await worker(await project(config));
    const { url } = await apiOver(client);
    const page = await browse(`${url}/#key=${KEY}`);
    await page.getByRole('link', { name: 'Choose an agent' }).click();
    await page.getByRole('link', { name: 'support' }).click();
    await page.getByLabel('Tenant').fill('acme');
    async function sayHello() {
      await page.getByLabel('Message support').fill('Hello');
      await page.getByRole('button', { name: 'Start run' }).click();
      await page.getByRole('button', { name: 'Good answer' }).waitFor();
    }
    await sayHello();
    await page.goBack();
    await page.getByRole('button', { name: 'New chat' }).click();
    await page.getByText('Chat with support').waitFor();
    await sayHello();

    await page.getByRole('link', { name: 'Overview' }).click();
    await page.getByRole('row', { name: /^acme 2 0%/ }).waitFor();
  });
});
