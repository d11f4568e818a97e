// How long the dashboard's Overview takes to open when all of 100,000 runs are in its range.
import assert from 'node:assert/strict';
import { listen } from '../../dist/server/server.js';
import { browse, closeBrowser } from '../../test/support/browser.ts';
import { query, STORES } from '../../test/support/postgres.ts';
import { median, ms, repeat, table, timed } from '../rig.ts';
import { fillStore } from '../traffic.ts';

const RUNS = Number(process.env.RUNS ?? 100_000);
const ROUNDS = 5;

export default async function overview(rig) {
  rig.onClose(closeBrowser);
  const rows = [];
  for (const [name, configure] of Object.entries(STORES)) {
    const config = { ...rig.place(), ...(await configure()) };
    const client = await rig.client(config);
    await fillStore(client.backend.engine.store, { runs: RUNS, days: 28, tenants: 200 });
    // Autovacuum would have done this while the runs came in.
    if (name === 'Postgres') await query(config.store, 'vacuum analyze');
    const { url, close } = await listen(client, {}, { port: 0, apiKey: 'bench' });
    rig.onClose(close);
    const page = await browse(`${url}/#key=bench`);
    await page.getByRole('region', { name: 'By agent' }).waitFor();

    async function open(route, selector) {
      await page.goto('about:blank');
      await page.goto(`${url}/#/${route}`, { waitUntil: 'commit' });
      const painted = await page.waitForFunction(
        (wanted) => document.querySelector(wanted) && performance.now(),
        selector,
      );
      return painted.jsonValue();
    }
    async function measure(route, selector = '.panels') {
      const times = await repeat(ROUNDS, () => open(route, selector));
      return `${ms(median(times))}, ${ms(Math.max(...times))}`;
    }
    const all = await measure('overview?range=30d');
    assert.equal(await page.locator('.panel-card header a').first().innerText(), RUNS.toLocaleString('en'));
    rows.push([
      name,
      all,
      await measure('overview?range=30d&agent=support'),
      await measure('overview?range=30d&tenant=customer-1'),
      await measure('runs?toolError=send_email&since=30d', '.list'),
      ms(median(await repeat(ROUNDS, () => timed(() => client.stats({ since: '30d' }))))),
    ]);
    await page.close();
  }
  table(
    `The Overview of ${RUNS} runs and 200 tenants: a fresh page load, median and slowest of ${ROUNDS}`,
    ['Store', 'All runs', 'One agent', 'One tenant', "A tool error's runs", '`client.stats()`, median'],
    rows,
  );
}
