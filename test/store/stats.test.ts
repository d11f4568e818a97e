import assert from 'node:assert/strict';
import { connect } from '../../entry/client.ts';
import { periodsOf } from '../../util/periods.ts';
import { perdure, projectFolder, rawStore } from '../support/cli.ts';
import { afterTest, eventsOf, newKey, pendingOf, pluck, project, until, worker } from '../support/engine.ts';
import { apiOver, signedIn } from '../support/http.ts';
import { STORES } from '../support/postgres.ts';
import { ended } from '../support/runs.ts';
import { eventsNamed, handleOf, reset } from '../support/stage.ts';
import config from '../support/stats-agents.ts';
import { restoredPlace, VARIANTS } from '../upgrade/fixtures.ts';

const sum = (values) => values.reduce((total, value) => total + value, 0);
const counts = (names) =>
  Object.fromEntries([...Map.groupBy(names, String)].map(([name, { length }]) => [name, length]));

function timing(times) {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share) => sorted.find((_, index) => (index + 1) / sorted.length >= share) ?? null;
  return { count: times.length, median: at(0.5), p95: at(0.95) };
}

/** What a run's events and those of its subagents say, worked out without the state or the store's figures. */
async function factsOf(client, summary) {
  const events = await eventsOf(await client.get(summary.id), { follow: false });
  const ofType = (pattern) => events.filter(({ type }) => pattern.test(type));
  const calls = new Map(ofType(/^model_replied/).flatMap((reply) => reply.calls.map((call) => [call.id, call])));
  // The other events with a usage only repeat what these have.
  const spent = ofType(/^(model_|context_|output_|guard_|tool_finished)/)
    .filter(({ usage, call }) => usage && calls.get(call)?.via !== 'agent')
    .map(({ usage }) => usage);
  const last = events.findLast(({ run }) => run === summary.id);
  const decisions = ofType(/^(approval_granted|approval_rejected|call_changed)/);
  return {
    ...summary,
    code: /^run_(failed|terminated)/.test(last?.type) ? [last.code] : [],
    took: last?.type === 'run_completed' ? [Math.max(0, last.at - summary.createdAt)] : [],
    cost: spent.some(({ cost }) => cost === null) ? null : sum(pluck(spent, 'cost')),
    tokens: sum(spent.map(({ inputTokens, outputTokens }) => inputTokens + outputTokens)),
    errors: [...new Map(ofType(/^tool_finished/).map((event) => [event.call, event])).values()]
      .filter(({ outcome }) => outcome === 'error' || outcome === 'unknown')
      .map(({ call, name }) => (calls.get(call)?.problem ? '(invalid call)' : name)),
    waits: ofType(/^approval_requested/).flatMap(({ approval, at }) => {
      const decision = decisions.find(({ request, call }) => (request ?? call) === approval.id);
      return decision ? decision.at - at : [];
    }),
  };
}

function figuresOf(runs) {
  const all = (field) => pluck(runs, field).flat();
  const rated = (test) => runs.filter(({ feedback = [] }) => feedback.some(({ score }) => test(score))).length;
  return {
    runs: runs.length,
    states: counts(all('state')),
    failures: counts(all('code')),
    cost: Number(sum(all('cost')).toFixed(9)),
    unpriced: runs.filter(({ cost }) => cost === null).length,
    tokens: sum(all('tokens')),
    timeToAnswer: timing(all('took')),
    toolErrors: counts(all('errors')),
    approvalWait: timing(all('waits')),
    feedback: { positive: rated((score) => score >= 0.5), negative: rated((score) => score < 0.5) },
  };
}

/** Checks each figure, and the list that it leads to, against the log. Returns the totals. */
async function assertSums(client, filter = {}) {
  const stats = await client.stats(filter);
  const scope = { ...filter, since: stats.since, until: stats.until, limit: 1000 };
  const runs = await Promise.all((await client.list(scope)).map((run) => factsOf(client, run)));
  const where = (test) => figuresOf(runs.filter(test));
  assert.deepEqual(stats.total, figuresOf(runs));
  for (const { since, until: end, ...figures } of stats.periods)
    assert.deepEqual(
      figures,
      where(({ createdAt }) => createdAt >= since && createdAt < end),
    );
  for (const [key, rows] of Object.entries({ agent: stats.agents, tenant: stats.tenants })) {
    assert.equal(sum(pluck(rows, 'runs')), runs.length);
    for (const { [key]: name, ...figures } of rows)
      assert.deepEqual(
        figures,
        where((run) => (run[key] ?? '') === name),
      );
  }
  const [minTime, minCost] = [stats.total.timeToAnswer.median ?? 0, stats.total.cost / runs.length];
  async function assertList(more, test) {
    assert.deepEqual(pluck(await client.list({ ...scope, ...more }), 'id'), pluck(runs.filter(test), 'id'));
  }
  await assertList({ failure: '*' }, (run) => run.code.length);
  await assertList({ failure: 'step_limit' }, (run) => run.code[0] === 'step_limit');
  await assertList({ toolError: '*' }, (run) => run.errors.length);
  await assertList({ toolError: 'look_up' }, (run) => run.errors.includes('look_up'));
  await assertList({ minWait: 0 }, (run) => run.waits.length);
  await assertList({ minTime }, (run) => run.took[0] >= minTime);
  // A run that is working is listed by what it had spent when it last waited.
  await assertList(
    { minCost, state: 'completed' },
    (run) => run.took.length && run.cost !== null && run.cost >= minCost,
  );
  return stats.total;
}

for (const [store, configure] of Object.entries(STORES)) {
  describe(`the statistics, on ${store}`, () => {
    it('equal sums over the log, with subagents, forks, retries, a reset and deletions', async () => {
      const place = await project({ ...config, encryptionKey: newKey(), ...(await configure()) });
      const { client } = await worker(place);
      const start = (input, more) => client.start('support', { input, ...more });
      async function decided(input, decide, more) {
        const run = await start(input, more);
        await decide(run, (await pendingOf(run))[0].id);
        await run.result().catch(() => {});
        return run;
      }
      const acme = { tenant: 'acme', user: 'ann' };
      const [plain, nested, undone, limited] = await Promise.all([
        ended(client, 'support', { input: 'Hello', session: 's', ...acme }),
        decided('look_up helper then look_up refund', (run, id) => run.approve(id), acme),
        ended(client, 'support', { input: 'look_up' }),
        start('look_up', { limits: { steps: 1 }, tenant: 'globex' }),
        ended(client, 'support', { input: 'a_secret_name' }),
        ended(client, 'unpriced', { input: 'Hello' }),
        decided('refund', (run, id) => run.reject(id)),
        decided('refund', (run) => run.cancel()),
        decided('refund', (run) => handleOf(client, run).terminate()),
        start('refund').then(pendingOf),
      ]);
      await limited.result().catch(() => {});
      await (await limited.retry({ limits: { steps: 5 } })).result();
      await (await nested.fork({ step: 1 })).result();
      await plain.feedback({ score: 1 });
      await nested.feedback({ score: 0 });

      const before = await assertSums(client);
      assert.deepEqual(before.states, { completed: 8, failed: 1, cancelled: 1, terminated: 1, waiting: 1 });
      assert.deepEqual(before.toolErrors, { look_up: 4, '(invalid call)': 1 });
      assert.deepEqual([before.approvalWait.count, before.unpriced, before.cost > 0], [2, 1, true]);
      assert.ok(!(await rawStore(place)).includes('a_secret_name'));

      await reset(client, undone, 'model');
      await until(async () => (await eventsNamed(undone, 'run_completed', { follow: false })).length === 2);
      assert.ok((await assertSums(client)).cost > before.cost);
      await assertSums(client, { agent: 'support', tenant: '' });

      // The same figures come from the log alone, as they do for the runs of an earlier release.
      const counted = await assertSums(client);
      await client.backend.engine.store.sql.write(async (tx) => {
        await tx.updateTable('runs').set({ counted: '', cost: 0, tokens: 0, took: null, failure: null }).execute();
        await tx.deleteFrom('incidents').execute();
      });
      assert.deepEqual((await client.stats()).total, counted);

      const server = await apiOver(client);
      const admin = await server.as(signedIn({ ...acme, admin: true }));
      assert.equal((await assertSums(admin)).runs, 3);
      await assert.rejects((await server.as(signedIn({ ...acme, approver: true }))).stats(), { code: 'forbidden' });

      await undone.delete();
      await client.forget('ann', { tenant: 'acme' });
      assert.equal((await assertSums(client)).runs, 8);
    });
  });
}

describe('the statistics', () => {
  for (const variant of VARIANTS) {
    it(`cover what the first release stored, on ${variant}`, async () => {
      const { temporal, taskQueue } = await project();
      const client = await connect({ ...(await restoredPlace(variant)), temporal, taskQueue });
      afterTest(() => client.close());
      const { createdAt } = (await client.list({ limit: 1000 })).at(-1);
      const total = await assertSums(client, { since: createdAt, until: createdAt + 3_600_000 });
      assert.ok(
        total.tokens > 0 && total.timeToAnswer.count > 0 && total.approvalWait.count > 0,
        JSON.stringify(total),
      );
    });
  }

  it('are printed by perdure stats, which refuses a bad period', async () => {
    const { store, taskQueue, ...place } = await project(config);
    const { client } = await worker({ store, taskQueue, ...place });
    const run = await ended(client, 'support', { input: 'look_up', tenant: 'acme' });
    const folder = await projectFolder({
      'temporal.config.ts': `export default ${JSON.stringify({ store, taskQueue })}`,
    });
    const rated = await perdure(['feedback', run.id, 'down', 'No order'], folder);
    assert.equal(rated.stdout, 'Your feedback is saved.\n', rated.stderr);

    const [text, listed] = await Promise.all([
      perdure(['stats', '--since', '1h'], folder),
      perdure(['runs', '--tool-error', 'look_up', '--feedback', 'negative', '--limit', '1'], folder),
    ]);
    assert.match(text.stdout, /^support +1 +0 +\$0\.\d+ .+ 1 +- +-$[^]+^acme +1 [^]+^look_up +1$[^]+1 negative/m);
    assert.match(listed.stdout + listed.stderr, new RegExp(`${run.id}[^]+--tool-error=look_up`));
    for (const filter of [{ since: 'soon' }, { since: '1h', until: '2h' }, { timeZone: 'Mars' }, { agnet: 'support' }])
      await assert.rejects(client.stats(filter), { code: 'invalid_input' });
  });

  it("follow a time zone's days when its clocks change", () => {
    const hours = (from, zone) =>
      periodsOf(Date.parse(from), Date.parse(from) + 20 * 86_400_000, zone)
        .periods.slice(0, 3)
        .map(({ since, until: end }) => (end - since) / 3_600_000);
    assert.deepEqual(hours('2026-03-28T00:00+01:00', 'Europe/Oslo'), [24, 23, 24]);
    assert.deepEqual(hours('2026-10-24T00:00+02:00', 'Europe/Oslo'), [24, 25, 24]);
    // Here the change skips midnight.
    assert.deepEqual(hours('2026-09-05T00:00-04:00', 'America/Santiago'), [24, 23, 24]);
    assert.deepEqual(hours('2026-01-01T00:00Z', 'Asia/Kathmandu'), [18.25, 24, 24]);
  });
});
