// Chromium, with the dashboard open on a real server.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { DEFAULT_LIMITS } from '../../core/limits.ts';
import { connect } from '../../entry/client.ts';
import { listen } from '../../server/server.ts';
import { startWorker } from '../../workers/worker.ts';
import { afterTest, project, unique, workerProcess } from './engine.ts';
import { postgresUrl } from './postgres.ts';
import { WORKER_OPTIONS } from './tuning.ts';

const NAMES = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'];

const DESKTOP = { width: 1360, height: 860 };

const signedIn = new Map();
let launched;

function launch() {
  const places = NAMES.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const executablePath = places.find(existsSync);
  assert.ok(executablePath, 'The browser tests need chromium on PATH.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export async function closeBrowser() {
  await (await launched)?.close();
  launched = undefined;
}

/** A page whose `faults` are script errors, breaches of its policy, and requests to other origins than that of `url`. */
async function watchedPage(url) {
  const browser = await (launched ??= launch());
  // With no GPU, an animation keeps a core busy.
  const context = await browser.newContext({ viewport: DESKTOP, reducedMotion: 'reduce' });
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

/** A server for `client`, and the tabs of its tests. They share the tabs, since a new one costs a process. */
async function siteFor(client) {
  const authenticate = (request) => signedIn.get(request.headers.get('authorization'));
  // The browser and the server start side by side.
  const [server] = await Promise.all([listen(client, { authenticate }, { port: 0 }), (launched ??= launch())]);
  return { client, server, tabs: [] };
}

/**
 * The dashboard at `route`, for a new user who may approve. `start` starts a run as that user, so the page shows
 * nothing that other tests have left. Each call in a test is another person, in a browser with storage of its own.
 */
async function open({ client, server: { url }, tabs }, route = 'runs', { identity = {}, viewport = DESKTOP } = {}) {
  const page = tabs.pop() ?? (await watchedPage(url));
  const user = identity.user ?? unique('user');
  signedIn.set(`Bearer ${user}`, { user, approver: true, ...identity });
  afterTest(async () => {
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    // A page of the same origin keeps the process, and ends the dashboard's streams.
    await page.goto(`${url}/dashboard.css`);
    await page.evaluate(() => [localStorage, sessionStorage].forEach((storage) => storage.clear()));
    await page.emulateMedia({ colorScheme: 'light' });
    tabs.push(page);
    assert.deepEqual(page.faults.splice(0), []);
  });

  const visit = (to) => page.goto(`${url}/#/${to}`);
  await page.setViewportSize(viewport);
  await page.goto(`${url}/#key=${user}`);
  await page.getByRole('navigation').first().waitFor();
  await visit(route);
  return {
    client,
    url,
    user,
    page,
    visit,
    /** The server no longer takes this person's key. */
    revoke: () => signedIn.delete(`Bearer ${user}`),
    start: (agent, more = {}) => client.start(agent, { input: 'Go', user, ...more }),
    see: (text) => page.getByText(text).first().waitFor(),
    press: (name, within = page) => within.getByRole('button', { name, exact: true }).click(),
  };
}

/** Each starts a worker, and resolves with what stops it. */
const SETUPS = {
  'on SQLite': {
    place: () => project(),
    async startWorker(_module, config) {
      const running = await startWorker(config, WORKER_OPTIONS);
      return () => running.stop();
    },
  },
  'on Postgres, with a worker of its own': {
    place: async () => project({ store: await postgresUrl() }),
    async startWorker(module, config) {
      // It ends with this process at the latest.
      const { kill } = await workerProcess(module, config, {}, () => {});
      return () => kill('SIGTERM');
    },
  },
};

/**
 * Runs `tests(dashboard, worker)` in each setup. `module` is the URL of a file whose default export is `{ agents }`.
 * The worker may be another process, so a test learns what a tool did from the run's events.
 * `dashboard(route, { identity, viewport })` is `open` above. A worker that a test stops is back for the next.
 */
export function describeDashboard(title, module, tests) {
  // The setups share one browser, which takes seconds to start.
  after(closeBrowser);
  for (const [name, setup] of Object.entries(SETUPS)) {
    describe(`${title}, ${name}`, () => {
      let config, site, running;
      const worker = {
        start: () => (running ??= setup.startWorker(String(module), config)),
        async stop() {
          const stop = await running;
          running = undefined;
          await stop?.();
        },
      };
      before(async () => {
        config = { ...(await import(String(module))).default, ...(await setup.place()) };
        [site] = await Promise.all([connect(config).then(siteFor), worker.start()]);
      });
      beforeEach(worker.start);
      after(async () => {
        // A tool that still runs would hold up the worker's stop.
        for (const { id } of await site.client.list({ state: 'running' })) await site.client.backend.cancel(id);
        await Promise.all(site.tabs.map((page) => page.context().close()));
        await Promise.all([site.server.close(), worker.stop()]);
        await site.client.close();
      });
      tests((route?, options?) => open(site, route, options), worker);
    });
  }
}

/** Lets requests that match reach the server, and holds their answers until `release()`. `held` waits for the first. */
export async function delayAnswers(page, pattern, { method }: { method?: string } = {}) {
  const [first, released] = [Promise.withResolvers(), Promise.withResolvers()];
  afterTest(released.resolve);
  await page.route(pattern, async (route) => {
    if (method && route.request().method() !== method) return route.fallback();
    const response = await route.fetch();
    first.resolve();
    await released.promise;
    await route.fulfill({ response });
  });
  return { held: first.promise, release: released.resolve };
}

/**
 * Lets POSTs that match reach the server, and drops the first `times` answers, or all until `restore()`.
 * The client sends again by itself, so a person sees a failure only if those answers are lost too.
 */
export async function dropAnswers(page, pattern, { times = Infinity } = {}) {
  const first = Promise.withResolvers();
  await page.route(pattern, async (route) => {
    if (route.request().method() !== 'POST' || times-- <= 0) return route.fallback();
    await route.fetch();
    await route.abort('connectionreset');
    first.resolve();
  });
  return { dropped: first.promise, restore: () => void (times = 0) };
}

/** Fails on what axe-core calls serious or critical, in the page as it is now. */
export async function assertAccessible(page) {
  // A script tag would break the page's policy.
  await page.evaluate(`void (window.axe || (() => { ${axe.source} })())`);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ['violations'] }));
  const faults = violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html}\n${failureSummary}`));
  assert.deepEqual(faults, []);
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
