import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Context } from '@temporalio/activity';
import { block, guard, OutcomeUnknown, tool } from 'perdure';
import { exportRun, replay } from 'perdure/testing';
import { z } from 'zod';
import { eventsOf, pendingOf, project, until, unique, worker, workerProcess } from '../support/engine.ts';
import { staged } from '../support/flows.ts';
import { ownWorker } from '../support/own-worker.ts';
import { postgresUrl } from '../support/postgres.ts';
import { clientOf, listen } from '../support/resources.ts';
import { named } from '../support/runs.ts';
import {
  aborted,
  call,
  calling,
  checkedServer,
  eventsNamed,
  handleOf,
  historyText,
  latch,
  outcomesOf,
  stage,
} from '../support/stage.ts';

const input = z.looseObject({ order: z.string().default('7') });
const shipping = ({ taskQueue }, more?) =>
  tool({ name: 'ship', input, workflow: { type: 'ship', taskQueue }, ...more });
const charging = ({ taskQueue }, more?) =>
  tool({ name: 'charge', input, activity: { type: 'charge', taskQueue }, ...more });

const [PLAIN, WAIT] = ['{ "input": {} }', '{ "input": { "wait": true } }'];

/** Calls the first tool with the `input` in the run's input, and answers with the start of the result. */
const relay = ({ step, messages, tools }) =>
  step ? messages.at(-1).text.slice(0, 300) : calling(call(tools[0], JSON.parse(messages[0].text).input));

/** The handle of the user's workflow for the run's first call, once that has begun. */
async function begun(own, run, options?) {
  await until(() => own.notes.length > 0);
  for await (const event of run.events(options))
    if (event.type === 'tool_started' && !event.child) return own.temporal.workflow.getHandle(event.call);
}

async function ends(made, given, outcome, text) {
  const run = await (await stage(relay, { tools: [made] })).start(JSON.stringify({ input: given }));
  assert.match((await run.result()).output, text);
  assert.deepEqual(await outcomesOf(run), [outcome], `For ${JSON.stringify(given)}`);
}

const statusOf = async (handle) => (await handle.describe()).status.name;

/** Resets the run to the end of its `index`th workflow task. */
async function reset(client, run, index) {
  const { events } = await handleOf(client, run).fetchHistory();
  const { eventId } = events.filter((event) => event.workflowTaskCompletedEventAttributes).at(index);
  await client.backend.engine.temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: run.id },
    workflowTaskFinishEventId: eventId,
    requestId: unique(),
  });
}

describe("a tool that is the user's own workflow or activity", () => {
  it('is refused with bad options', () => {
    const workflow = { type: 'ship', taskQueue: 'own' };
    const refused = (options, message) => assert.throws(() => tool({ name: 'ship', ...options }), message);
    refused({ workflow, run() {} }, /both workflow and run/);
    refused({ workflow, activity: workflow }, /both workflow and activity/);
    refused({ activity: workflow, quick: true, idempotent: true }, /both activity and quick/);
    refused({ workflow: { type: 'ship' } }, /workflow.taskQueue must be text/);
    refused({ workflow: { ...workflow, queue: 'own' } }, /queue/);
    refused({ workflow: 'ship' }, /workflow/);
    refused({ activity: { ...workflow, heartbeatTimeout: 'soon' } }, /heartbeatTimeout must be a duration/);
    refused({ workflow, retries: 2 }, /idempotent/);
  });

  it('runs what was approved, in order, replays, and is erased', async () => {
    const own = await ownWorker({ activities: { charge: async ({ order }) => own.notes.push(`charged ${order}`) } });
    const { start, client, agent, lastResults } = await stage([calling('ship', 'charge'), 'Done'], {
      tools: [shipping(own, { approval: true }), charging(own)],
    });
    const run = await start();
    const [{ id }] = await pendingOf(run);
    assert.deepEqual(own.notes, []);
    await run.approve(id, { input: { order: '8' } });
    await run.result();
    assert.deepEqual(own.notes, [{ order: '8' }, 'charged 7']);
    assert.match(lastResults()[0].text, /"shipped":"8"/);
    await replay({ agents: [agent] }, await exportRun(client, run.id));

    await run.delete();
    await until(() =>
      statusOf(handleOf(client, `${id}.tool`))
        .then(Boolean, () => false)
        .then((found) => !found),
    );
    assert.equal(await statusOf(handleOf(client, id)), 'COMPLETED');
  });

  it('tells a failure from an unknown outcome, and doubts only the second', async () => {
    const tries = [];
    async function charge({ order }) {
      tries.push(order);
      if (order === 'slow') return new Promise((resolve) => setTimeout(resolve, 1500));
      if (order === 'flaky' && tries.filter((one) => one === order).length > 1) return 'Charged';
      throw order === 'lost' ? new OutcomeUnknown('No answer') : new Error('Declined');
    }
    const own = await ownWorker({ activities: { charge } });
    await Promise.all([
      ends(shipping(own), { fail: 'Stock' }, 'error', /Out of stock/),
      ends(shipping(own), { fail: 'OutcomeUnknown' }, 'unknown', /may or may not/),
      ends(shipping(own, { timeout: '1s' }), { wait: true }, 'unknown', /timed out/i),
      ends(shipping(own, { timeout: '1s', readOnly: true }), { wait: true }, 'error', /timed out/i),
      ends(charging(own), { order: 'bad' }, 'error', /Declined/),
      ends(charging(own), { order: 'lost' }, 'unknown', /No answer/),
      ends(charging(own, { timeout: '1s' }), { order: 'slow' }, 'unknown', /timeout|timed out/i),
      ends(charging(own, { idempotent: true, retries: 1 }), { order: 'flaky' }, 'ok', /Charged/),
      ends(charging({ taskQueue: unique() }, { timeout: '1s' }), {}, 'error', /no worker took it/),
    ]);
    assert.deepEqual(tries.sort(), ['bad', 'flaky', 'flaky', 'lost', 'slow']);
  });

  it('has an unknown outcome whenever the failure may have come after the effect', async () => {
    const url = await listen(({ url: path, socket }) => {
      if (path === '/closed') socket.end();
      if (path === '/reset') socket.resetAndDestroy();
    });
    const keys = [];
    async function charge({ order }) {
      if (order === 'huge') return 'x'.repeat(2_200_000);
      if (order?.startsWith('/'))
        await fetch(url + order, order === '/silent' ? { signal: AbortSignal.timeout(50) } : {});
      const isFirstTry = order === 'twice' && keys.push(Context.current().info.activityId) === 1;
      throw isFirstTry ? new OutcomeUnknown('No answer') : new Error('Declined');
    }
    const own = await ownWorker({ activities: { charge } });
    const deployed = await ownWorker({
      activities: { charge: () => (void deployed.stop(), Context.current().cancelled) },
    });
    const half = shipping(own, { workflow: { type: 'halfShip', taskQueue: own.taskQueue } });
    const retried = { idempotent: true, retries: 1 };
    const cases = [
      ...['huge', '/closed', '/reset', '/silent'].map((order) => [charging(own), { order }, 'unknown', /may not/]),
      [charging(deployed), {}, 'unknown', /shutting down/],
      [charging(own, retried), { order: 'twice' }, 'unknown', /No answer/],
      [half, { taskQueue: unique() }, 'unknown', /may not/],
      [half, { wrap: 'OutcomeUnknown' }, 'unknown', /Half done/],
      [half, { wrap: 'Stock' }, 'error', /Half done/],
      [shipping(own, { ...retried, timeout: '1s' }), { wait: true }, 'unknown', /timed out/i],
      [shipping(own, retried), { fail: 'Stock' }, 'error', /Out of stock/],
    ];
    const results = await Promise.allSettled(cases.map((each) => ends(...each)));
    assert.deepEqual(
      results.flatMap(({ reason }) => reason?.message ?? []),
      [],
    );
    assert.deepEqual(keys, [keys[0], keys[0]]);
    assert.equal(own.notes.filter(({ fail }) => fail).length, 1);
  });

  it('has the same id when a person lets a flow make the call again', async () => {
    const keys = [];
    async function charge() {
      if (keys.push(Context.current().info.activityId) === 1) throw new OutcomeUnknown('No answer');
    }
    const own = await ownWorker({ activities: { charge } });
    const run = await (await staged((f) => f.call(charging(own), {}))).start();
    await run.approve((await pendingOf(run))[0].id);
    await run.result();
    assert.deepEqual(keys, [keys[0], keys[0]]);
  });

  it('needs approval after its workflow was terminated', async () => {
    const own = await ownWorker();
    const asked = calling(call('ship', { wait: true }));
    const run = await (await stage([asked, asked], { tools: [shipping(own)] })).start();
    await (await begun(own, run)).terminate();
    assert.match((await pendingOf(run))[0].reason, /may or may not/);
    assert.equal(own.notes.length, 1);
  });

  it('is not working time, for its run or the parent of that', async () => {
    const own = await ownWorker();
    const server = await checkedServer([calling(call('ship', { wait: true })), 'Shipped']);
    const shipper = named({ model: server.model('openai'), tools: [shipping(own)] });
    const { start, client } = await stage([calling(call(shipper.id, { task: 'Go' })), 'Done'], { agents: [shipper] });
    const run = await start();
    const workflow = await begun(own, run);
    const { runs } = client.backend.engine.store;
    const states = async () => (await runs.tree(run.id)).map((row) => runs.stateOf(row));
    await until(async () => (await states()).every(({ checkAt }) => checkAt === undefined));
    assert.equal((await run.status()).state, 'running');
    const child = handleOf(client, runs.stateOf(await runs.get(run.id)).calls[0].child);
    await until(async () => (await child.describe()).raw.pendingActivities.length === 0);
    await workflow.signal('go');
    assert.equal((await run.result()).output, 'Done');
  });

  it('is cancelled when its run is cancelled, terminated or deleted', async () => {
    const stopped = [];
    async function charge() {
      const context = Context.current();
      const beat = setInterval(() => context.heartbeat(), 20);
      own.notes.push('charging');
      await aborted(context.cancellationSignal).finally(() => (clearInterval(beat), stopped.push('charge')));
    }
    const own = await ownWorker({ activities: { charge } });
    for (const [made, end] of [
      [shipping(own), 'cancel'],
      [shipping(own), 'terminate'],
      [shipping(own), 'delete'],
      [charging(own), 'cancel'],
    ]) {
      const { start, client } = await stage(relay, { tools: [made] });
      own.notes.length = 0;
      const run = await start(WAIT);
      const workflow = await begun(own, run);
      if (end === 'delete') await run.delete({ force: true });
      else {
        await handleOf(client, run)[end]();
        await assert.rejects(run.result());
        assert.deepEqual(await outcomesOf(run), ['unknown']);
      }
      await until(async () => (made.workflow ? (await statusOf(workflow)) === 'CANCELLED' : stopped.length));
    }
  });

  it('starts once, however its run is reset', async () => {
    const { opened, open } = latch();
    const own = await ownWorker({ activities: { charge: () => (own.notes.push('charging'), opened) } });
    const { start, client } = await stage(relay, { tools: [charging(own)] });
    const run = await start(PLAIN);
    const { workflowId } = await begun(own, run);
    // The second task is the one that starts the call.
    await reset(client, run, 1);
    open('Charged');
    assert.equal((await run.result()).output, 'Charged');

    const workflowExecution = { workflowId: `${workflowId}.tool` };
    await own.temporal.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution });
    await reset(client, run, 1);
    assert.equal((await handleOf(client, run).result()).output, 'Charged');
    assert.deepEqual(own.notes, ['charging']);
  });

  it('starts once if its worker is killed just before or after the start, and ends on another worker', async () => {
    const [own, server] = [await ownWorker(), await checkedServer(relay)];
    const config = await project({ store: await postgresUrl() });
    const module = join(import.meta.dirname, '../support/stalling-agents.ts');
    const spawn = (more?) => workerProcess(module, config, { ...server.env, OWN_QUEUE: own.taskQueue, ...more });
    const first = await spawn({ STALL: 'yes' });
    const client = await clientOf(config);
    const runs = await Promise.all([1, 2].map(() => client.start('shipper', { input: PLAIN })));
    await until(() => first.output.match(/Stalled/g)?.length === 2 && own.notes.length === 1);
    await first.kill();
    await spawn();
    for (const run of runs) assert.deepEqual(await outcomesOf(run), ['ok']);
    assert.equal(own.notes.length, 2);
  });

  it('is stopped if it starts just after its run was terminated or deleted', async () => {
    const [own, { opened, open }] = [await ownWorker(), latch()];
    const [held, started] = [[], []];
    async function startWithDetails(given, next) {
      if (given.workflowType !== 'toolCall') return next(given);
      held.push(given);
      await opened;
      // A worker that has heard of the run's end sends no start. This one has not heard yet.
      const start = Context.current().client.withAbortSignal(new AbortController().signal, () => next(given));
      return start.finally(() => started.push(given.options.workflowId));
    }
    const agent = named({ model: (await checkedServer(relay)).model('openai'), tools: [shipping(own)] });
    const config = await project({ agents: [agent] });
    config.temporal.interceptors = { client: { workflow: [{ startWithDetails }] } };
    const { client } = await worker(config);
    const [terminated, deleted] = await Promise.all([1, 2].map(() => client.start(agent, { input: WAIT })));
    await until(() => held.length === 2);
    await handleOf(client, terminated).terminate();
    await Promise.all([assert.rejects(terminated.result()), deleted.delete({ force: true })]);
    open();
    const statuses = () => Promise.all(started.map((id) => statusOf(handleOf(client, id)).catch(() => 'gone')));
    await until(async () => (await statuses()).sort().join() === 'TERMINATED,gone');
  });

  it("keeps a large result, and what a guard removes, out of the run's history", async () => {
    const own = await ownWorker();
    const secret = guard({
      name: 'secret',
      result: ({ output }) => (output.shipped ? block('It is secret.') : undefined),
    });
    const { start, client } = await stage(relay, { tools: [shipping(own)], guards: [secret] });
    const [large, blocked] = [await start('{ "input": { "size": 1900000 } }'), await start(PLAIN)];
    assert.match((await large.result()).output, /^y{300}$/);
    const [{ output }] = await eventsNamed(large, 'tool_finished');
    assert.equal((await large.load(output)).length, 1_900_000);
    assert.ok((await handleOf(client, large).describe()).historySize < 100_000);
    assert.match((await blocked.result()).output, /It is secret/);
    assert.doesNotMatch(historyText(await handleOf(client, blocked).fetchHistory()), /shipped/);
    assert.doesNotMatch(JSON.stringify(await eventsOf(blocked)), /shipped/);
  });

  it('is called by a flow, which continues as new while it waits', async () => {
    const own = await ownWorker();
    const { start, client } = await staged(async (f, step) => {
      const shipped = [1, 2].map((order) => f.call(shipping(own), { order: String(order), wait: true }));
      await f.waitFor('go');
      await step('after');
      return Promise.all(shipped);
    });
    const run = await start();
    await until(() => own.notes.length === 2);
    // Signals are the quickest way to a long history.
    const handle = handleOf(client, run);
    const { runId } = await handle.describe();
    for (let sent = 0; sent < 2000; sent += 100)
      await Promise.all(Array.from({ length: 100 }, () => handle.signal('noise')));
    await until(async () => (await handle.describe()).runId !== runId);
    await run.provide('go', true);

    const { runs } = client.backend.engine.store;
    const [first, second] = runs.stateOf(await runs.get(run.id)).calls.map(({ id }) => handleOf(client, id));
    await first.signal('go');
    await until(async () => !runs.stateOf(await runs.get(run.id)).calls.some(({ id }) => id === first.workflowId));
    await run.cancel();
    await until(async () => (await statusOf(second)) === 'CANCELLED');
    const ended = (await eventsNamed(run, 'tool_finished')).filter(({ name }) => name === 'ship');
    assert.deepEqual(
      ended.map(({ outcome }) => outcome),
      ['ok', 'unknown'],
    );
    assert.deepEqual([ended[0].output, own.notes.length], [{ shipped: '1' }, 2]);
  });

  it('is not started with an input that Temporal cannot carry', async () => {
    const own = await ownWorker();
    const padded = z.object({}).transform(() => ({ order: 'x'.repeat(2_200_000) }));
    const { run } = await stage(relay, { tools: [shipping(own, { input: padded })] });
    assert.match((await run(PLAIN)).output, /not run. Its input is 22\d{5} bytes/);
  });
});
