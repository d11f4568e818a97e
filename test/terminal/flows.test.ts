import assert from 'node:assert/strict';
import { PassThrough } from 'node:stream';
import { agent, print } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { pendingOf, unique, until } from '../support/engine.ts';
import { staged } from '../support/flows.ts';

function printing(run, ask = true) {
  const [input, output] = [new PassThrough(), new PassThrough({ encoding: 'utf8' })];
  const shown = { text: '', done: print(run, { input, output, ask, by: 'ann' }) };
  output.on('data', (text) => (shown.text += text));
  let read = 0;
  async function answer(prompt, line) {
    await until(() => shown.text.slice(read).includes(prompt));
    read = shown.text.length;
    input.write(`${line}\n`);
  }
  return Object.assign(shown, { answer });
}

describe('the printer, for a flow', () => {
  it('shows calls by name, asks by the schema, and takes a value for a wait', async () => {
    const { start } = await staged(async (f, step) => {
      await step('open', () => {});
      await f.sleep(5);
      const terms = await f.ask('What terms?', z.object({ limit: z.number(), code: z.string(), vip: z.boolean() }));
      return { ...terms, paid: await f.waitFor('payment') };
    });
    const shown = printing(await start());
    for (const limit of ['high', '1.50']) {
      await shown.answer('limit (a number):', limit);
      await shown.answer('code:', '42');
      await shown.answer('vip (y/n):', 'y');
    }
    await shown.answer('Value', '9');
    assert.deepEqual((await shown.done).output, { limit: 1.5, code: '42', vip: true, paid: 9 });
    assert.match(
      shown.text,
      /^● open\n {2}✓ open\n● sleep for 5 ms\n\? The flow needs an answer\n {2}│ What terms\?\n/,
    );
    assert.match(shown.text, /does not fit: limit[^]*waits for payment[^]*"paid": 9\n}\n\n✓ completed · 0 tokens/);
  });

  it('shows only the progress and the failures of a large map', async () => {
    const reader = agent({ id: unique('reader'), model: scriptedModel(() => 'Chatter') });
    const { start } = await staged(async (f, step) => {
      const each = (n) =>
        n === 3 ? f.call(reader, 'Go') : step('page', () => assert.notEqual(n, 6, 'Torn')).catch(() => {});
      await f.map(Array(30).keys(), each, { name: 'pages' });
    });
    const shown = printing(await start());
    await shown.done;
    const lines = shown.text.split('\n').filter((line) => line && !line.startsWith('≡'));
    assert.deepEqual(lines.slice(0, -1), ['  ✗ page (item 7) failed: Torn']);
    assert.match(shown.text, /^≡ pages: 0 of 30\n[^]*≡ pages: 30 of 30\n/);
  });

  it('withdraws a question when the flow is cancelled, and shows its clean-up', async () => {
    const { start, client } = await staged((f, step) => f.ask('Well?').finally(() => step('tidy')));
    const run = await start();
    const [{ id }] = await pendingOf(run);
    const shown = printing(run);
    await until(() => shown.text.includes('Answer:'));
    await run.cancel();
    await assert.rejects(shown.done, { code: 'cancelled' });
    assert.match(shown.text, /may now clean up.\n● tidy/);
    assert.doesNotMatch(shown.text, /decided elsewhere/);
    assert.equal((await client.requests({ ids: [id] }))[0].outcome, 'cancelled');
  });
});
