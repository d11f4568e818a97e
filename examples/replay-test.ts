// A saved run as a regression test. Run it with: node examples/replay-test.ts
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { agent, defineConfig } from 'perdure';
import { exportRun, replay, scriptedModel, testClient } from 'perdure/testing';
import { support } from './refunds.ts';

// This stands in for production, where `perdure export RUN` would write a file whose path `replay` takes.
const model = scriptedModel([{ calls: [{ name: 'refund', input: { order: '7', cents: 900 } }] }, 'Refunded.']);
const shop = agent({ ...support, model });
const config = defineConfig({ agents: [shop] });
const client = await testClient(config);
const run = await client.start(shop, { input: 'Refund order 7' });
await run.result();
const saved = await exportRun(client, run.id).finally(() => client.close());

await test('a small refund still goes through', async () => {
  await replay(config, saved, { ignore: ['instructions'] });
});

await test('a change that would have stopped it is caught', async () => {
  const gated = agent({ ...shop, approval: true });
  await assert.rejects(replay({ agents: [gated] }, saved), /approval rule differs/);
});
