import assert from 'node:assert/strict';
import { agent } from 'perdure';
import { evaluate, evaluation, fromRuns, scriptedModel } from 'perdure/testing';
import { assertAccessible, browse } from '../support/browser.ts';
import { project, worker } from '../support/engine.ts';
import { apiOver, KEY, signedIn } from '../support/http.ts';
import { ended } from '../support/runs.ts';
import { calling, spy } from '../support/stage.ts';

const PHONE = { width: 360, height: 740 };

/** Refunds each order, or refuses those that `refuses` matches. */
function support(refuses = /^$/) {
  const script = ({ messages }) => {
    if (messages.at(-1).results) return 'Refunded';
    return refuses.test(messages.at(-1).text) ? 'No <b>way</b>' : calling('refund');
  };
  return agent({ id: 'support', model: scriptedModel(script), tools: [spy('refund')] });
}

const scorers = { right: ({ output, expected }) => output === expected };

async function site() {
  const config = await project({ agents: [support()] });
  const { client } = await worker(config);
  const { url } = await apiOver(client);
  return { config, client, url, page: await browse(`${url}/#key=${KEY}`) };
}

describe('the Evals page', () => {
  it('shows scores over time and two versions side by side, down to their runs', async () => {
    const { config, client, url, page } = await site();
    await page.getByRole('link', { name: 'Evals' }).click();
    await page.getByText('No evals yet').waitFor();
    const cases = [1, 2, 3].map((order) => ({ input: `Order ${order}`, expected: 'Refunded' }));
    const tools = { refund: () => Promise.reject(new Error('Declined')) };
    const version = (label, tested) =>
      evaluate(config, evaluation({ name: 'refunds', agent: tested, cases, scorers, tools }), { label });
    await version('first', support());
    const second = await version('second', support(/Order 2/));
    const { runs, toolErrors } = (await client.stats()).total;
    assert.deepEqual([runs, toolErrors], [0, {}]);

    await page.reload();
    await page.getByRole('link', { name: /^first · .*right 1\.00/ }).waitFor();
    await assertAccessible(page);
    await page.getByRole('link', { name: /^second · .*right 0\.67/ }).click();
    await page.getByText('"right" failed 1 of 3 checks.').waitFor();
    await page.getByRole('row', { name: /^right .* 1\.00 0\.67 −0\.33 .* within chance/ }).waitFor();
    assert.equal(await page.locator('.case').count(), 1);
    await page.getByText('right 1.00 → 0.00').click();
    const side = (name) => page.getByRole('group', { name });
    await side('Baseline').getByText('Refunded').waitFor();
    await side('This eval').getByText('No <b>way</b>').waitFor();
    await assertAccessible(page);

    await side('This eval').getByRole('link', { name: 'Open the run' }).click();
    await page.getByRole('link', { name: second.id }).waitFor();
    assert.ok(page.url().endsWith(second.results[1].runs[0]));
    await page.goBack();
    await side('Baseline').getByRole('link', { name: 'Open the run' }).click();
    await page.locator('.call').getByText('stand-in', { exact: true }).waitFor();
    await page.goBack();
    await side('Baseline').getByText('Refunded').waitFor();

    await page.setViewportSize(PHONE);
    await page.emulateMedia({ colorScheme: 'dark' });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
    await assertAccessible(page);
    await page.getByRole('combobox', { name: 'Baseline' }).selectOption('No baseline');
    await page.getByRole('columnheader', { name: 'Mean' }).waitFor();
    await page.getByRole('button', { name: 'Delete' }).click();
    await page.getByRole('button', { name: 'Delete eval' }).click();
    await page.getByText('The eval is deleted.').waitFor();
    await page.goto(`${url}/#/evals/${second.id}`);
    await page.getByText('There is no such eval').waitFor();
    assert.deepEqual(page.faults, []);
  });

  it('gets a run as a case with one click, which only an operator is offered', async () => {
    const { config, client, url, page } = await site();
    const run = await ended(client, 'support', { input: 'Order 7', tenant: 'acme' });
    await page.goto(`${url}/#/runs/${run.id}`);
    await page.getByRole('button', { name: 'Save as case' }).click();
    await page.getByRole('button', { name: 'Expected answer' }).click();
    await page.getByRole('textbox', { name: 'Expected answer' }).fill('No <b>way</b>');
    await page.getByRole('button', { name: 'Save', exact: true }).click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });

    const backtest = evaluation({ agent: support(/Order/), cases: fromRuns({ saved: true }), scorers });
    const { id, state } = await evaluate(config, backtest);
    assert.equal(state, 'passed');
    await page.goto(`${url}/#/evals/${id}`);
    await page.locator('.case', { hasText: 'Order 7' }).click();
    await page.getByRole('group', { name: 'The stored run' }).getByText('Refunded').waitFor();
    await page.getByRole('link', { name: 'Open the stored run' }).click();
    await page.getByRole('button', { name: 'Saved as case' }).click();
    await page.getByRole('button', { name: 'Save as case' }).waitFor();
    assert.deepEqual(await client.list({ saved: true }), []);

    const admin = await browse(`${url}/#key=${signedIn({ user: 'boss', tenant: 'acme', admin: true })}`);
    await admin.getByRole('link', { name: 'Overview' }).waitFor();
    await admin.goto(`${url}/#/runs/${run.id}`);
    await admin.getByRole('button', { name: 'Good answer' }).waitFor();
    assert.equal(await admin.getByText(/Evals|Save as case/).count(), 0);
  });
});
