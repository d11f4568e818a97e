import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { launch } from '../support/cli.ts';
import { eventsOf, project, unique, worker } from '../support/engine.ts';
import { extractRelease } from '../support/release.ts';
import { call, calling, historiesOf, historyText, stage } from '../support/stage.ts';

const save = (input) => calling(call('update_user_memory', input));
const search = calling(call('search_user_memory', { query: 'home' }));
const sent = (request) => JSON.stringify(request.body ?? request);

describe('a memory that was erased or corrected', () => {
  for (const protocol of ['anthropic', 'openai']) {
    it(`is not sent again, and nor is the reasoning that saw it, to ${protocol}`, async () => {
      const replies = [save({ add: ['Keeps bees.'] }), search, {}, {}, {}, {}, {}];
      const script = ({ index }) => ({ text: 'Fine.', reasoning: `Thought ${index}.`, ...replies[index] });
      const { client, server, start } = await stage(script, { protocol, userMemory: true });
      const owner = { user: unique(), session: unique() };
      async function turn() {
        const run = await start('Hello', owner);
        await run.result();
        return run;
      }
      const { id } = await client.memories.add(owner.user, 'Lives in Oslo.');
      const first = await turn();
      await turn();
      for (const text of ['Oslo', 'bees', 'Thought 0', 'Thought 2'])
        assert.match(sent(server.requests[3]), RegExp(text));

      const bees = (await client.memories.list(owner.user))[1];
      await client.memories.update(owner.user, id, 'Lives in Bergen.');
      await client.memories.delete(owner.user, bees.id);
      await turn();
      await turn();
      await (await first.fork({ message: 'Again' })).result();
      const later = [...server.requests.slice(4), await first.prompt(3), await client.sessions.get(owner.session)];
      for (const request of later) {
        assert.doesNotMatch(sent(request), /Oslo|bees|Thought [0-3]/);
        assert.match(sent(request), /Bergen/);
      }
      assert.match(sent(server.requests[5]), /Thought 4/);

      const histories = (await historiesOf(client, first)).map(historyText);
      assert.doesNotMatch(JSON.stringify([histories, await eventsOf(first)]), /Oslo/);
    });
  }

  it('is left out of what the managing model was asked', async () => {
    const model = scriptedModel(() => '{"add":["Keeps bees."]}');
    const script = [save({ request: 'They have bees.' }), 'Noted.', 'Hello.'];
    const { client, server, run } = await stage(script, { userMemory: { model } });
    const owner = { user: unique(), session: unique() };
    await run('Hello', owner);
    assert.match(sent(server.requests[1]), /They have bees/);
    await client.memories.clear(owner.user);
    await run('Hello', owner);
    assert.doesNotMatch(sent(server.requests[2]), /bees/);
  });

  it('is in no summary, since its writer is given no memories', async () => {
    const replies = [save({ add: ['Keeps bees.'] }), search, 'word '.repeat(4000), 'Fine.'];
    const model = scriptedModel(({ tools }) => (tools.length > 0 ? replies.shift() : 'The gist.'), {
      contextWindow: 6000,
    });
    const { client, run } = await stage([], { model, userMemory: true });
    const owner = { user: unique(), session: unique() };
    await client.memories.add(owner.user, 'Lives in Oslo.');
    await run('Hello', owner);
    await run('Hello again', owner);

    const summarised = sent(model.requests.filter(({ tools }) => tools.length === 0));
    assert.match(summarised, /Called update_user_memory/);
    assert.doesNotMatch(summarised, /Oslo|bees/);
    assert.match(sent(model.requests.at(-1)), /The gist.*Oslo/);
  });

  it('is not sent from a session or a summary that the first release stored', async () => {
    const config = await project();
    const script = join(extractRelease(), 'remember.mjs');
    writeFileSync(
      script,
      `import { agent, startWorker } from 'perdure';
       import { scriptedModel } from 'perdure/testing';
       const replies = ${JSON.stringify([save({ add: ['Keeps bees.'] }), search, 'Fine.', 'word '.repeat(4000), 'Fine.'])};
       const summary = 'The user, who is living in Oslo, said hello. Order 7 was refunded.';
       const model = scriptedModel(({ tools }) => (tools.length > 0 ? replies.shift() : summary), { contextWindow: 6000 });
       const agents = [agent({ id: 'friend', model, userMemory: true })];
       const { client, stop } = await startWorker({ ...${JSON.stringify(config)}, agents });
       await client.memories.add('ann', 'Lives in Oslo.');
       for (const session of ['plain', 'long', 'long']) {
         await (await client.start('friend', { input: 'Hello', user: 'ann', session })).result();
       }
       await stop();`,
    );
    const written = await launch(process.execPath, [script]);
    assert.equal(written.code, 0, written.stderr);

    const model = scriptedModel(() => 'Fine.');
    const { client } = await worker({ ...config, agents: [agent({ id: 'friend', model, userMemory: true })] });
    async function next(session) {
      await (await client.start('friend', { input: 'Hello', user: 'ann', session })).result();
      return sent(model.requests.at(-1));
    }
    assert.match(await next('long'), /living in Oslo/);
    await client.memories.clear('ann');
    const [plain, long] = [await next('plain'), await next('long')];
    assert.doesNotMatch(plain + long, /Oslo|bees/);
    assert.match(long, /Order 7 was refunded/);
  }).timeout(120_000);
});
