// Chromium, with the dashboard open on a real server.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { listen } from '../../client/http/server.ts';
import { DEFAULT_LIMITS } from '../../workflows/limits.ts';
import { afterTest, serve, unique } from './engine.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

const DESKTOP = { width: 1360, height: 860 };

const signedIn = new Map();
let launched;
let served;
let kept;

function launch() {
  const places = process.env.PATH.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const executablePath = places.find(existsSync);
  assert.ok(executablePath, 'The browser tests need chromium on PATH.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export async function closeBrowser() {
  await (await launched)?.close();
  await (await served)?.close();
  launched = served = kept = undefined;
}

/** A page whose `faults` are script errors, breaches of its policy, and requests to other origins than that of `url`. */
async function watchedPage(url) {
  const browser = await (launched ??= launch());
  const context = await browser.newContext({ viewport: DESKTOP });
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  return Object.assign(page, { faults });
}

/** A page at `url`, with cookies and storage of its own. */
export async function browse(url, { cookies = [] } = {}) {
  const page = await watchedPage(url);
  afterTest(() => page.context().close());
  await page.context().addCookies(cookies);
  await page.goto(url);
  return page;
}

/**
 * The dashboard at `route`, for a new user who may approve. `start` starts a run as that user, so the page shows
 * nothing that other tests have left on the shared worker. Tests share the tab too, since a new one costs a process.
 */
export async function dashboard(agents, route = 'runs', { identity = {}, viewport = DESKTOP } = {}) {
  const authenticate = (request) => signedIn.get(request.headers.get('authorization'));
  // The browser and the worker start side by side.
  const [client] = await Promise.all([serve(...agents), (launched ??= launch())]);
  const { url } = await (served ??= listen(client, { authenticate }, { port: 0 }));
  const page = await (kept ??= watchedPage(url));
  const user = unique('user');
  signedIn.set(`Bearer ${user}`, { user, approver: true, ...identity });
  afterTest(async () => {
    await page.unrouteAll();
    // A page of the same origin keeps the process, and ends the dashboard's streams.
    await page.goto(`${url}/dashboard.css`);
    assert.deepEqual(page.faults.splice(0), []);
  });

  const visit = (to) => page.goto(`${url}/#/${to}`);
  await page.setViewportSize(viewport);
  await page.goto(`${url}/#key=${user}`);
  await page.getByRole('navigation').waitFor();
  await visit(route);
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
