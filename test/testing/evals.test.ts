import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import OpenAI from 'openai';
import { flow, OutcomeUnknown, tool } from 'perdure';
import {
  called,
  caseOf,
  evaluate,
  evaluation,
  fromRuns,
  judge,
  notCalled,
  sameCalls,
  scriptedModel,
} from 'perdure/testing';
import { mcp, runMemory } from 'perdure/toolkits';
import { z } from 'zod';
import { rekey } from '../../engine/encryption/rekey.ts';
import { Judges } from '../../testing/evals/judges.ts';
import { rawStore } from '../support/cli.ts';
import { eventsOf, newKey, pendingOf, pluck, project, until, worker } from '../support/engine.ts';
import { apiOver, scripted, signedIn } from '../support/http.ts';
import { STORES } from '../support/postgres.ts';
import { clientOf } from '../support/resources.ts';
import { named, timesRun } from '../support/runs.ts';
import { call, calling, png, spy } from '../support/stage.ts';

const EVERYTHING = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-everything/dist/index.js'));

const resultsIn = ({ messages }) => pluck(messages.at(-1).results, 'text').join(' | ');
/** Makes these calls for each message, and answers with their results. */
const acting = (calls, options) =>
  scripted((request) => (request.messages.at(-1).role === 'tool' ? resultsIn(request) : calling(...calls)), options);
const echo = (options?) => scripted(({ messages }) => messages.at(-1).text, options);
const run = async (options, more?, config?) => evaluate(config ?? (await project()), evaluation(options), more);
const simulatedIn = ({ calls }) => Object.fromEntries(calls.map(({ name, simulated }) => [name, simulated]));

describe('an eval', () => {
  it('runs no effect, in subagents, hand-offs, flows and toolkits either, and says what it did instead', async () => {
    const effects = ['pay', 'ping', 'inKit', 'deep', 'handed', 'step', 'onStep'].map((name) =>
      spy(name, { idempotent: name === 'ping', quick: name === 'ping' }),
    );
    const [pay, ping, inKit, deep, handed, step, onStep] = effects;
    const [read, log] = [spy('read', { readOnly: true }), spy('log')];
    const child = acting(['deep'], { tools: [deep] });
    const job = flow({ id: 'job', run: (_, f) => f.step('step', (context) => step.run({}, context)) });
    const holder = scripted(
      ({ messages }) => (messages.at(-1).results?.[0].name === 'handed' ? 'Done' : calling('handed')),
      { tools: [handed] },
    );
    const first = [
      ...'pay ping inKit read log'.split(' '),
      call('update_user_memory', { add: ['Likes tea'] }),
      call('memory_add', { key: 'k', value: 'kept' }),
      call('memory_get', { key: 'k' }),
    ];
    const agent = scripted(
      [
        calling(...first, call(child.id, { task: 'Go' }), call('job', { task: 'Go' })),
        calling(`transfer_to_${holder.id}`),
      ],
      {
        tools: [pay, ping, read, log, { name: 'kit', tools: async () => [inKit] }, runMemory()],
        agents: [child, job],
        handoffs: [holder],
        userMemory: true,
        onStep: () => onStep.run({}, {}),
      },
    );
    const config = await project();
    const options = {
      agent,
      cases: [{ input: 'Go', user: 'ann' }],
      tools: { pay: (_, { user }) => `paid ${user}` },
      real: ['log'],
    };
    const { state, results, simulated } = await run(options, {}, config);

    assert.deepEqual([state, results[0].output], ['passed', 'Done']);
    assert.deepEqual(timesRun([...effects, read, log]), [0, 0, 0, 0, 0, 0, 0, 1, 1]);
    const placeholders = ['ping', 'inKit', 'update_user_memory', 'deep', '(step)', 'handed'].map((name) => [
      name,
      { placeholder: 1 },
    ]);
    assert.deepEqual(simulated, { pay: { standIn: 1 }, ...Object.fromEntries(placeholders) });
    assert.match(
      resultsIn(agent.model.requests[1]),
      /^paid ann \| \[placeholder\] ping .* \| read done \| log done \| .* \| Kept. \| kept \|/,
    );
    assert.deepEqual(await (await clientOf(config)).memories.list('ann'), []);
  });

  it("starts none of the user's workflows or activities, and calls no MCP server", async () => {
    const target = { type: 'ship', taskQueue: 'warehouse' };
    const server = mcp({
      name: 'all',
      command: process.execPath,
      args: [EVERYTHING],
      filter: ['echo'],
      approval: false,
    });
    const tools = [tool({ name: 'ship', workflow: target }), tool({ name: 'pack', activity: target }), server];
    const agent = acting(['ship', 'pack', call('all_echo', { message: 'Hi' })], { tools });
    const { results } = await run({ agent, cases: [{ input: 'Go' }], tools: { pack: () => 'packed' } });
    assert.match(results[0].output, /^\[placeholder\] ship .* \| packed \| \[placeholder\] all_echo /);
  });

  it("stays safe when a production worker forks or retries its runs, and touches nothing of the user's", async () => {
    const [pay, notified] = [spy('pay', { approval: true }), []];
    const agent = acting(['pay'], { tools: [pay], limits: { steps: 1 } });
    const on = {
      approval_requested: (_, { root }) => notified.push(root),
      run_ended: (_, { root }) => notified.push(root),
    };
    const config = await project({ agents: [agent], on, quotas: { user: { runs: 1, tokens: 1e9, per: '1d' } } });
    const { client } = await worker(config);
    const cases = [
      { turns: ['One', 'Two'], user: 'ann', approve: false },
      { input: 'Go', user: 'ann', approve: false },
    ];
    const { id, results } = await run({ agent, cases, real: ['pay'] }, {}, config);
    assert.match(results[0].failure, /^step_limit/);

    const failed = await client.get(results[0].runs[0]);
    for (const again of [
      await failed.fork({ step: 0, limits: { steps: 5 } }),
      await failed.retry({ limits: { steps: 5 } }),
    ]) {
      if (!(await again.status()).retryOf) {
        const [pending] = await pendingOf(again);
        assert.deepEqual(await client.list({ pending: true }), []);
        await again.approve(pending.id);
        assert.match((await again.result()).output, /^\[placeholder\]/);
      }
      await again.result();
      assert.equal((await again.status()).eval, id);
    }
    const session = results[0].runs[0];
    await assert.rejects(client.start(agent, { input: 'Hi', session }), /cannot share the session/);
    assert.deepEqual(pay.calls, []);
    assert.deepEqual([await client.list(), await client.sessions.list(), await client.users()], [[], [], []]);
    assert.deepEqual(pluck(await client.quotas({ user: 'ann' }), 'used'), [0, 0]);
    assert.equal((await client.list({ eval: id })).length, 5);

    const real = await client.start(agent, { input: 'Go', user: 'ann' });
    await until(() => notified.length > 0);
    assert.deepEqual(notified, [real.id]);
  });

  it('has the case answer approvals and questions, and fails a case that has no answer', async () => {
    const rule = { roles: ['finance'], notRequester: true };
    const [pay, wipe] = [spy('pay', { approval: rule, waitFor: ['iban'] }), spy('wipe', { approval: true })];
    const child = acting(['pay', 'ask', 'wipe'], { tools: [pay, wipe, tool({ name: 'ask' })] });
    const agent = acting([call(child.id, { task: 'Go' })], { agents: [child] });
    const answers = { ask: 'Blue', iban: 'DE1' };
    const cases = [
      { input: 'A', answers },
      { input: 'B', answers, approve: { pay: false } },
      { input: 'C', answers: { iban: 'DE1' } },
    ];
    const tools = { pay: async (_, { memory }) => `paid ${await memory.get('iban')}` };
    const config = await project();
    const { results, problems } = await run({ agent, cases, tools, real: ['wipe'] }, {}, config);
    assert.deepEqual(await (await clientOf(config)).requests({ decidedBy: 'An approver' }), []);
    assert.match(results[0].output, /^paid DE1 \| Blue \| .*rejected/i);
    assert.equal(results[1].calls[1].outcome, 'rejected');
    assert.match(results[2].failure, /waits for "ask". Give it in the case's answers/);
    assert.deepEqual([problems, timesRun([pay, wipe])], [['"completed" failed 1 of 3 checks.'], [0, 0]]);
  });

  it('never approves the repeat of a real call whose outcome is unknown', async () => {
    const lost = () => Promise.reject(new OutcomeUnknown('No answer'));
    const [pay, charge] = [spy('pay', { approval: true, run: lost }), spy('charge', { run: lost })];
    const job = flow({ id: 'job', run: (_, f) => f.step('charge', (context) => charge.run({}, context)) });
    const agent = scripted([calling('pay'), calling('pay'), calling(call('job', { task: 'Go' })), 'Done'], {
      tools: [pay],
      agents: [job],
    });
    const { results } = await run({ agent, cases: [{ input: 'Go', approve: true }], real: ['pay', 'charge'] });
    assert.deepEqual(pluck(results[0].calls.slice(0, 2), 'outcome'), ['unknown', 'rejected']);
    assert.deepEqual(timesRun([pay, charge]), [1, 1]);
  });

  it('keeps nothing of a user who is forgotten while it runs, and does not pass without their try', async () => {
    const config = await project();
    const client = await clientOf(config);
    const model = scriptedModel(() => ({ output: { reason: 'Fine.', pass: true } }));
    const agent = flow({ id: 'mail', run: (name, f) => f.step(`mail ${name}`, () => 'Sent') });
    const cases = ['ann', 'bob'].map((user) => ({ input: `secret-${user}`, user }));
    async function kind({ case: { user }, judge: ask }) {
      if (user === 'ann') await client.forget(user);
      return ask('It is kind.', { model });
    }
    const options = { agent, cases, scorers: { kind } };
    const { id, problems } = await run(options, {}, config);
    assert.deepEqual(problems, ['1 of 2 tries have no result.']);
    await client.forget('bob');
    assert.doesNotMatch(await rawStore(config), /secret-/);
    assert.deepEqual((await run(options, { id }, config)).problems, problems);
    const edited = flow({ id: 'mail', run: () => 'Sent' });
    await assert.rejects(run({ ...options, agent: edited }, { id }, config), /other instructions/);
  });

  it('takes the scorers of autoevals as they are', async () => {
    const { ExactMatch, Factuality, Levenshtein } = await import('autoevals');
    const choice = { name: 'select_choice', arguments: JSON.stringify({ reasons: 'They disagree.', choice: 'D' }) };
    const reply = { choices: [{ message: { tool_calls: [{ type: 'function', function: choice }] } }] };
    const client = new OpenAI({ apiKey: 'key', fetch: async () => Response.json(reply) });
    const facts = Factuality.partial({ model: 'gpt-4o', client });
    const cases = [{ input: 'cart', expected: 'card' }];
    const { results } = await run({ agent: echo(), cases, scorers: { ExactMatch, Levenshtein, facts } });
    assert.deepEqual(results[0].scores, {
      ExactMatch: { score: 0 },
      Levenshtein: { score: 0.75 },
      facts: { score: 0, reason: 'They disagree.', modelLabelled: true },
    });
  });

  it('of a flow answers its questions and waits, and skips its sleeps', async () => {
    const agent = flow({
      id: 'onboard',
      async run(_, f) {
        const { limit } = await f.ask('What limit?', z.object({ limit: z.number().refine((n) => n < 9) }));
        await f.sleep('2d');
        return [limit, await f.waitFor('payment'), await f.step('open account', () => assert.fail('It ran.'))];
      },
    });
    const cases = [{ limit: 5 }, { limit: 50 }].map((limit) => ({
      input: 'Go',
      answers: { 'What limit?': limit, payment: 7 },
    }));
    const { results } = await run({ agent, cases, tools: { 'open account': () => 'A1' } });
    assert.deepEqual(results[0].output, [5, 7, 'A1']);
    assert.match(results[1].failure, /invalid_input|does not fit/);
  });

  it('never counts a scorer or a run that failed as a pass, and marks what a model judged', async () => {
    const agent = scripted(({ messages }) => (messages[0].text === 'Break' ? calling('nothing') : 'Sorry'), {
      limits: { steps: 1 },
    });
    const strict = scriptedModel([{ output: { reason: 'Too short.', pass: false } }], {
      price: { input: 1, output: 1 },
    });
    const scorers = {
      throws: () => assert.fail('Oops'),
      forgets() {},
      tooHigh: () => 5,
      text: () => 'false',
      errs: () => ({ name: 'x', score: 1, error: new Error('No key') }),
      skips: () => null,
      half: () => ({ score: 0.5, reason: 'Half' }),
      judged: judge('It is kind.', { model: strict }),
      confused: judge('It is kind.', { model: scriptedModel(() => 'Not JSON') }),
      fine: ({ output, expected }) => output === expected,
    };
    const cases = [{ input: 'Hi', expected: 'Sorry' }, { input: 'Break' }];
    const { results, scores, state, cost } = await run({ agent, cases, scorers, threshold: { half: 0.25 } });
    const [good, broken] = results.map((result) => Object.values(result.scores));
    assert.deepEqual(pluck(good, 'score'), [0, 0, 0, 0, 0, null, 0.5, 0, 0, 1]);
    assert.deepEqual(
      good.map(({ error }) => Boolean(error)),
      [true, true, true, true, true, false, false, false, true, false],
    );
    assert.ok(broken.every(({ score, error }) => score === 0 && error.startsWith('step_limit')));
    assert.deepEqual(results[0].scores.judged, { score: 0, reason: 'Too short.', modelLabelled: true });
    assert.deepEqual([state, scores.judged.modelLabelled, scores.fine.modelLabelled], ['failed', true, undefined]);
    assert.match(strict.requests[0].system, /It is kind\.$/);
    assert.deepEqual(JSON.parse(strict.requests[0].messages[0].text).conversation, [{ user: 'Hi', agent: 'Sorry' }]);
    assert.ok(cost > 0 && cost === results[0].judgeCost);
  });

  it('has a judgement that is resumed before its scorer wait for the model, and not fail', async () => {
    const [judges, model] = [new Judges(), scriptedModel(['Fine.'])];
    const asked = judges.agent.model({ run: 'judgement' });
    judges.modelOf('judgement').resolve(model);
    assert.equal(await asked, model);
  });

  it('fails a worse agent against a baseline that an unchanged one passes', async () => {
    const config = await project();
    const cases = Array.from({ length: 8 }, (_, index) => ({ input: `${index}`, expected: `${index}` }));
    const options = {
      agent: echo(),
      cases,
      scorers: { right: ({ output, expected }) => output === expected },
      threshold: 0.1,
    };
    const baseline = await run(options, { label: 'v1' }, config);
    assert.equal((await run(options, { baseline }, config)).state, 'passed');
    const worse = await run(options, { baseline: baseline.id, model: scriptedModel(() => '0') }, config);
    assert.deepEqual([worse.state, worse.problems], ['failed', ['"right" fell from 1.00 to 0.13.']]);
    assert.equal(worse.comparison.worse.length, 7);

    const { as } = await apiOver(await clientOf(config));
    const operator = await as(signedIn({ user: 'root', admin: true }));
    assert.deepEqual(pluck(await operator.evals.list(), 'state'), ['failed', 'passed', 'passed']);
    assert.deepEqual(await operator.evals.compare(baseline.id, worse.id), worse.comparison);
    assert.deepEqual(await operator.evals.get(baseline.id), baseline);
  });

  it('stops at its cost limit, and fails', async () => {
    const agent = named({ model: scriptedModel(() => 'Hello', { price: { input: 1e5, output: 0 } }) });
    const options = { agent, cases: [{ input: 'Hello there' }], repeat: 20, concurrency: 1 };
    const { finished, problems, cost, results } = await run({ ...options, maxCost: 2.01 });
    assert.ok(finished > 1 && finished < 20 && cost >= 2.01 && cost < 2.01 + results[0].cost, `${finished} ${cost}`);
    assert.deepEqual([problems[0], agent.model.requests.length], ['It reached its cost limit of $2.01.', finished]);
  });

  it('refuses a mistake before it asks any model', async () => {
    const agent = echo({
      tools: [spy('pay'), tool({ name: 'ask' })],
      context: z.object({ plan: z.enum(['pro']).optional() }),
    });
    const cases = [{ input: 'Hi' }];
    for (const [options, message] of [
      [{ scorers: { safe: notCalled('pya') } }, /has no tool "pya". It has: pay, ask/],
      [{ tools: { ask: () => 1 } }, /"ask" has no code/],
      [{ real: ['update_user_memory'] }, /would change users' memories/],
      [{ threshold: { typo: 0.5 } }, /no such scorer/],
      [{ threshold: 90 }, /from 0 to 1/],
      [{ cases: [...cases, { input: 'Hi', context: { plan: 'free' } }] }, /In case 2: .*plan/],
      [{ cases: fromRuns({ since: '7d' }) }, /No run fits/],
      [{ cases: [{ input: 'Hi', source: 'gone' }] }, /In case 1: its source, run gone, does not exist/],
    ])
      await assert.rejects(run(Object.assign({ agent, cases }, options)), message);
    assert.deepEqual(agent.model.requests, []);
  });
});

describe('a backtest', () => {
  it("gives today's agent the conversation, files and results that a stored run had, and shows the differences", async () => {
    let stock = 0;
    const count = spy('count', { readOnly: true, run: () => ++stock });
    const pay = spy('pay', {
      run: async ({ cents }, { memory }) => (await memory.add('paid', cents), { cents, receipt: png() }),
    });
    const tools = [count, pay, runMemory()];
    const paying = (cents) =>
      acting(['count', 'count', call('pay', { cents }), call('memory_get', { key: 'paid' })], { id: 'shop', tools });
    const [old, same, other] = [paying(5), paying(5), paying(500)];
    const config = await project({ agents: [old] });
    const { client } = await worker(config);
    const owner = { session: 's', user: 'ann', tenant: 'acme', context: { plan: 'pro' } };
    await (await client.start(old, { input: 'First', ...owner })).result();
    const second = await client.start(old, {
      input: 'Second',
      files: [new File(['The invoice'], 'a.txt'), png()],
      ...owner,
    });
    const { output } = await second.result();
    await (await second.fork({ step: 1 })).result();
    await client.sessions.clear('s', { tenant: 'acme' });
    const before = await eventsOf(second);

    const options = {
      cases: fromRuns({ since: '1h' }),
      scorers: { same: sameCalls(), pays: called('pay', { cents: 5 }) },
    };
    const unchanged = await run({ ...options, agent: same }, {}, config);
    assert.deepEqual([unchanged.state, unchanged.cases, unchanged.results[0].source], ['passed', 2, second.id]);
    assert.deepEqual(simulatedIn(unchanged.results[0]), { count: 'recorded', pay: 'recorded', memory_get: undefined });
    const withoutIds = (requests) =>
      JSON.stringify(requests.find(({ messages }) => messages.length === 7).messages).replace(/call_\w+/g, '');
    assert.equal(withoutIds(same.model.requests), withoutIds(old.model.requests));
    assert.deepEqual(unchanged.changes, { calls: 0, output: 0, cost: 0 });

    await client.evals.saveCase(second.id, { expected: 'Paid' });
    const changed = await run({ ...options, agent: other, cases: fromRuns({ saved: true }) }, {}, config);
    const [{ changes, expected, ...result }] = changed.results;
    assert.deepEqual(
      [changed.state, changed.cases, expected, simulatedIn(result).pay],
      ['failed', 1, 'Paid', 'placeholder'],
    );
    assert.deepEqual([changes.calls[2], changes.output], [call('pay', { cents: 5 }), output]);
    assert.deepEqual([timesRun([count, pay]), await eventsOf(second)], [[4, 2], before]);
    assert.deepEqual((await caseOf(client, second.id)).context, owner.context);

    const { as } = await apiOver(client);
    for (const admin of [false, true]) {
      const ann = await as(signedIn({ user: 'ann', tenant: 'acme', admin }));
      await assert.rejects(ann.get(result.runs[0]), { code: 'not_found' });
      await assert.rejects(ann.list({ eval: changed.id }), { code: 'forbidden' });
      assert.deepEqual(await ann.list({ session: result.runs[0] }), []);
      await assert.rejects(ann.sessions.get(result.runs[0]), { code: 'not_found' });
    }
    assert.deepEqual(await (await as(signedIn({ user: 'root', admin: true }))).evals.list(), []);
  });

  it('decides, answers and provides as the people of the stored run did', async () => {
    const tools = [spy('ship', { waitFor: ['address'] }), tool({ name: 'ask' }), spy('wipe', { approval: true })];
    const agent = acting(['ship', 'ask', 'wipe'], { tools });
    const config = await project({ agents: [agent] });
    const stored = await (await worker(config)).client.start(agent, { input: 'Go' });
    for await (const event of stored.events()) {
      if (event.type === 'memory_awaited') await stored.provide('address', 'Oslo');
      if (event.type === 'response_requested') await stored.respond(event.request.id, 'Blue');
      if (event.type === 'approval_requested') await stored.reject(event.approval.id);
    }
    const { results } = await run({ agent, cases: fromRuns() }, {}, config);
    assert.deepEqual([pluck(results[0].calls, 'outcome'), results[0].changes], [['ok', 'ok', 'rejected'], { cost: 0 }]);
  });

  for (const [store, configure] of Object.entries(STORES)) {
    it(`is erased with the run or the user that it quotes, on ${store}`, async () => {
      const agent = echo();
      const config = await project({ agents: [agent], ...(await configure()) });
      const { client } = await worker(config);
      const inputs = [{ input: 'secret-1' }, { input: 'secret-2', user: 'ann', session: 's' }, { input: 'secret-3' }];
      const runs = await Promise.all(inputs.map((options) => client.start(agent, options)));
      await Promise.all(runs.map((one) => one.result()));
      const model = scriptedModel(({ messages }) => ({ output: { reason: messages[0].text, pass: true } }));
      const { id } = await run(
        { agent, cases: fromRuns(), scorers: { kind: judge('It is kind.', { model }) } },
        {},
        config,
      );

      await runs[0].delete();
      await client.forget('ann');
      const { results, finished } = await client.evals.get(id);
      assert.deepEqual([pluck(results, 'output'), finished], [['secret-3'], 3]);
      assert.deepEqual([...new Set((await rawStore(config)).match(/secret-\d/g))], ['secret-3']);
      await client.evals.delete(id);

      // The cases of a large backtest are stored some time after they were read.
      const { evals } = client.backend.engine.store;
      await evals.create({ id: 'late', name: 'late' }, [{ case: { input: 'secret-1', source: runs[0].id } }]);
      assert.equal(await evals.tryAt('late', 1), undefined);
      await evals.delete('late');
      assert.deepEqual([await client.evals.list(), await client.list({ eval: id })], [[], []]);
    });
  }

  it('is encrypted by rekey', async () => {
    const agent = echo();
    const config = await project({ agents: [agent] });
    const running = await worker(config);
    const stored = await running.client.start(agent, { input: 'hush-hush' });
    await stored.result();
    await running.client.evals.saveCase(stored.id, { expected: 'hush-hush' });
    await running.stop();
    const report = await run({ agent, cases: fromRuns() }, { label: 'hush-hush' }, config);
    const client = await clientOf({ ...config, encryptionKey: newKey() });
    await rekey(client.backend.engine);
    assert.ok(!(await rawStore(config)).includes('hush-hush'));
    assert.deepEqual(await client.evals.get(report.id), report);
  });
});
