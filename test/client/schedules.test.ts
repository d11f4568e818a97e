import assert from 'node:assert/strict';
import { msToTs } from '@temporalio/common/lib/time';
import { z } from 'zod';
import { connect } from '../../entry/client.ts';
import { agent } from '../../entry/index.ts';
import { scriptedModel } from '../../entry/testing.ts';
import { launch, perdure, projectFolder, ROOT } from '../support/cli.ts';
import { afterTest, newKey, project, serve, tempFolder, unique, until, worker } from '../support/engine.ts';
import { staged } from '../support/flows.ts';
import { checkedServer, handleOf } from '../support/stage.ts';

describe('a schedule', () => {
  const model = scriptedModel(({ messages }) => `Report on ${messages.at(-1).text}`);
  const reporter = agent({ id: unique('reporter'), model });
  const typed = agent({ id: unique('typed'), model, input: z.object({ region: z.string() }) });
  let client;
  before(async () => (client = await serve(reporter, typed)));

  async function create(options) {
    const schedule = await client.schedules.create(reporter, { id: unique('schedule'), input: 'sales', ...options });
    afterTest(() => client.schedules.delete(schedule.id).catch(() => {}));
    return schedule;
  }

  it('starts runs by itself, in its session and for its user', async () => {
    const session = unique('session');
    const { id } = await create({ every: '1s', session, user: 'u1' });
    const runs = await until(() => client.schedules.get(id).then(({ runs }) => runs.length >= 2 && runs));
    for (const run of runs) assert.equal((await (await client.get(run)).result()).output, 'Report on sales');
    assert.equal((await client.sessions.get(session)).user, 'u1');
  });

  it("hands no run's answer to the next, where erasing the first would miss it", async () => {
    const { id } = await create({ cron: '0 0 1 1 *' });
    const first = await client.get(await client.schedules.trigger(id));
    assert.equal((await first.result()).output, 'Report on sales');
    assert.doesNotMatch(JSON.stringify(await handleOf(client, first).result()), /Report on/);
  });

  it('starts a flow', async () => {
    const { flow } = await staged((_, step, { region }) => step(region));
    const { id } = await client.schedules.create(flow, { id: unique(), cron: '@yearly', input: { region: 'north' } });
    afterTest(() => client.schedules.delete(id));
    assert.equal((await (await client.get(await client.schedules.trigger(id))).result()).output, 'north');
  });

  it('reads cron in its time zone', async () => {
    const { next, cron } = await create({ cron: '30 9 * * MON-FRI', timeZone: 'asia/tokyo' });
    assert.equal(cron, '30 9 * * MON-FRI');
    assert.ok(next.length >= 5);
    for (const due of next) assert.match(new Date(due).toUTCString(), /^(Mon|Tue|Wed|Thu|Fri).* 00:30:00/);
  });

  it('is due on the days that crontab would choose', async () => {
    const { temporal, namespace } = client.backend.engine;
    // March 2098 begins on a Saturday.
    const [startTime, endTime] = ['2098-03-01', '2098-04-01'].map((day) => msToTs(Date.parse(day)));
    for (const [cron, days, timeZone] of [
      ['0 9 1,17 * MON', '1 3 10 17 24 31'],
      ['0 9 1-3 mar fri', '1 2 3 7 14 21 28'],
      ['0 9 30 2,3 7', '2 9 16 23 30'],
      ['0 9 */10 * SAT-SUN', '1'],
      ['0 9 1-7 * */3', '1 2 5'],
      ['0 9 5-20/7,31 */2 *', '5 12 19 31'],
      ['0 9 20/5 * *', '20 25 30'],
      ['0 9 * * 6-7', '1 2 8 9 15 16 22 23 29 30'],
      ['30 2 * * monday', '3 10 17 24 31', 'Europe/Paris'],
      ['0 */12 9 3 *', '9 9', 'America/New_York'],
    ]) {
      const { id: scheduleId } = await create({ cron, timeZone });
      const due = await temporal.workflowService.listScheduleMatchingTimes({
        namespace,
        scheduleId,
        startTime,
        endTime,
      });
      assert.equal(
        due.startTime.map(({ seconds }) => new Date(Number(seconds) * 1000).getUTCDate()).join(' '),
        days,
        cron,
      );
    }
  });

  it('may start as late as its longest gap after an outage, but not many runs at once', async () => {
    const hour = 3_600_000;
    for (const [options, window] of [
      [{ every: '1d' }, 24 * hour],
      [{ cron: '0 9 * * *' }, 366 * 24 * hour],
      [{ cron: '0 9 * * MON-FRI', overlap: 'allow' }, 72 * hour],
      [{ cron: '*/6 9-17 * * *', overlap: 'allow' }, hour],
    ]) {
      const { id } = await create(options);
      const handle = client.backend.engine.temporal.schedule.getHandle(id);
      await until(async () => (await handle.describe()).policies.catchupWindow === window, 10_000);
      assert.partialDeepStrictEqual(await client.schedules.get(id), { ...options, input: 'sales' });
    }
  });

  it('is paused, triggered, resumed and deleted', async () => {
    const { id } = await create({ cron: '@yearly' });
    await client.schedules.pause(id);
    await until(async () => (await client.schedules.list()).find((listed) => listed.id === id)?.paused);
    const runs = [await client.schedules.trigger(id), await client.schedules.trigger(id)];
    assert.notEqual(runs[0], runs[1]);
    assert.equal((await (await client.get(runs[1])).result()).output, 'Report on sales');
    await client.schedules.resume(id);
    assert.equal((await client.schedules.get(id)).paused, false);
    await client.schedules.delete(id);
    await assert.rejects(client.schedules.pause(id), { code: 'not_found' });
  });

  it('is refused if it could never work', async () => {
    for (const [options, message] of [
      [{}, /either cron or every/],
      [{ cron: '@daily', every: '1h' }, /either cron or every/],
      [{ cron: '0 0 9 * * *' }, /five fields/],
      [{ cron: '0 25 * * *' }, /hour is from 0 to 23/],
      [{ cron: '0 9 * * MON#2' }, /day of the week.*"MON#2"/],
      [{ cron: '0 22-2 * * *' }, /backwards/],
      [{ cron: '*/0 * * * *' }, /minute.*"\*\/0"/],
      [{ cron: '@reboot' }, /@daily.*"@reboot"/],
      [{ cron: '30 2 * * *', timeZone: 'Europe/Paris' }, /at 02:30.*clocks change/],
      [{ cron: '0 1 * 11 SUN', timeZone: 'America/New_York' }, /-11-0\d at 01:00.*clocks change/],
      [{ cron: '0 0 30 2 *' }, /never due/],
      [{ cron: '@daily', timeZone: 'Mars/Olympus' }, /time zone.*Mars/],
      [{ cron: '@daily', timezone: 'UTC' }, /no option "timezone"/],
      [{ every: '1h', timeZone: 'UTC' }, /goes with cron/],
      [{ every: '500ms' }, /whole number of seconds/],
      [{ every: '1h', overlap: 'all' }, /skip, queue or allow/],
      [{ every: '1h', input: 'x'.repeat(40_000) }, /at most 32768 bytes/],
      [{ every: '1h', limits: { step: 1 } }, /no option "step"/],
    ]) {
      await assert.rejects(create(options), { code: 'invalid_input', message });
    }
    await assert.rejects(client.schedules.create('nobody', { every: '1h' }), /no agent "nobody"/);
    await assert.rejects(client.schedules.create(typed, { every: '1h', input: { region: 7 } }), /region/);
    await assert.rejects(create({ id: (await create({ every: '1h' })).id, every: '2h' }), { code: 'conflict' });
  });

  it("is out of reach of another project's client", async () => {
    const { id } = await create({ every: '1h' });
    const other = (await worker(await project({ agents: [reporter] }))).client;
    await until(async () => (await client.schedules.list()).some((listed) => listed.id === id));
    assert.deepEqual(await other.schedules.list(), []);
    await assert.rejects(other.schedules.delete(id), { code: 'not_found' });
  });

  it('is not in the way of a project that lacks its key', async () => {
    const encryptionKey = newKey();
    await using sealed = await connect(await project({ agents: [reporter], encryptionKey }));
    const { id } = await sealed.schedules.create(reporter, { id: unique(), cron: '@yearly', input: 'sales' });
    try {
      await until(async () => (await sealed.schedules.list()).some(({ input }) => input === 'sales'));
      assert.ok((await client.schedules.list()).every((listed) => listed.id !== id));
      await assert.rejects(client.schedules.get(id), { code: 'not_found' });
    } finally {
      await sealed.schedules.delete(id);
    }
  });

  it('is managed from the command line', async () => {
    const id = unique('digest');
    const place = await projectFolder({
      'temporal.config.ts': `export default { taskQueue: '${id}', agents: [{ id: '${id}' }] };`,
    });
    const schedule = (...args) => perdure(['schedule', ...args], place);
    const created = await schedule('create', id, 'News', '--cron', '0 9 * * *', '--time-zone', 'Europe/Paris');
    assert.match(created.stdout, /at "0 9 \* \* \*" \(Europe\/Paris\), next at .*T0[78]:00/, created.stderr);
    assert.match((await schedule('trigger', id)).stdout, new RegExp(`Started run ${id}-20`));
    assert.equal(JSON.parse((await schedule('list', '--json')).stdout)[0].input, 'News');
    assert.equal((await schedule('delete', id)).stdout, `Deleted ${id}.\n`);
    assert.match(
      (await schedule('create', id, '--cron', '0 25 * * *')).stderr,
      /^The schedule "digest-\w+": cron's hour/,
    );
  });

  it('works as in the example', async () => {
    const env = (await checkedServer(['Nothing is due.'])).env;
    const ended = await launch(process.execPath, [`${ROOT}/examples/schedule.ts`], { cwd: tempFolder(), env });
    assert.equal(ended.stdout, 'Nothing is due.\n', ended.stderr);
  });
});
