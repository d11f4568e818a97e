// Opens what the first release stored, and goes on with it. upgrade/scenes.ts says how each run was left.
import assert from 'node:assert/strict';
import { startWorker } from 'perdure';
import { connect } from 'perdure/client';
import { exportRun, replay } from 'perdure/testing';
import { eventsOf } from './support/engine.ts';
import { TUNING } from './support/tuning.ts';
import { largeStart, plan, programIn } from './upgrade/agents.ts';
import { load, restoredPlace, VARIANTS } from './upgrade/fixtures.ts';
import { readAll, searchAll } from './upgrade/read.ts';

/** `now` without the fields that `then` lacks, since a release may add fields. Lists keep their length. */
function withFieldsOf(then, now) {
  if (!(then instanceof Object && now instanceof Object)) return now;
  if (Array.isArray(now)) return now.map((item, index) => withFieldsOf(then[index], item));
  return Object.fromEntries(Object.keys(then).map((key) => [key, withFieldsOf(then[key], now[key])]));
}

const assertKeeps = (now, then) => assert.deepEqual(withFieldsOf(then, now), then);

/** Each run in flight: what a person decides when asked, and then the outcomes of all its calls and its effects. */
const IN_FLIGHT = {
  waiting: { decisions: ['approve'], outcomes: 'charge ok, refund ok, mail ok', effects: 'charge refund mail' },
  queued: { outcomes: 'charge ok', effects: 'charge' },
  unopened: { outcomes: 'charge ok', effects: 'charge' },
  gated: { decisions: ['approve'], outcomes: 'charge ok', effects: 'charge' },
  continued: { decisions: ['approve'], outcomes: 'charge ok, refund ok, mail ok', effects: 'charge refund mail' },
  'approved-in-time': { outcomes: 'refund ok', effects: 'refund' },
  'approved-late': { outcomes: 'refund rejected', effects: '' },
  'waiting-in-subagent': {
    decisions: ['approve'],
    outcomes: 'charge ok, refund ok, clerk ok, mail ok',
    effects: 'charge refund mail',
  },
  'in-subagent': { outcomes: 'charge ok, mail ok, clerk ok', effects: 'charge mail' },
  'in-model': { outcomes: 'charge ok, mail ok', effects: 'charge mail' },
  'in-tool': { decisions: ['reject'], outcomes: 'wire unknown, wire rejected, mail ok', effects: 'wire mail' },
  'after-quick': { outcomes: 'look ok, charge ok', effects: 'look charge' },
  'doubted-in-flight': { decisions: ['reject'], outcomes: 'pay rejected', effects: '' },
};

/** Their approval is sent while no worker is up. */
const DECIDED = ['approved-in-time', 'approved-late'];

describe('a run that the release exported', () => {
  it('replays by the rules that it ran under', async () => {
    const { agents } = programIn({ effect: assert.fail, stall: assert.fail });
    const replayed = await replay({ agents }, JSON.parse(load('exported.run.json').toString()));
    assert.deepEqual(replayed, { run: 'exported', steps: 11, histories: 3 });
  });
});

for (const variant of VARIANTS) {
  describe(`what the release stored, on ${variant}`, () => {
    const { read: then, effects } = JSON.parse(load(`${variant}/seen.json`).toString());
    const { agents, model, forgetful } = programIn({ effect: (line) => effects.push(line), stall() {} });
    let client, worker, now;

    before(async () => {
      const config = { ...(await restoredPlace(variant)), agents };
      client = await connect(config);
      now = await readAll(client);
      await (await client.get('approved-late')).approve(then.runs['approved-late'].status.pending[0].id);
      worker = await startWorker(config, { temporal: TUNING });
    });

    after(async () => {
      await worker?.stop();
      await client?.close();
    });

    const linesOf = (id) => effects.map((line) => line.split(' ')).filter(([run]) => run === id);
    const effectsOf = (id) => linesOf(id).map(([, tool]) => tool);
    const complete = async (agent, options) => (await client.start(agent, options)).result();

    /** Makes the decisions in their order, and gives the outcomes of the calls once the run has completed. */
    async function finish(id, decisions = []) {
      const run = await client.get(id);
      const left = [...decisions];
      const outcomes = [];
      for await (const event of run.events({ deltas: false })) {
        if (event.type === 'tool_finished') outcomes.push(`${event.name} ${event.outcome}`);
        if (event.type !== 'approval_requested' || DECIDED.includes(id)) continue;
        assert.ok(left.length > 0, `${event.approval.tool} should need no approval`);
        await run[left.shift()](event.approval.id);
      }
      assert.equal((await run.result()).output, 'Done');
      assert.deepEqual(left, [], `Nobody was asked, and the outcomes were: ${outcomes.join(', ')}`);
      return outcomes.join(', ');
    }

    for (const part of Object.keys(then)) {
      it(`reads as it did: ${part}`, () => assertKeeps(now[part], then[part]));
    }

    it('knows its forks, and what became of its requests', async () => {
      assert.equal((await (await client.get('fork')).status()).fork.step, 1);
      const events = Object.values(then.runs).flatMap((run) => run.events);
      const asked = new Set(events.flatMap(({ approval }) => approval?.id ?? []));
      const found = await client.requests({ ids: [...asked] });
      assert.deepEqual(new Set(found.map(({ id }) => id)), asked);
      const granted = events.filter(({ type }) => type === 'approval_granted');
      assert.ok(granted.length > 0);
      for (const { call, by, at } of granted) {
        const request = found.find(({ id }) => id === call);
        assert.deepEqual([request.outcome, request.by, request.at], ['approved', by, at]);
      }
    });

    for (const [id, expected] of Object.entries(IN_FLIGHT)) {
      it(`finishes the run in flight: ${id}`, async () => {
        assert.equal(await finish(id, expected.decisions), expected.outcomes);
        assert.equal(effectsOf(id).join(' '), expected.effects);

        const events = await eventsOf(await client.get(id));
        assertKeeps(events.slice(0, then.runs[id].events.length), then.runs[id].events);
        assert.ok(events.every(({ type, seq }, index) => type !== 'run_rewound' && seq === index + 1));
      });
    }

    it('runs an idempotent tool that was in flight again, under the same key', async () => {
      assert.equal(await finish('in-idempotent-tool'), 'book ok, mail ok');
      assert.deepEqual(effectsOf('in-idempotent-tool'), ['book', 'book', 'mail']);
      const [first, second] = linesOf('in-idempotent-tool');
      assert.deepEqual(second, first);
    });

    it('asks before a subagent repeats what an earlier one left unknown', async () => {
      assert.match(await finish('doubted-subagent', ['reject']), /^pay unknown, clerk ok, (pay|clerk) rejected/);
      assert.deepEqual(effectsOf('doubted-subagent'), ['pay']);
    });

    it('asks before a session repeats what its last run left unknown', async () => {
      const { id } = await client.start('shop', { input: plan('pay'), session: 'doubted' });
      assert.equal(await finish(id, ['reject']), 'pay rejected');
      assert.deepEqual(effectsOf(id), []);
    });

    it('goes on with a session, its large values and its files', async () => {
      for (const [session, run] of Object.entries({ chat: 'completed', files: 'large' })) {
        const { prompt, status } = then.runs[run];
        await complete('shop', { input: `More of ${session}`, session, user: status.user });
        const { messages } = model.requests.find((request) => request.messages.at(-1).text === `More of ${session}`);
        assertKeeps(messages.slice(0, -2), prompt.messages);
      }
    });

    it('goes on from the summary of a compacted session', async () => {
      await complete('brief', { input: 'More', session: 'compacted' });
      const { prompt } = then.runs['compacted-six'];
      assert.match(prompt.messages[0].text, /The gist/);
      assertKeeps(forgetful.requests.at(-1).messages.slice(0, -2), prompt.messages);
    });

    it("goes on with a user's memories, and the session that saw them", async () => {
      const [tandem, ghent] = then.memories;
      assert.equal((await client.memories.add('ada', tandem.text)).id, tandem.id);
      await client.memories.update('ada', ghent.id, 'Ada lives in Bruges.');
      const run = await client.start('friend', { input: 'Hello again', session: 'friends', user: 'ada' });
      await run.result();
      const sent = JSON.stringify((await run.prompt(1)).messages);
      for (const text of [tandem.text, 'Ada lives in Bruges.', 'Done']) assert.ok(sent.includes(text), text);
    });

    it('lets an agent search the knowledge, and finds nothing to add or remove at a load', async () => {
      const search = (name) => ({ name, input: { query: 'bicycle warranty' } });
      const { sources } = await complete('librarian', { input: plan(search('search_words')) });
      assertKeeps(sources, [{ source: 'repairs' }]);
      for (const name of ['words', 'vectors']) {
        assertKeeps(await client.knowledge.load(name), { added: 0, removed: 0, failed: 0 });
      }
      assertKeeps(await searchAll(client), then.passages);
    });

    it('triggers the schedule', async () => {
      const id = await client.schedules.trigger('yearly');
      assert.equal(await finish(id), 'mail ok');
      assert.deepEqual(effectsOf(id), ['mail']);
    });

    it('gives the same run for a start that is repeated, and a conflict for another', async () => {
      const starts = [
        { id: 'completed', input: plan('charge', 'look'), session: 'chat', user: 'ada' },
        { id: 'large', ...largeStart(), session: 'files' },
      ];
      for (const start of starts) {
        assertKeeps(await complete('shop', start), then.runs[start.id].result);
        await assert.rejects(client.start('shop', { ...start, input: `${start.input}!` }), { code: 'conflict' });
      }
      assert.equal((await (await client.get('completed')).fork({ id: 'fork', step: 1 })).id, 'fork');
      assert.equal((await client.start('shop', { id: 'unopened', input: plan('charge') })).id, 'unopened');
      assert.deepEqual(effectsOf('completed'), ['charge', 'look']);
    });

    it('forks an ended run', async () => {
      const { id } = await (await client.get('failed')).fork({ limits: { steps: 5 } });
      assert.equal(await finish(id), 'mail ok');
      assert.deepEqual(effectsOf(id), ['mail']);
    });

    it('exports runs that replay, also those that the upgrade fell into', async () => {
      for (const id of ['exported', 'in-subagent', 'in-tool', 'approved-in-time']) {
        assert.ok((await replay({ agents }, await exportRun(client, id))).histories > 0);
      }
    });
  });
}
