import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { agent, block, CallError, flow, guard, OutcomeUnknown, tool } from 'perdure';
import { z } from 'zod';
import { eventsOf, pendingOf, pluck, serve, unique, until } from '../support/engine.ts';
import { dropCache, staged, stallBefore } from '../support/flows.ts';
import {
  aborted,
  addTask,
  call,
  calling,
  checkedServer,
  eventsNamed,
  handleOf,
  historiesOf,
  latch,
  reset,
  resetAfter,
  spy,
  stage,
} from '../support/stage.ts';

const fails = (message) => () => Promise.reject(new Error(message));
const caught = (promise) => promise.catch((error) => `${error.code}: ${error.message}`);
const activitiesIn = (histories) =>
  histories.flatMap(({ events }) =>
    events.flatMap((one) => one.activityTaskScheduledEventAttributes?.activityType.name ?? []),
  );

async function echo(options = {}) {
  const server = await checkedServer(({ messages }) => `Read ${messages.at(-1).text}`);
  return agent({ id: unique('echo'), model: server.model(), ...options });
}

describe('a flow', () => {
  for (const cached of [true, false]) {
    it(`calls agents, tools and people, sleeps and waits, ${cached ? 'from the cache' : 'rerun every time'}`, async () => {
      if (!cached) dropCache();
      const reader = await echo();
      const refund = spy('refund', { input: z.object({ cents: z.number() }), approval: true });
      const { start, ran } = await staged(
        async (f, step, { documents }) => {
          const read = await f.map(documents, (text) => f.call(reader, text), { concurrency: 2 });
          const { limit } = await f.ask('What limit?', z.object({ limit: z.number() }));
          const account = await step('open', () => ({ limit, owner: f.user, plan: f.context.plan }));
          await f.sleep(5);
          return { read, account, refund: await f.call(refund, { cents: 5 }), payment: await f.waitFor('payment') };
        },
        { input: z.object({ documents: z.array(z.string()) }) },
      );
      const run = await start({ documents: ['a', 'b', 'c'] }, { user: 'u1', context: { plan: 'pro' } });
      const [question] = await pendingOf(run);
      assert.partialDeepStrictEqual(question, { kind: 'response', input: { question: 'What limit?' } });
      await assert.rejects(run.respond(question.id, { limit: 'high' }), /does not fit: limit/);
      await run.respond(question.id, { limit: 7 });
      await run.approve((await until(async () => (await pendingOf(run)).find(({ kind }) => kind === 'approval'))).id);
      await run.provide('payment', { cents: 9 });

      const { output, usage } = await run.result();
      assert.deepEqual(output, {
        read: ['Read a', 'Read b', 'Read c'],
        account: { limit: 7, owner: 'u1', plan: 'pro' },
        refund: 'refund done',
        payment: { cents: 9 },
      });
      assert.deepEqual([ran, refund.calls], [['open'], [{ cents: 5 }]]);
      assert.ok(usage.inputTokens > 0);
    });
  }

  it('takes one activity for a step, and runs its function once', async () => {
    const staging = await staged(async (_, step) => {
      for (let index = 0; index < 10; index++)
        await step(`s${index}`, index % 2 ? fails('No') : undefined).catch(() => {});
    });
    const run = await staging.start();
    await run.result();
    const expected = ['flow', ...Array(10).fill('tool'), 'record'];
    assert.deepEqual([activitiesIn(await historiesOf(staging.client, run)), staging.starts], [expected, 1]);
  });

  it('takes one activity for each step of a map', async () => {
    const { start, client } = await staged((f, step) => f.map(Array(30).keys(), () => step('s'), { concurrency: 3 }));
    const run = await start();
    await run.result();
    // The results of the last three steps have no later step to carry them, so each may take a `record`.
    assert.match(activitiesIn(await historiesOf(client, run)).join(), /^flow(,tool){30}(,record){1,3}$/);
  });

  it('runs calls together that are awaited together, whatever their order or an earlier failure', async () => {
    const { opened, open } = latch();
    const { output } = await staged(
      (_, step) =>
        Promise.all([caught(step('bad', fails('No'))), step('slow', () => opened), step('fast', () => open('both'))]),
      { output: z.array(z.string().nullish()) },
    );
    assert.deepEqual(await output(), ['failed: No', 'both', null]);
  });

  it('has no default limit, and keeps one that is set', async () => {
    const { output, start } = await staged((f, step) => f.map(Array(60).keys(), () => step('s')));
    assert.equal((await output()).length, 60);
    await assert.rejects((await start({}, { limits: { toolCalls: 3 } })).result(), { code: 'tool_call_limit' });
  });

  it('shares a budget among subagents that start at different times', async () => {
    const reader = await echo();
    const { output } = await staged((f, step) =>
      Promise.all([f.call(reader, 'a'), step('s').then(() => f.call(reader, 'b'))]),
    );
    assert.deepEqual(await output({}, { limits: { tokens: 100_000 } }), ['Read a', 'Read b']);
  });

  it('calls the agent that its function made, and not another of that id', async () => {
    dropCache();
    const server = await checkedServer(({ system }) => system);
    const id = unique('made');
    await serve(agent({ id, model: server.model(), instructions: 'listed' }));
    const made = (instructions) => agent({ id, model: server.model(), instructions });
    const inner = flow({ id: unique('inner'), run: (text, f) => f.call(made(text), 'Go') });
    const { output } = await staged((f) =>
      Promise.all([f.call(made('one'), 'Go'), f.call(inner, 'two'), f.call(id, 'Go')]),
    );
    assert.deepEqual(await output(), ['one', 'two', 'listed']);
  });

  it('shows how far a map has come', async () => {
    const { start } = await staged((f, step) =>
      f.map([1, 2, 3], (n) => (n < 3 ? step('s') : f.waitFor('last')), { name: 'pages' }),
    );
    const run = await start();
    await until(async () => (await run.status()).progress?.[0].done === 2);
    assert.partialDeepStrictEqual((await run.status()).progress, [{ name: 'pages', done: 2, total: 3 }]);
    await run.cancel();
  });

  it('lets a step that it did not await finish, and stops the waits and subagents that lost a race', async () => {
    const hung = agent({ id: unique('hung'), approval: true });
    const { start, ran, client } = await staged(async (f, step) => {
      await Promise.race([f.call(hung, 'Go'), f.sleep('2d'), f.waitFor('go')]);
      void step('forgotten');
    });
    const run = await start();
    const child = (await pendingOf(run, 2)).find(({ kind }) => kind === 'approval').run;
    await run.provide('go', 1);
    await run.result();
    assert.deepEqual([ran, (await (await client.get(child)).status()).state], [['forgotten'], 'cancelled']);
  });

  it('survives a branch that fails before it is awaited', async () => {
    const { output } = await staged(async (f, step) => {
      const early = (async () => step('bad', fails('No')))();
      await f.sleep(200);
      return caught(early);
    });
    assert.equal(await output(), 'failed: No');
  });

  it('refuses messages, files and forks', async () => {
    const { start } = await staged((f) => f.waitFor('never'));
    const run = await start();
    await assert.rejects(run.message('Hello'), /is a flow/);
    await pendingOf(run);
    await assert.rejects(async () => (await run.fork({ step: 0 })).result(), /is a flow|no step/);
    await assert.rejects(
      async () => (await start({}, { files: [new File(['a'], 'a.txt')] })).result(),
      /takes no files/,
    );
    await run.cancel();
  });
});

describe("a flow's values", () => {
  const large = 'x'.repeat(3000);
  it('are the same on the first run and on a rerun', async () => {
    const seen = [];
    const input = z.object({ id: z.string().default(() => crypto.randomUUID()), on: z.date() });
    const { start } = await staged(
      async (f, step, given) => {
        const values = [given, await step('none', () => {}), await step('null', () => null)];
        values.push(await step('large', () => ({ large })), await step('again', () => ({ large })));
        values.at(-2).changed = true;
        seen.push(values);
        await f.waitFor('go');
      },
      { input },
    );
    const run = await start({ on: '2027-01-01T00:00:00Z' });
    await pendingOf(run);
    dropCache();
    await run.provide('go', 1);
    await run.result();
    assert.deepEqual(seen[0].slice(1), [undefined, null, { large, changed: true }, { large }]);
    assert.ok(seen[0][0].on instanceof Date);
    assert.deepEqual(seen[1], seen[0]);
  });

  for (const [value, problem] of [
    [{ at: [new Date()] }, 'has an instance of Date at at.0'],
    [new Map(), 'is an instance of Map'],
    [{ n: NaN }, 'has NaN at n'],
    [[undefined], 'has undefined at 0'],
    [1n, 'is a bigint'],
  ]) {
    it(`fail the run if a step's result ${problem}`, async () => {
      const { output } = await staged((_, step) => caught(step('odd', () => value)));
      await assert.rejects(output(), { code: 'invalid_output', message: new RegExp(`^odd: .*${problem}, which JSON`) });
    });
  }

  it('fail the run if its own result does not fit', async () => {
    await assert.rejects((await staged(async () => new Set())).output(), { code: 'invalid_output', message: /Set/ });
    await assert.rejects((await staged(async () => 1, { output: z.string() })).output(), { code: 'invalid_output' });
  });

  it('are checked before a call starts', async () => {
    const refund = spy('refund', { input: z.object({ cents: z.number() }) });
    const { output } = await staged((f) => Promise.all([f.call(refund, {}), f.call('nobody', 'Go')].map(caught)));
    const [invalid, unknown] = await output();
    assert.match(invalid, /^failed: Invalid input: cents/);
    assert.match(unknown, /^failed: There is no agent "nobody"/);
    assert.deepEqual(refund.calls, []);
  });

  it('are asked for again if a plain Temporal client gives an answer that does not fit', async () => {
    const { start, client } = await staged((f) => f.ask('How many?', z.number()));
    const run = await start();
    const [first] = await pendingOf(run);
    await handleOf(client, run).signal('respond', { id: first.id, output: 'many' });
    const second = await until(async () => (await run.status()).pending.find(({ id }) => id !== first.id));
    assert.match(second.reason, /does not fit/);
    await run.respond(second.id, 3);
    assert.equal((await run.result()).output, 3);
  });
});

describe('a flow that awaits anything but f', () => {
  for (const [name, run] of Object.entries({
    alone: (_, step) => sleep(1).then(() => step('late')),
    'in a race with a call': (f) => Promise.race([f.sleep(300), sleep(1)]),
    'beside a call': (f, step) => Promise.all([f.sleep(300), sleep(1).then(() => caught(step('late')))]),
  })) {
    it(`fails, ${name}`, async () => {
      const { output, ran } = await staged(run);
      await assert.rejects(output(), { code: 'flow_error', message: /awaits something other than f/ });
      assert.deepEqual(ran, []);
    });
  }

  it('is told not to use f inside a step', async () => {
    const { output } = await staged((f, step) => step('outer', () => f.sleep(1)));
    await assert.rejects(output(), /outer: f cannot be used inside a step/);
  });
});

describe("a flow's waits", () => {
  it('each take one provide, even one that came early', async () => {
    dropCache();
    const { start } = await staged(async (f) => {
      await f.waitFor('go');
      return [
        await f.waitFor('__proto__'),
        await f.waitFor('__proto__'),
        await caught(f.waitFor('__proto__', { timeout: 50 })),
      ];
    });
    const run = await start();
    for (const [key, value] of [
      ['__proto__', 'first'],
      ['__proto__', 'second'],
      ['go', 1],
    ])
      await run.provide(key, value);
    assert.deepEqual((await run.result()).output, ['first', 'second', 'expired: Nobody provided __proto__ in time.']);
  });

  it('get a value that a subagent waits for too', async () => {
    const inner = flow({ id: unique('inner'), run: (_, f) => f.waitFor('go') });
    const run = await (await staged((f) => Promise.all([f.call(inner), f.waitFor('go', { timeout: '5s' })]))).start();
    await until(async () => (await eventsNamed(run, 'subagent_reported', { follow: false })).length > 0);
    await run.provide('go', 1);
    assert.deepEqual((await run.result()).output, [1, 1]);
  });

  it('end in an error if a person refuses or nobody answers', async () => {
    const { start, ran } = await staged(async (f, step) => [
      await caught(f.ask('Well?', undefined, { timeout: 50 })),
      await caught(step('pay', undefined, { approval: true })),
    ]);
    const run = await start();
    await run.reject((await until(async () => (await pendingOf(run)).find(({ tool }) => tool === 'pay'))).id);
    const { output } = await run.result();
    assert.deepEqual([output.map((text) => text.split(':')[0]), ran], [['expired', 'rejected'], []]);
  });

  it('end as expired if nobody approves in time', async () => {
    const { output } = await staged((_, step) => caught(step('pay', undefined, { approval: true })));
    assert.match(await output({}, { limits: { wait: '50ms' } }), /^expired: /);
  });

  it("run a tool with an approver's edit", async () => {
    const refund = spy('refund', { input: z.object({ cents: z.number() }), approval: true });
    const run = await (await staged((f) => f.call(refund, { cents: 900 }))).start();
    const [{ id }] = await pendingOf(run);
    await assert.rejects(run.approve(id, { input: { cents: 'less' } }), /does not fit/);
    await run.approve(id, { input: { cents: 5 } });
    await run.result();
    assert.deepEqual(refund.calls, [{ cents: 5 }]);
  });
});

describe('a flow that is run again from the top', () => {
  it('gives a race the same winner', async () => {
    const [winners, slow] = [[], latch()];
    const { start } = await staged(async (f, step) => {
      const both = [step('a', () => slow.opened), step('b')];
      winners.push(await Promise.race(both));
      await step('release', () => slow.open('a'));
      await Promise.all(both);
      await f.waitFor('go');
    });
    const run = await start();
    await pendingOf(run);
    dropCache();
    await run.provide('go', 1);
    await run.result();
    assert.deepEqual(winners, ['b', 'b']);
  });

  async function diverging(change) {
    const code = { version: 1 };
    const pay = spy('pay', { input: z.object({ cents: z.number() }) });
    const staging = await staged(async (f, step) => {
      try {
        await (code.version === 1 ? f.call(pay, { cents: 1 }) : change(f, pay));
        await step('ship', undefined, { approval: true });
        return await step('last');
      } finally {
        await step('tidy');
      }
    });
    const run = await staging.start();
    const [{ id }] = await pendingOf(run);
    code.version = 2;
    dropCache();
    await run.approve(id);
    return { ...staging, run, code, pay, message: await until(async () => (await run.status()).diverged) };
  }

  for (const [change, says] of [
    [
      (f, pay) => f.call(pay, { cents: 2 }),
      /Call 1 .* was "pay" with {"cents":1}, and its code now asks for "pay" with {"cents":2}/,
    ],
    [(f) => f.step('other', () => 1), /was "pay" .* now asks for "other"/],
  ]) {
    it(`waits, says that it ${says.source.split('now ')[1]}, and goes on when the code agrees`, async () => {
      const { run, code, pay, ran, message } = await diverging(change);
      assert.match(message, says);
      assert.deepEqual([(await run.status()).state, ran], ['waiting', []]);
      code.version = 1;
      assert.equal((await run.result()).output, 'last');
      assert.deepEqual([pay.calls.length, ran], [1, ['ship', 'last', 'tidy']]);
    });
  }

  it('is cancelled without its clean-up if its code no longer agrees', async () => {
    const { run, ran } = await diverging((f) => f.sleep(1));
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.deepEqual(ran, []);
  });

  it('follows the new log after a reset in Temporal, and repeats no step that was logged before it', async () => {
    const { start, client, ran } = await staged(async (f, step) => {
      await step('once');
      const choice = await f.waitFor('choice');
      await f.waitFor('end');
      return choice;
    });
    const run = await start();
    await pendingOf(run);
    const handle = handleOf(client, run);
    const { events } = await until(async () => {
      const history = await handle.fetchHistory();
      return history.events.at(-1).workflowTaskCompletedEventAttributes && history;
    });
    await run.provide('choice', 'old');
    await until(async () => (await run.status()).pending[0]?.tool === 'end');
    await client.backend.engine.temporal.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: run.id },
      workflowTaskFinishEventId: events.at(-1).eventId,
      requestId: unique(),
      resetReapplyExcludeTypes: [1],
    });
    await handle.signal('provide', { key: 'choice', value: 'new' });
    await handle.signal('provide', { key: 'end', value: 1 });
    assert.deepEqual([(await handle.result()).output, ran], ['new', ['once']]);
  });
});

describe('a reset of a flow to before its effects', () => {
  const asked = (run, count = 1) =>
    until(async () => {
      const { pending } = await run.status();
      return pending.length === count && pending;
    });

  it('has a person decide on each step that was undone, and on no other', async () => {
    const keys = [];
    let last = 2;
    const { start, client, ran } = await staged(async (_, step) => {
      await step('open');
      await step('read', undefined, { readOnly: true });
      for (let item = 0; item < last; item++) await step('pay', ({ idempotencyKey }) => keys.push(idempotencyKey));
      return caught(step('mail'));
    });
    const run = await start();
    await run.result();
    last = 3;
    await reset(client, run, 'tool');
    for (const paid of [2, 3]) {
      const [{ id, tool: name, reason }] = await asked(run);
      assert.deepEqual([name, keys.length], ['pay', paid]);
      assert.match(reason, /A reset undid/);
      await run.approve(id);
      await until(() => keys.length > paid);
    }
    // The third payment is new. It has moved the mail to another place, which is still asked about.
    const [mail] = await until(async () => keys.length === 5 && asked(run));
    await run.reject(mail.id);
    assert.match((await run.result()).output, /^unknown: /);
    assert.deepEqual([keys.slice(2, 4), new Set(keys).size], [keys.slice(0, 2), 3]);
    assert.deepEqual(ran, ['open', 'read', 'pay', 'pay', 'mail', 'read', 'pay', 'pay', 'pay']);
  });

  it('does not start the subagents of a map again', async () => {
    const helper = await staged((_, step) => step('refund'));
    const { start, client } = await staged((f, step) =>
      f.map([1, 2], async (item) => (await step('look'), caught(f.call(helper.flow, { item })))),
    );
    const run = await start();
    await run.result();
    // The task that got the first result. Its function runs in a local activity, which cannot append.
    await resetAfter(client, run, 'activityTaskCompleted', 1);
    for (const { id } of await asked(run, 2)) await run.reject(id);
    await run.result();
    assert.deepEqual(helper.ran, ['refund', 'refund']);
  });

  it('asks as well if a step was running at that point, and in a retry', async () => {
    const { opened, open } = latch();
    const { start, client, ran } = await staged(async (_, step) => [
      await step('slow', () => opened),
      await step('pay'),
    ]);
    const run = await start();
    await until(() => ran.length === 1);
    await addTask(client, run);
    open(1);
    await run.result();
    await resetAfter(client, run, 'workflowExecutionSignaled');
    await run.reject((await asked(run))[0].id);
    await assert.rejects(run.result(), { code: 'flow_error' });
    const retry = await run.retry();
    assert.deepEqual([(await asked(retry))[0].tool, ran], ['pay', ['slow', 'pay']]);
    await retry.cancel();
  });

  for (const decision of ['approve', 'reject']) {
    it(`has a person ${decision} a step that a slow worker began only after the reset`, async () => {
      const keys = [];
      const stalled = stallBefore('pay');
      const { opened, open } = latch();
      const { start, client, ran } = await staged(async (_, step) => {
        await step('slow', () => opened);
        return caught(step('pay', ({ idempotencyKey }) => keys.push(idempotencyKey)));
      });
      const run = await start();
      await until(() => ran.length === 1);
      await addTask(client, run);
      open(1);
      await until(() => stalled.length === 1);
      await resetAfter(client, run, 'workflowExecutionSignaled');
      await until(() => stalled.length === 2);
      stalled[0]();
      await until(() => keys.length === 1);
      stalled[1]();
      const [{ id, reason }] = await pendingOf(run);
      assert.match(reason, /A reset undid/);
      await run[decision](id);
      if (decision === 'approve') (await until(() => stalled[2]))();
      assert.match(String((await run.result()).output), decision === 'approve' ? /^2$/ : /^unknown: /);
      assert.equal(new Set(keys).size, 1);
    });
  }

  it('goes on after a second reset, although a slow worker then brings the first events of the first', async () => {
    const stalled = stallBefore('pay');
    const { opened, open } = latch();
    const { start, client, ran } = await staged(async (f, step) => {
      await step('slow', () => opened);
      await step('pay');
      return f.waitFor('receipt');
    });
    const run = await start();
    await until(() => ran.length === 1);
    await addTask(client, run);
    open(1);
    for (const count of [1, 2]) {
      await until(() => stalled.length === count);
      await resetAfter(client, run, 'workflowExecutionSignaled');
    }
    (await until(() => stalled[2]))();
    await pendingOf(run);

    const { log } = client.backend.engine.store;
    const late = new Promise(
      (resolve) => (log.append = (...args) => (resolve(), delete log.append, log.append(...args))),
    );
    stalled[1]();
    await late;
    await run.provide('receipt', 'Paid');
    assert.deepEqual([(await run.result()).output, ran], ['Paid', ['slow', 'pay']]);
  });

  it('asks again after a second reset, although the approved repeat failed', async () => {
    const { start, client, ran } = await staged(async (_, step) => {
      await step('open');
      await step('pay', () => assert.equal(ran.length, 2, 'The bank is down.'));
    });
    const run = await start();
    await run.result();
    await reset(client, run, 'tool');
    await run.approve((await asked(run))[0].id);
    await assert.rejects(run.result(), /The bank is down/);
    await reset(client, run, 'tool');
    assert.deepEqual([(await asked(run))[0].tool, ran], ['pay', ['open', 'pay', 'pay']]);
    await run.cancel();
  });

  it('asks before the flow above calls it again', async () => {
    const child = await staged(async (f, step) => {
      await step('look', undefined, { readOnly: true });
      await step('pay');
      await f.ask('Is that right?');
    });
    const { start, client } = await staged((f) => f.call(child.flow, {}));
    const run = await start();
    const [question] = await asked(run);
    await reset(client, { id: question.run }, 'tool');
    const repeat = await until(async () => (await run.status()).pending.find(({ tool: name }) => name === 'pay'));
    await run.reject(repeat.id);
    await assert.rejects(run.result(), { code: 'flow_error' });
    const retry = await run.retry();
    const [{ tool: name, reason }] = await asked(retry);
    assert.deepEqual([name, child.ran.filter((one) => one === 'pay').length], [child.flow.id, 1]);
    assert.match(reason, /may have: pay/);
    await retry.cancel();
  });

  it('is carried to its retry in a session, and to no other run there', async () => {
    const keys = [];
    let isDown = true;
    const { start, client } = await staged(async (_, step, { order }) => {
      await step('open', () => assert.ok(order === 1 || !isDown, 'The shop is down.'));
      await step('pay', ({ idempotencyKey }) => keys.push(idempotencyKey));
    });
    const session = unique('session');
    const first = await start({ order: 1 }, { session });
    await first.result();
    await reset(client, first, 'tool');
    await first.reject((await asked(first))[0].id);
    await assert.rejects(first.result(), { code: 'flow_error' });
    const retry = await first.retry();
    await retry.reject((await asked(retry))[0].id);
    await assert.rejects(retry.result(), { code: 'flow_error' });

    const second = await start({ order: 2 }, { session });
    await assert.rejects(second.result(), /The shop is down/);
    isDown = false;
    await (await second.retry()).result();
    assert.deepEqual([keys.length, new Set(keys).size], [2, 2]);
  });
});

describe('a step whose outcome is unknown', () => {
  async function lost() {
    const keys = [];
    const pay = ({ idempotencyKey }) =>
      keys.push(idempotencyKey) === 1 ? Promise.reject(new OutcomeUnknown('Lost')) : 'paid';
    const { start } = await staged(async (_, step) => [await caught(step('pay', pay)), await step('pay')]);
    const run = await start();
    const [pending] = await pendingOf(run);
    assert.match(pending.reason, /pay may already have taken effect/);
    return { run, keys, id: pending.id };
  }

  it('runs again under the same key if a person approves, and holds up no other call of its name', async () => {
    const { run, keys, id } = await lost();
    await run.approve(id);
    assert.deepEqual(
      [(await run.result()).output, keys],
      [
        ['paid', 'pay'],
        [keys[0], keys[0]],
      ],
    );
  });

  it('fails as unknown if a person rejects it', async () => {
    const { run, keys, id } = await lost();
    await run.reject(id);
    assert.match((await run.result()).output[0], /^unknown: /);
    assert.equal(keys.length, 1);
  });
});

describe("a flow's clean-up", () => {
  const saga = (middle) => async (f, step) => {
    await step('book');
    try {
      return await middle(f, step);
    } catch (error) {
      await step('undo', ({ signal }) => sleep(450, error.code, { signal }));
      throw error;
    } finally {
      await step('tidy');
    }
  };

  for (const [name, middle] of Object.entries({
    'a sleep': (f) => f.sleep('2d'),
    'a step': (_, step) => step('hang', ({ signal }) => aborted(signal)),
    'a subagent': (f) => f.call(flow({ id: 'sleeper', run: (_, own) => own.sleep('2d') })),
  })) {
    it(`runs after a cancel during ${name}`, async () => {
      const { start, ran } = await staged(saga(middle));
      const run = await start();
      await until(async () => (await eventsNamed(run, 'tool_started', { follow: false })).length > 1);
      await run.cancel();
      await assert.rejects(run.result(), { code: 'cancelled' });
      const events = (await eventsOf(run)).filter((event) => event.run === run.id);
      assert.deepEqual(ran.slice(-2), ['undo', 'tidy']);
      assert.partialDeepStrictEqual(events.slice(-8), [
        { name: 'undo', outcome: 'ok', output: 'cancelled' },
        { type: 'run_stopping' },
      ]);
    });
  }

  it('is told of a step that succeeded just as the cancel came', async () => {
    const started = latch();
    const finishing = ({ signal }) => (started.open(), aborted(signal).catch(() => 'booked'));
    const { start, ran } = await staged(async (_, step) => {
      const booked = await step('book', finishing);
      await step('next').finally(() => step(`undo ${booked}`));
    });
    const run = await start();
    await started.opened;
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.deepEqual(ran, ['book', 'undo booked']);
  });

  it('does not take in the rest of a map whose items catch every error', async () => {
    const { start, ran } = await staged((f, step) =>
      f.map([1, 2, 3], (n) => step(`s${n}`).then(() => caught(f.waitFor('never'))), { concurrency: 1 }),
    );
    const run = await start();
    await pendingOf(run);
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.deepEqual(ran, ['s1']);
  });

  for (const [code, middle, limits] of [
    ['flow_error', (_, step) => step('fly', fails('No seats')), {}],
    ['time_limit', (_, step) => step('hang', ({ signal }) => aborted(signal)), { time: '1s' }],
  ]) {
    it(`runs after ${code}, and then rules out a retry`, async () => {
      const { start, ran } = await staged(saga(middle));
      const run = await start({}, { limits });
      await assert.rejects(run.result(), { code });
      assert.deepEqual(ran.slice(-2), ['undo', 'tidy']);
      await assert.rejects(run.retry(), /has cleaned up/);
    });
  }
});

describe('the retry of a flow', () => {
  for (const session of [undefined, unique()]) {
    it(`makes only the failed calls again, and goes on with the rest of a map${session ? ', in a session' : ''}`, async () => {
      const down = new Set([2, 3, 6]);
      const { start, ran } = await staged(async (f, step) => {
        const handled = await caught(step('handled', fails('No')));
        const each = async (n) => {
          await step(`a${n}`, () => (down.has(n) ? fails('Down')() : n));
          return step(`b${n}`, () => n);
        };
        return [handled, await f.map([1, 2, 3, 4, 5, 6], each, { concurrency: 3 }), await f.waitFor('early')];
      });
      let run = await start({}, { session });
      await run.provide('early', 'kept');
      await assert.rejects(run.result(), { code: 'flow_error', message: /^a[23]: Down$/ });
      for (const n of [2, 3]) down.delete(n);
      run = await run.retry();
      await assert.rejects(run.result(), { message: 'a6: Down' });
      down.clear();
      assert.deepEqual((await (await run.retry()).result()).output, ['failed: No', [1, 2, 3, 4, 5, 6], 'kept']);
      const repeated = ran.filter((name, index) => ran.indexOf(name) < index);
      assert.deepEqual([...new Set(repeated)].sort(), ['a2', 'a3', 'a6']);
    });
  }

  it('goes on from a limit', async () => {
    const { start, ran } = await staged(async (_, step) => [await step('a'), await step('b'), await step('c')]);
    const run = await start({}, { limits: { toolCalls: 2 } });
    await assert.rejects(run.result(), { code: 'tool_call_limit' });
    assert.deepEqual(
      [(await (await run.retry()).result()).output, ran],
      [
        ['a', 'b', 'c'],
        ['a', 'b', 'c'],
      ],
    );
  });

  it('asks a person before it repeats a step whose result was refused', async () => {
    const results = [new Date(), 'plain'];
    const run = await (await staged((_, step) => step('pay', () => results.shift()))).start();
    await assert.rejects(run.result(), { code: 'invalid_output' });
    const retry = await run.retry();
    await retry.approve((await pendingOf(retry))[0].id);
    assert.equal((await retry.result()).output, 'plain');
  });
});

describe("a flow among an agent's agents", () => {
  it("is a tool that waits without using up the run's time", async () => {
    const { flow: slow } = await staged(async (f, _, { days }) => (await f.sleep(3500), days), {
      input: z.object({ days: z.number() }),
    });
    const { run, lastResults } = await stage([calling(call(slow.id, { days: 2 })), 'Done'], { agents: [slow] });
    await run('Go', { limits: { time: '3s' } });
    assert.deepEqual(pluck(lastResults(), 'text'), ['2']);
  });

  it('needs approval to be called again after it failed with effects', async () => {
    const { flow: paying, ran } = await staged((_, step) => step('pay').then(fails('No')));
    const asking = calling(call(paying.id, { task: 'Pay' }));
    const run = await (await stage([asking, asking, 'Done'], { agents: [paying] })).start();
    assert.match((await pendingOf(run))[0].reason, /took effect: pay/);
    assert.deepEqual(ran, ['pay']);
    await run.cancel();
  });

  it("has that agent's guards on its calls", async () => {
    const wire = tool({ name: 'wire', run: () => assert.fail('It was blocked.') });
    const { flow: wiring } = await staged((f) =>
      f.call(wire).catch((error) => error instanceof CallError && error.message),
    );
    const guards = [
      guard({ name: 'no-wires', call: ({ name }) => (name === 'wire' ? block('No wires.') : undefined) }),
    ];
    const { run, lastResults } = await stage([calling(call(wiring.id, { task: 'Go' })), 'Done'], {
      agents: [wiring],
      guards,
    });
    await run();
    assert.match(lastResults()[0].text, /No wires/);
  });
});

describe('a map that outlasts its history', () => {
  it('continues as new around the items that wait, which can still be decided, terminated and cancelled', async () => {
    const review = flow({ id: unique('review'), run: (_, f) => f.ask('Good?') });
    const { start, client, ran } = await staged(async (f, step) => {
      const reviews = [1, 2, 3].map(() => caught(f.call(review)));
      await f.map(Array(600).keys(), (n) => step(`s${n}`), { concurrency: 40 });
      await step('mapped');
      await step(`${await reviews[0]}, ${await reviews[1]}`);
      await reviews[2];
    });
    const run = await start();
    const [first, second, third] = await pendingOf(run, 3);
    await until(() => ran.includes('mapped'), 100_000);
    const histories = await historiesOf(client, run);
    const lengths = histories.map(({ events }) => events.length);
    assert.ok(lengths.length > 1 && Math.max(...lengths) < 3000, String(lengths));

    await handleOf(client, run).signal('respond', { id: first.id, output: 'Yes' });
    await handleOf(client, second.run).terminate('Gone');
    await until(() => ran.length === 602);
    assert.match(ran.at(-1), /^Yes, failed: The subagent failed with terminated/);
    assert.equal(new Set(ran).size, 602);
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.equal((await (await client.get(third.run)).status()).state, 'cancelled');
  });

  it('goes on although its open calls would not fit in a payload', async () => {
    const reason = '語'.repeat(2000);
    const { start, client } = await staged((f, step) =>
      f.map(Array(350).keys(), () => step('s', undefined, { approval: { reason } }), { concurrency: 350 }),
    );
    const run = await start();
    const [{ id }] = await pendingOf(run, 150);
    await run.approve(id);
    await until(async () => (await eventsNamed(run, 'tool_finished', { follow: false })).length > 0);
    assert.equal((await historiesOf(client, run)).length, 1);
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
  });

  it('does not give each of hundreds of steps a copy of the results before it', async () => {
    const { start, client } = await staged((f, step) =>
      f.map(Array(300).keys(), () => step('s', () => 'x'.repeat(2000)), { concurrency: 300 }),
    );
    const run = await start();
    await run.result();
    const inputs = (await historiesOf(client, run))
      .flatMap(({ events }) => events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []))
      .filter(({ activityType }) => activityType.name === 'tool');
    const bytes = inputs.reduce((sum, { input }) => sum + input.payloads[0].data.length, 0);
    assert.ok(bytes < 2_000_000, String(bytes));
  });
});
