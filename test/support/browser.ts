// Chromium, with the dashboard open on a real server.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { listen } from '../../client/http/server.ts';
import { DEFAULT_LIMITS } from '../../workflows/limits.ts';
import { afterTest, serve, unique } from './engine.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

let launched;

function launch() {
  const places = process.env.PATH.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const executablePath = places.find(existsSync);
  assert.ok(executablePath, 'The browser tests need chromium on PATH.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export async function closeBrowser() {
  await (await launched)?.close();
  launched = undefined;
}

/** A page at `url`. Its `faults` are script errors, breaches of the page's policy, and requests to other origins. */
export async function browse(url, options = {}) {
  const browser = await (launched ??= launch());
  const { cookies = [], ...rest } = options;
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, ...rest });
  afterTest(() => context.close());
  await context.addCookies(cookies);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  await page.goto(url);
  return Object.assign(page, { faults });
}

/**
 * The dashboard at `route`, for a new user who may approve. `start` starts a run as that user, so the page shows
 * nothing that other tests have left on the shared worker.
 */
export async function dashboard(agents, route = '', { identity = {}, ...options } = {}) {
  const client = await serve(...agents);
  const user = unique('user');
  const authenticate = (request) =>
    request.headers.get('authorization') === `Bearer ${user}` ? { user, approver: true, ...identity } : undefined;
  const { url, close } = await listen(client, { authenticate }, { port: 0 });
  afterTest(close);
  const page = await browse(`${url}/#key=${user}`, options);
  await page.getByRole('navigation').waitFor();
  const visit = (to) => page.goto(`${url}/#/${to}`);
  await visit(route);
  afterTest(() => assert.deepEqual(page.faults, []));
  return {
    client,
    user,
    page,
    visit,
    start: (agent, more = {}) => client.start(agent, { input: 'Go', user, ...more }),
    see: (text) => page.getByText(text).first().waitFor(),
    press: (name, within = page) => within.getByRole('button', { name, exact: true }).click(),
  };
}

/** Writes the log of a finished run straight to the store, since running thousands of steps takes minutes. */
export async function longRun(client, steps, user?) {
  const { store } = client.backend.engine;
  const id = unique('long');
  const usage = { inputTokens: 900, outputTokens: 40, cachedTokens: 0, cost: 0.001 };
  const definition = { instructions: '', tools: [] };
  const facts = [
    { type: 'run_started', agent: 'counter', input: 'Count', definition, limits: DEFAULT_LIMITS, traits: {}, path: [] },
    { type: 'turn_started', content: 'Count the pages' },
    ...Array.from({ length: steps }, (_, index) => {
      const [step, call, name] = [index + 1, `${id}-${index}`, 'read'];
      const calls = [{ id: call, name, input: { page: step } }];
      return [
        { type: 'step_started', step },
        { type: 'model_replied', step, attempt: 1, model: 'scripted', text: `Reading **page ${step}**.`, calls, usage },
        { type: 'tool_started', call, name },
        { type: 'tool_finished', call, name, outcome: 'ok', output: 'word '.repeat(100) },
      ];
    }).flat(),
    { type: 'context_compacted', summary: 'Many pages were read.', dropped: 40, usage },
    { type: 'run_completed', output: 'Done', steps, usage },
  ];
  await store.runs.enqueue(id, id, { agent: 'counter', input: 'Count', user });
  const events = facts.map((fact, index) => ({ ...fact, at: Date.now() + index }));
  await store.log.append({ run: id, execution: id }, { store: store.id, after: null, events });
  return id;
}
