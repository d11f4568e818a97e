import assert from 'node:assert/strict';
import { z } from 'zod';
import { agent, tool } from '../index.ts';
import { assertAccessible, closeBrowser, dashboard, longRun } from './support/browser.ts';
import { afterTest, eventsOf, pendingOf, unique, until } from './support/engine.ts';
import { compacting, scripted } from './support/http.ts';
import { modelServer } from './support/models.ts';
import { latch, png } from './support/stage.ts';

const runIdOf = (page) => decodeURIComponent(page.url().split('/runs/')[1]);

const topOf = (locator) => locator.evaluate((element) => Math.round(element.getBoundingClientRect().top));
const inView = (locator) => until(async () => (await topOf(locator)) > 0 && (await topOf(locator)) < 860);

async function loopback(script, protocol?) {
  const server = await modelServer(script);
  afterTest(server.close);
  return server.model(protocol);
}

describe('a run in the dashboard', () => {
  after(closeBrowser);

  it('starts, streams, survives a reload, takes an edited approval, and forks', async () => {
    const resume = Promise.withResolvers();
    afterTest(resume.resolve);
    async function* deltas() {
      yield 'Checking the order';
      await resume.promise;
      yield ', which is late.';
    }
    const refunds = [];
    const input = z.object({ order: z.string(), cents: z.number().max(9000) });
    const refund = tool({ name: 'refund', input, approval: true, run: (given) => refunds.push(given) });
    const model = await loopback(({ step, body }) => {
      if (step === 0) return { deltas: deltas(), calls: [{ name: 'refund', input: { order: '7', cents: 8000 } }] };
      return JSON.stringify(body).includes('In French') ? 'Remboursé.' : 'It is **refunded**.';
    });
    const support = agent({ id: unique('support'), model, tools: [refund] });
    const { page, see, press, client, user } = await dashboard([support], `agents/${support.id}`);

    await page.getByRole('textbox').fill('Refund order 7');
    await page.keyboard.press('Enter');
    await see('Checking the order');
    await page.reload();
    await see('Checking the order');
    resume.resolve();
    await see('which is late');
    assert.equal(await page.locator('.prose').innerText(), 'Checking the order, which is late.');
    assert.equal(await page.getByText('withdrawn').count(), 0);

    await press('Edit');
    await page.getByLabel('cents').fill('9001');
    await press('Approve with changes');
    await page.getByRole('alert').getByText('9000').waitFor();
    await page.getByLabel('cents').fill('4000');
    await press('Approve with changes');
    await page.locator('strong', { hasText: 'refunded' }).waitFor();
    assert.deepEqual(refunds, [{ order: '7', cents: 4000 }]);
    const original = await client.get(runIdOf(page));
    assert.equal((await eventsOf(original)).find(({ type }) => type === 'approval_granted').by, user);

    await press('Fork from step 1');
    await page.getByRole('dialog').getByLabel('Message').fill('In French');
    await press('Start fork');
    await see('Remboursé.');
    await see('Forked from step 1');
    assert.notEqual(runIdOf(page), original.id);
    assert.equal(refunds.length, 1);
  });

  it('makes a form from the input schema, and sends typed values and a picture', async () => {
    const input = z.object({
      team: z.string(),
      weeks: z.number(),
      tone: z.enum(['brief', 'long']),
      note: z.string().optional(),
    });
    const report = scripted(['Drafted.'], { input });
    const { page, see, press, client } = await dashboard([report], `agents/${report.id}`);
    await page.getByLabel('team').fill('42');
    await page.getByLabel('weeks').fill('2');
    await page.getByLabel('tone').selectOption('long');
    async function attach(name, bytes) {
      const buffer = Buffer.from(await png(bytes).bytes());
      await page.locator('input[type=file]').setInputFiles({ name, mimeType: 'image/png', buffer });
      await press('Start run');
    }
    await attach('huge.png', 6_000_000);
    await see(/is 6 MB, and the limit is [\d.]+ MB/);
    await press('huge.png');
    await attach('dot.png', 100);
    await see('Drafted.');
    const [started] = await eventsOf(await client.get(runIdOf(page)));
    assert.deepEqual(started.input, { team: '42', weeks: 2, tone: 'long' });
    await until(() => page.getByAltText('dot.png').evaluate((image) => image.naturalWidth === 1));
  });

  it('keeps what models and tools write as text', async () => {
    const markup = '<img src="/seen.png" onerror="document.title=1"><script>document.title=1</script>';
    const fetchPage = tool({
      name: 'fetch',
      run: (_, { cite }) => (cite({ source: 'javascript:void 0', title: 'A source' }), markup),
    });
    const text = `${markup}\n\n![chart](/seen.png) [click](javascript:void(0)) <b>bold</b> [docs](http://127.0.0.1/docs) The end.`;
    const reader = scripted([{ calls: [{ name: 'fetch' }] }, text], { tools: [fetchPage] });
    const { page, see, start, visit } = await dashboard([reader]);
    await visit(`runs/${(await start(reader, { input: markup })).id}`);
    await see('The end.');
    await see('A source');
    await page.locator('.call summary').click();
    assert.ok((await page.locator('.call .inside').innerText()).includes(markup));
    assert.ok((await page.locator('.prose').innerText()).includes('<b>bold</b>'));
    assert.equal(await page.locator('main :is(img, script), .prose b, a[href^=javascript]').count(), 0);
    assert.deepEqual(await page.locator('.prose a').allInnerTexts(), ['docs']);
  });

  it('nests subagents, and fetches a large result only on request', async () => {
    const dump = tool({ name: 'dump', run: () => `${'x'.repeat(300_000)} the last words` });
    const helper = scripted([{ calls: [{ name: 'dump' }] }, 'The helper is done.'], { tools: [dump] });
    const lead = scripted([{ calls: [{ name: helper.id, input: { task: 'Dig' } }] }, 'All done.'], {
      agents: [helper],
    });
    const { page, see, start, visit } = await dashboard([lead]);
    const run = await start(lead);
    await run.result();
    await visit(`runs/${run.id}`);
    await see('All done.');
    await page.locator('.call summary').click();
    await page.locator('.call').getByText('The helper is done.').waitFor();
    await page.locator('.call .call summary').click();
    const showAll = page.getByRole('button', { name: 'Show all 300 kB' });
    await showAll.waitFor();
    assert.equal(await page.getByText('the last words').count(), 0);
    await showAll.click();
    await see('the last words');

    await page.getByRole('link', { name: "Open this subagent's run" }).click();
    await page.getByRole('link', { name: run.id, exact: true }).waitFor();
    await see('The helper is done.');
  });

  it("puts a compaction before the step that it served, and counts a failed subagent's tokens", async () => {
    const reader = compacting();
    const helper = scripted([{ text: 'word '.repeat(4000) }], { onStep: () => assert.fail('Not now') });
    const lead = scripted([{ calls: [{ name: helper.id, input: { task: 'Dig' } }] }, 'It failed.'], {
      agents: [helper],
    });
    const { page, see, start, visit } = await dashboard([reader, lead]);
    const [read, led] = [await start(reader), await start(lead)];
    await Promise.all([read.result(), led.result()]);

    await visit(`runs/${read.id}`);
    await see('All read.');
    const { step } = (await eventsOf(read)).findLast((_, index, all) => all[index - 1]?.type === 'context_compacted');
    const next = page.locator('.entry:has-text("a summary in place of") + .entry .step').last();
    assert.deepEqual([await next.getAttribute('aria-label'), await page.locator('.step').count()], [`Step ${step}`, 3]);

    await visit(`runs/${led.id}`);
    await see('It failed.');
    assert.equal((await eventsOf(led)).find(({ type }) => type === 'tool_finished').outcome, 'error');
    assert.match(await page.locator('.timeline tbody tr').first().locator('td').nth(3).textContent(), /^\d[\d.]*K$/i);
  });

  it('says so when an attempt is withdrawn, or an outcome or a cost is unknown', async () => {
    const seen = Promise.withResolvers();
    afterTest(seen.resolve);
    async function* deltas() {
      yield 'A false start';
      await seen.promise;
    }
    const replies = [
      { deltas: deltas(), fault: 'drop' },
      { text: 'Charging.', calls: [{ name: 'charge' }] },
      'Unsure.',
    ];
    const charge = tool({ name: 'charge', timeout: 200, run: () => new Promise(() => {}) });
    const model = await loopback(({ index }) => replies[index], 'compatible');
    const billing = agent({ id: unique('billing'), model, tools: [charge] });
    const { page, see, start, visit } = await dashboard([billing]);
    await visit(`runs/${(await start(billing)).id}`);
    await see('A false start');
    seen.resolve();
    await see('Unsure.');
    assert.deepEqual(await page.locator('.prose').allInnerTexts(), ['Charging.', 'Unsure.']);
    await see('An attempt was withdrawn');
    await see('nobody can tell whether it took effect');
    await see('unknown: a model has no price');
    assert.ok(!(await page.locator('main').innerText()).includes('$0'));
  });

  it('takes a message and is cancelled, then follows a reset', async () => {
    const pay = tool({ name: 'pay', approval: true, run: () => 'paid' });
    const payer = scripted([{ calls: [{ name: 'pay' }] }, 'Paid.'], { tools: [pay] });
    const { page, see, press, start, visit, client } = await dashboard([payer], 'runs', { identity: { admin: true } });
    const run = await start(payer);
    await pendingOf(run);
    await visit(`runs/${run.id}`);
    await page.getByLabel('Send a message to this run').fill('Hurry up');
    await press('Send');
    await page.locator('.bubble', { hasText: 'Hurry up' }).waitFor();
    assert.equal(await page.getByRole('link', { name: 'Temporal' }).getAttribute('href'), (await run.status()).url);
    await press('Cancel run');
    await press('Cancel the run');
    await see('The run was cancelled.');
    assert.equal((await run.status()).state, 'cancelled');

    const { temporal, namespace } = client.backend.engine;
    const { events } = await temporal.workflow.getHandle(run.id).fetchHistory();
    await temporal.workflowService.resetWorkflowExecution({
      namespace,
      workflowExecution: { workflowId: run.id },
      workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
      requestId: unique(),
    });
    await see('The run was reset.');
    await page.locator('.abandoned', { hasText: 'The run was cancelled.' }).waitFor();
  });

  it('opens at the end of 5,000 steps, and pages through them with a bounded page', async () => {
    const { page, see, press, visit, client, user } = await dashboard([]);
    const id = await longRun(client, 5000, user);
    const cursors = [];
    const note = (request) =>
      request.url().includes('/events') && cursors.push(new URL(request.url()).searchParams.get('after'));
    page.on('request', note);
    afterTest(() => page.off('request', note));
    await visit(`runs/${id}`);
    await see('page 5000');
    assert.deepEqual(cursors, ['19804']);
    await see('a summary in place of 40 messages');
    await inView(page.getByText('page 5000'));

    for (const oldest of [4902, 4852, 4802, 4752]) {
      await page.evaluate(() => scrollTo(0, 0));
      const step = page.getByRole('article', {
        name: await page.locator('.step').first().getAttribute('aria-label'),
        exact: true,
      });
      const top = await topOf(step);
      await press('Show earlier');
      await see(`page ${oldest}`);
      assert.equal(await topOf(step), top);
    }
    assert.ok((await page.locator('.step').count()) <= 151);
    assert.equal(await page.getByText('page 5000').count(), 0);
    await press('Go to the start');
    await see('Count the pages');
    await press('Show later');
    await see('page 199');
    await visit(`runs/${id}?step=3217`);
    await inView(page.getByText('page 3217'));
    await page.getByRole('link', { name: 'Go to step 3300' }).click();
    await page.reload();
    await inView(page.getByText('page 3300'));
    await press('Go to the end');
    await inView(page.getByText('page 5000'));
  });

  it('follows a run past the edge of what it holds, and shows nothing false at either edge', async () => {
    const [watching, reading] = [latch(), latch()];
    const look = tool({ name: 'look', quick: true, idempotent: true, run: () => 'seen' });
    // The last step with calls has more events than the page holds.
    const sizes = [...Array.from({ length: 24 }, () => 17), 320];
    const busy = scripted(
      async ({ messages }) => {
        const done = messages.filter(({ role }) => role === 'assistant').length;
        await { 1: watching, 22: reading }[done]?.opened;
        if (done === sizes.length) return 'All seen.';
        return { text: `Round ${done + 1}.`, calls: Array.from({ length: sizes[done] }, () => ({ name: 'look' })) };
      },
      { tools: [look] },
    );
    const { page, see, press, start, visit } = await dashboard([busy]);
    const run = await start(busy);
    await visit(`runs/${run.id}`);
    await see('Round 1.');
    watching.open();
    await inView(page.getByRole('article', { name: 'Step 23' }));
    await see('Show earlier');

    await page.mouse.move(600, 400);
    await page.mouse.wheel(0, -100_000);
    await until(() => page.evaluate(() => scrollY === 0));
    const read = await page.locator('.prose').first().innerText();
    reading.open();
    await page.locator('.bar').getByText('completed').waitFor();
    await see('Show later');
    assert.equal(await page.locator('.prose').first().innerText(), read);

    const statuses = async () => [...new Set(await page.locator('.call .badge').allInnerTexts())];
    assert.deepEqual(await statuses(), ['done']);
    assert.equal(await page.locator('.call').count(), 17 * (await page.locator('.timeline tbody tr').count()));
    await visit(`runs/${run.id}?step=25`);
    await see('Round 25.');
    assert.deepEqual(await statuses(), ['done', 'continues later']);
    assert.equal(await page.getByRole('link', { name: 'Go to step 25' }).count(), 0);
    await press('Go to the end');
    await see('All seen.');
    assert.deepEqual(await statuses(), ['done']);
  });

  it("shows a provider's retries in one line, and a cut reply's estimate, on a phone", async () => {
    const back = latch();
    const order = { order: { customer: { name: 'Ann' }, lines: [{ price: { amount: 1_234_567.89 } }] } };
    const model = await loopback(async ({ index }) => {
      if (index === 0) return { calls: [{ name: 'file', input: order }] };
      if (index <= 4) return { status: 503, headers: { 'retry-after-ms': '1' } };
      await back.opened;
      return { text: 'Half a thought', fault: 'stall' };
    });
    const file = tool({ name: 'file', input: z.looseObject({}), run: () => 'filed' });
    const flaky = agent({ id: unique('flaky'), model, tools: [file] });
    const { page, see, start, visit } = await dashboard([flaky], 'runs', { viewport: { width: 360, height: 740 } });
    const run = await start(flaky);
    await visit(`runs/${run.id}`);
    await see('The provider failed 4 times. Asking again');
    assert.equal(await page.locator('.writing').getByText('503').count(), 1);
    back.open();
    await see('Half a thought');
    await run.cancel();
    await see(/^about .* tokens$/);

    await page.locator('.call summary').click();
    const boxes = (locator) => locator.evaluate((element) => [...element.getClientRects()].map(({ right }) => right));
    for (const text of [page.getByText('1234567.89', { exact: true }), page.locator('.step header').getByText(/^\$/)]) {
      const [right, ...moreLines] = await boxes(text);
      assert.deepEqual([right < 360, moreLines], [true, []]);
    }
    await assertAccessible(page);
  });

  it('keeps a list still under the pointer, and its filters, focus and place', async () => {
    const { page, see, press, client } = await dashboard([], 'runs', { identity: { admin: true } });
    const user = unique('customer');
    for (let made = 0; made < 50; made++) await longRun(client, 1, user);
    const box = page.getByLabel('User');
    await box.fill(user.slice(0, -1));
    await page.locator(`option[value="${user}"]`).waitFor({ state: 'attached' });
    await page.keyboard.press('Enter');
    await see('has to be given in full');
    await page.keyboard.type(user.at(-1));
    await page.keyboard.press('Enter');
    const links = page.locator('tbody a');
    await until(async () => (await links.count()) === 50);
    assert.equal(await page.getByRole('link', { name: 'Older' }).count(), 0);

    await links.first().hover();
    const aimedAt = await links.first().getAttribute('href');
    const newest = await longRun(client, 1, user);
    await see('Show 1 new');
    assert.equal(await links.first().getAttribute('href'), aimedAt);
    await assertAccessible(page);
    await press('Show 1 new');
    await page.locator(`tr:first-child a[href$="${newest}"]`).waitFor();

    await links.nth(40).scrollIntoViewIfNeeded();
    const top = await topOf(links.nth(40));
    await links.nth(40).click();
    await see('Count the pages');
    assert.equal(await page.locator('.crumb').getAttribute('href'), `#/runs?user=${user}`);
    await page.goBack();
    await until(async () => (await topOf(links.nth(40))) === top);
    await page.getByRole('link', { name: 'Older' }).click();
    await until(async () => (await links.count()) === 1);
  });
});
