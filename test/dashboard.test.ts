import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { dashboardAsset } from '../client/dashboard/index.ts';
import { createHandler } from '../client/http/handler.ts';
import { listen } from '../client/http/server.ts';
import { agent } from '../index.ts';
import { scriptedModel } from '../testing.ts';
import { browse, closeBrowser, dashboard } from './support/browser.ts';
import { afterTest, serve, tempFolder, unique, until } from './support/engine.ts';

const echo = () =>
  agent({
    id: unique('echo'),
    model: scriptedModel(({ messages }) => `I have ${messages.length} messages.`),
  });

describe('the dashboard', () => {
  after(closeBrowser);

  it('serves only its own files, under a policy that allows no other origin', async () => {
    const policy = (await dashboardAsset('/')).headers.get('content-security-policy');
    assert.match(policy, /default-src 'none'.*frame-ancestors 'none'/);
    assert.doesNotMatch(policy, /unsafe|http|\*/);
    for (const path of ['/index.ts', '/../index.ts', '/constructor'])
      assert.equal(await dashboardAsset(path), undefined);
  });

  it('takes the key out of its link, shares it with a new tab, and asks for one after signing out', async () => {
    const { url, link, close } = await listen(
      await serve(),
      { root: tempFolder() },
      { port: 0, apiKey: '', generateKey: true },
    );
    afterTest(close);
    const page = await browse(link);
    await page.getByRole('navigation').waitFor();
    assert.equal(page.url(), `${url}/#/`);
    const tab = await page.context().newPage();
    await tab.goto(`${url}/#/runs`);
    await tab.getByRole('button', { name: 'Sign out' }).click();
    await page.getByLabel('API key').fill('wrong');
    await page.keyboard.press('Enter');
    await page.getByText('The key is not valid.').waitFor();
    await page.getByLabel('API key').fill(link.split('#key=')[1]);
    await page.keyboard.press('Enter');
    await page.getByRole('navigation').waitFor();
    assert.deepEqual(page.faults, []);
  });

  it('works under a base path, for a user who is known by a cookie', async () => {
    const authenticate = (request) => (request.headers.get('cookie') === 'who=ops' ? { user: 'ops' } : undefined);
    const handler = createHandler(await serve(), { authenticate, basePath: '/tools/agents' });
    const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false }));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    afterTest(() => server.close());
    const origin = `http://127.0.0.1:${server.address().port}`;
    const page = await browse(`${origin}/tools/agents/#/memories`, {
      cookies: [{ name: 'who', value: 'ops', url: origin }],
    });
    await page.getByText('Nothing is remembered about ops').waitFor();
    assert.deepEqual(page.faults, []);
  });

  it('chats in a session, and deletes it', async () => {
    const chatty = echo();
    const { page, see, press, client, user } = await dashboard([chatty], `agents/${chatty.id}`);
    await press('New chat');
    await see(`Chat with ${chatty.id}`);
    for (const count of [1, 3]) {
      await until(async () => (await page.getByRole('textbox').inputValue()) === '');
      await page.getByRole('textbox').fill('Hello');
      await page.keyboard.press('Enter');
      await see(`I have ${count} messages.`);
    }
    await until(async () => (await client.list({ user, state: 'completed' })).length === 2);
    await page.getByRole('navigation').getByRole('link', { name: 'Sessions' }).click();
    await page.getByRole('link', { name: 'chat-' }).click();
    await see('I have 3 messages.');
    await press('Delete');
    await press('Delete session');
    await see('No sessions here');
    assert.deepEqual(await client.list({ user }), []);
  });

  it('filters runs, and names a run that does not exist', async () => {
    const [one, other] = [echo(), echo()];
    const { page, see, start, visit } = await dashboard([one, other], 'runs');
    await see('No runs yet');
    await Promise.all([one, other].map(async (each) => (await start(each, { input: `For ${each.id}` })).result()));
    await page.getByLabel('Agent').selectOption(other.id);
    await page.reload();
    await see(`For ${other.id}`);
    assert.equal(await page.locator('tbody tr').count(), 1);
    await page.getByLabel('State').selectOption('failed');
    await see('No runs match');
    await visit('runs/missing');
    await page.getByRole('alert').getByText('missing').waitFor();
  });

  it("adds, edits and erases a user's memories", async () => {
    const { page, see, press, client, user } = await dashboard([], 'memories');
    await page.getByRole('textbox').fill('Likes tea');
    await press('Add');
    await press('Edit');
    await page.getByRole('dialog').getByRole('textbox').fill('Likes coffee');
    await press('Save');
    await page.getByRole('dialog').waitFor({ state: 'hidden' });
    assert.deepEqual(
      (await client.memories.list(user)).map(({ text }) => text),
      ['Likes coffee'],
    );
    await press('Erase');
    await press('Erase', page.getByRole('dialog'));
    await see('Nothing is remembered');
    assert.deepEqual(await client.memories.list(user), []);
  });
});
