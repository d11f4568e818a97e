// Read-only calls that start inside the model's activity.
import assert from 'node:assert/strict';
import { createOpenAI } from '@ai-sdk/openai';
import { block, guard } from 'perdure';
import { exportRun, replay, scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { eventsOf, pendingOf, pluck, project, serve, until, worker } from '../support/engine.ts';
import { PROTOCOLS } from '../support/models.ts';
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
  spy,
  stage,
} from '../support/stage.ts';

const reader = (name = 'look', options = {}) => spy(name, { readOnly: true, ...options });
const hasRun = (tool, times = 1) => until(() => tool.calls.length >= times);
/** A reply whose stream ends only when the tool has started. */
const heldFor = (tool, reply, times = 1) => ({ ...reply, holdUntil: () => hasRun(tool, times) });

const paid = {
  ...scriptedModel([]),
  adapter: async () => ({
    text: 'Paid for',
    reasoning: '',
    calls: [],
    stop: 'end',
    tokens: { inputTokens: 700, outputTokens: 7, cachedTokens: 0, cacheWriteTokens: 0 },
  }),
};
const spend = ({ generate }) => generate('Think', { model: paid });
const discardedBy = async (run) => (await eventsNamed(run, 'output_discarded')).map(({ usage }) => usage.inputTokens);

/** The names of the run's `model` and `tool` activities, once it has ended. */
async function activitiesOf(client, run) {
  await run.result().catch(() => {});
  const { events } = await handleOf(client, run).fetchHistory();
  const names = events.map((event) => event.activityTaskScheduledEventAttributes?.activityType.name);
  return names.filter((name) => name === 'model' || name === 'tool').join(' ');
}

describe('a read-only call', () => {
  for (const protocol of [...PROTOCOLS, 'the AI SDK']) {
    it(`starts while the reply streams, and takes no activity, with ${protocol}`, async () => {
      const look = reader('look', { run: ({ page }) => `Page ${page}` });
      const calls = [1, 2].map((page) => call('look', { page }));
      const server = await checkedServer([heldFor(look, { calls }, 2), 'Done']);
      const model = PROTOCOLS.includes(protocol)
        ? server.model(protocol)
        : createOpenAI({ baseURL: `${server.url}/v1`, apiKey: 'key' })('gpt-6-luna');
      const defined = named({ model, tools: [look] });
      const client = await serve(defined);
      const run = await client.start(defined, { input: 'Go' });
      assert.equal(await activitiesOf(client, run), 'model model');
      assert.deepEqual(pluck(await eventsNamed(run, 'tool_finished'), 'output'), ['Page 1', 'Page 2']);
      assert.equal(look.calls.length, 2);
    });
  }

  it('starts at the end of the reply if the adapter reports no calls, and runs again if it reported others', async () => {
    const look = reader('look', { run: ({ page }) => `Page ${page}` });
    const honest = scriptedModel([calling(call('look', { page: 1 })), calling(call('look', { page: 2 })), 'Done']);
    async function adapter(model, request, stream) {
      if (honest.requests.length === 1) {
        stream.onCall({ name: 'look', arguments: '{"page":9}' });
        await hasRun(look, 2);
      }
      return honest.adapter(model, request, stream);
    }
    const defined = named({ model: { ...honest, adapter }, tools: [look] });
    const client = await serve(defined);
    const run = await client.start(defined, { input: 'Go' });
    assert.equal(await activitiesOf(client, run), 'model model model');
    assert.deepEqual(pluck(await eventsNamed(run, 'tool_finished'), 'output'), ['Page 1', 'Page 2']);
  });

  it('leaves the log that its own activity would, keeps a large result out of the history, and replays', async () => {
    const page = 'x'.repeat(4000);
    async function run(input, { memory, cite }) {
      input.page = 'changed';
      await memory.add('seen', true);
      cite({ source: 'book' });
      return page;
    }
    async function logOf(options) {
      const script = [calling(call('look', { page: 1 }), 'look'), 'Done'];
      const { start, client, agent } = await stage(script, { tools: [spy('look', { run, ...options })] });
      const started = await start();
      const events = await eventsOf(started);
      assert.ok(!historyText(await handleOf(client, started).fetchHistory()).includes(page));
      await replay({ agents: [agent] }, await exportRun(client, started.id));
      const inputs = events.flatMap(({ calls = [] }) => pluck(calls, 'input'));
      return [inputs, events.map(({ type, output, sources, worked }) => [type, output, sources, typeof worked])];
    }
    assert.deepEqual(await logOf({ readOnly: true }), await logOf({ idempotent: true }));
  });

  it('has an activity of its own, and does not run again, if its result does not fit beside the reply', async () => {
    const sources = Array.from({ length: 100 }, (_, index) => ({ source: `${index}`.padEnd(2000, 'x') }));
    const look = reader('look', { run: (_, { cite }) => cite(...sources) });
    const { start, server } = await stage([calling(...Array(11).fill('look')), 'Done'], { tools: [look] });
    assert.equal((await (await start()).result()).output, 'Done');
    assert.deepEqual([server.requests.length, look.calls.length], [2, 11]);
  });

  it('sends its progress to readers after its start', async () => {
    const seen = latch();
    const look = reader('look', { run: (_, { progress }) => (progress('Half'), seen.opened) });
    const { start } = await stage([calling('look'), 'Done'], { tools: [look] });
    const types = [];
    for await (const { type } of (await start()).events()) {
      if (type.startsWith('tool_')) types.push(type);
      if (type === 'tool_progress') seen.open('Seen');
    }
    assert.deepEqual(types, ['tool_started', 'tool_progress', 'tool_finished']);
  });

  for (const [condition, options] of Object.entries({
    'it is ordered': { tools: [reader('look', { ordered: true })] },
    'a guard checks replies': { tools: [reader()], guards: [guard({ name: 'out', reply() {} })] },
    'its tool is only idempotent': { tools: [spy('look', { idempotent: true })] },
  })) {
    it(`has an activity of its own if ${condition}`, async () => {
      const { start, client } = await stage([calling('look'), 'Done'], options);
      assert.equal(await activitiesOf(client, await start()), 'model tool model');
      assert.equal(options.tools[0].calls.length, 1);
    });
  }

  it('starts early before a call with an effect, and not after one', async () => {
    const { start, client } = await stage([calling('look', 'pay', 'look'), 'Done'], { tools: [reader(), spy('pay')] });
    assert.equal(await activitiesOf(client, await start()), 'model tool tool model');
  });

  it('waits for its approval, or its memory key', async () => {
    const tools = [reader('gated', { approval: true }), reader('keyed', { waitFor: ['key'] }), reader()];
    const { start } = await stage([heldFor(tools[2], calling('gated', 'keyed', 'look')), 'Done'], { tools });
    const run = await start();
    await pendingOf(run, 2);
    assert.deepEqual(pluck(pluck(tools, 'calls'), 'length'), [0, 0, 1]);
    await run.cancel();
  });

  it('gets what its guards allow, once each, and has its result guarded', async () => {
    const checked = [];
    const pages = guard({
      name: 'pages',
      call: ({ input }) => (checked.push(input.page), input.page === 1 ? block('No.') : { page: 3 }),
      result: () => 'Masked',
    });
    const look = reader('look', { input: z.object({ page: z.number() }), run: () => 'Secret text' });
    const script = [heldFor(look, { calls: [1, 2].map((page) => call('look', { page })) }), 'Done'];
    const { start, client, lastResults } = await stage(script, { tools: [look], guards: [pages] });
    const run = await start();
    assert.equal(await activitiesOf(client, run), 'model model');
    assert.deepEqual([checked, look.calls, lastResults()[1].text], [[1, 2], [{ page: 3 }], 'Masked']);
    assert.deepEqual(pluck(await eventsNamed(run, 'guard_checked'), 'verdict'), ['blocked', 'replaced', 'replaced']);
    assert.ok(!historyText(await handleOf(client, run).fetchHistory()).includes('Secret text'));
  });

  for (const [limits, code, outcomes] of [
    [{ toolCalls: 2 }, 'tool_call_limit', ['ok', 'ok', 'not_started']],
    [{ tokens: 5000 }, 'budget_limit', ['not_started', 'not_started', 'not_started']],
  ]) {
    it(`does not run past the ${code}`, async () => {
      const look = reader();
      const reply = { ...calling('look', 'look', 'look'), usage: { input: 10, output: 5000 } };
      const run = await (await stage([reply], { tools: [look], limits })).start();
      await assert.rejects(run.result(), { code });
      assert.deepEqual(await outcomesOf(run), outcomes);
      assert.equal(look.calls.length, outcomes.filter((outcome) => outcome === 'ok').length);
    });
  }

  it('starts while the reply streams if the budget has room for the longest reply', async () => {
    const look = reader();
    const options = { tools: [look], limits: { tokens: 5000 }, settings: { maxTokens: 100 } };
    const { start, client } = await stage([heldFor(look, calling('look')), 'Done'], options);
    assert.equal(await activitiesOf(client, await start()), 'model model');
  });

  it('is discarded with a request that fails, and what it spent counts', async () => {
    let spent = false;
    const look = reader('look', {
      async run({ page }, context) {
        if (page === 2) return 'Kept';
        await spend(context);
        spent = true;
        return aborted(context.signal);
      },
    });
    const first = await checkedServer([
      { calls: [call('look', { page: 1 })], holdUntil: () => until(() => spent), fault: 'drop' },
    ]);
    const second = await checkedServer([calling(call('look', { page: 2 })), 'Done']);
    const model = [first.model(), second.model()];
    const defined = named({
      model,
      tools: [look],
      guards: [guard({ name: 'calls', call() {} })],
      limits: { steps: 1 },
    });
    const run = await (await serve(defined)).start(defined, { input: 'Go' });
    assert.deepEqual(pluck(await eventsNamed(run, 'tool_finished'), 'output'), ['Kept']);
    assert.deepEqual([await discardedBy(run), (await eventsNamed(run, 'guard_checked')).length], [[700], 1]);
  });

  it('is discarded with a reply that turns out to be a refusal', async () => {
    let spent = false;
    const look = reader('look', { run: (_, context) => spend(context).then(() => (spent = true)) });
    const reply = { ...calling('look'), holdUntil: () => until(() => spent), stop: 'refusal' };
    const run = await (await stage([reply], { tools: [look], protocol: 'anthropic' })).start();
    await assert.rejects(run.result(), { code: 'model_refused' });
    assert.deepEqual([await outcomesOf(run), await discardedBy(run)], [[], [700]]);
  });

  it('is stopped by a cancel while the reply streams, and what it spent counts', async () => {
    let signal;
    const look = reader('look', { run: (_, context) => spend(context).then(() => aborted((signal = context.signal))) });
    const run = await (await stage([{ ...calling('look'), fault: 'stall' }], { tools: [look] })).start();
    await until(() => signal);
    await run.cancel();
    assert.deepEqual([await outcomesOf(run), await discardedBy(run), signal.aborted], [[], [700], true]);
  });

  it('has an activity of its own when its step is tried again, since it may be what ended the worker', async () => {
    const look = reader();
    const server = await checkedServer(({ index, step }) =>
      step > 0 ? 'Done' : { ...calling('look'), ...(index === 0 && { fault: 'stall' }) },
    );
    const defined = named({ model: server.model(), tools: [look] });
    const config = await project({ agents: [defined] });
    const first = await worker(config);
    const { id } = await first.client.start(defined, { input: 'Go' });
    await hasRun(look);
    await first.stop();
    const { client } = await worker(config);
    assert.equal(await activitiesOf(client, await client.get(id)), 'model tool model');
  });

  it("has an activity of its own once its tool has blocked the worker's thread", async () => {
    const freeze = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2600);
    const frozen = reader('frozen', { run: () => frozen.calls.length === 1 && freeze() });
    const { start, client } = await stage([calling('frozen'), calling('frozen'), 'Done'], { tools: [frozen] });
    assert.equal(await activitiesOf(client, await start()), 'model model tool model');
  });

  it('that is slow goes on in an activity of its own, without starting again', async () => {
    const { opened, open } = latch();
    const slow = reader('slow', { run: (_, context) => spend(context).then(() => opened) });
    const { start, client } = await stage([calling('slow', 'look'), 'Done'], { tools: [slow, reader()] });
    const run = await start();
    await until(async () => (await eventsNamed(run, 'tool_finished', { follow: false })).length === 1);
    open('Late');
    assert.equal(await activitiesOf(client, run), 'model tool model');
    const { output, usage } = (await eventsNamed(run, 'tool_finished'))[1];
    assert.deepEqual([output, usage.inputTokens, slow.calls.length], ['Late', 700, 1]);
  });

  it('that is slow is finished by its first worker when another has its activity', async () => {
    const { opened, open } = latch();
    const slow = reader('slow', { run: () => opened });
    const ending = latch();
    const server = await checkedServer([{ ...calling('slow'), holdUntil: () => ending.opened }, 'Done']);
    const defined = named({ model: server.model(), tools: [slow] });
    const config = await project({ agents: [defined] });
    const first = await worker(config);
    const { id } = await first.client.start(defined, { input: 'Go' });
    await hasRun(slow);
    const { client } = await worker(config);
    const { Claims } = await import('../../store/calls/claims.ts');
    const claims = first.client.backend.engine.store.claims;
    // The first worker stops just as it hands the call over.
    claims.claim = (...args) => (void first.stop(), Claims.prototype.claim.apply(claims, args));
    // Its first lease is late too, as when the thread that renews leases has to start.
    let looks = 0;
    client.backend.engine.store.claims.leases.isFresh = async () => ++looks > 15;
    ending.open();
    const run = await client.get(id);
    await until(() => looks > 15 || slow.calls.length > 1);
    open('Late');
    assert.deepEqual([pluck(await eventsNamed(run, 'tool_finished'), 'output'), slow.calls.length], [['Late'], 1]);
  });

  it('that is slow counts for what it spent if the run is cancelled before the call is in the log', async () => {
    let spent = false;
    const slow = reader('slow', {
      run: (_, context) => spend(context).then(() => ((spent = true), aborted(context.signal))),
    });
    const reply = { ...calling('slow'), holdUntil: () => until(() => spent) };
    const { start, client } = await stage([reply], { tools: [slow] });
    const { claims } = client.backend.engine.store;
    claims.claim = (tx, run, id) => {
      // Other tests share this store.
      delete claims.claim;
      return claims.claim(tx, run, id).finally(() => handleOf(client, run).cancel());
    };
    const run = await start();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.deepEqual([await outcomesOf(run), await discardedBy(run)], [['not_started'], [700]]);
  });

  for (const [end, act] of Object.entries({
    cancel: (_, run) => run.cancel(),
    termination: (client, run) => handleOf(client, run).terminate(),
  })) {
    it(`that is slow is stopped by a ${end}`, async () => {
      let signal;
      const slow = reader('slow', { run: (_, context) => aborted((signal = context.signal)) });
      const { start, client } = await stage([calling('slow')], { tools: [slow] });
      const run = await start();
      await until(async () => (await eventsNamed(run, 'tool_started', { follow: false })).length === 1);
      await act(client, run);
      await assert.rejects(run.result());
      await until(() => signal.aborted);
      assert.equal(slow.calls.length, 1);
    });
  }
});
