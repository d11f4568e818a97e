// A test of an agent, with no key and no network. Run it with: node examples/agent-test.ts
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { agent } from 'perdure';
import { scriptedModel, testClient } from 'perdure/testing';
import { support } from './refunds.ts';

await test('a large refund can be rejected', async (t) => {
  const model = scriptedModel([{ calls: [{ name: 'refund', input: { order: '7', cents: 9000 } }] }, 'Sorry.']);
  const client = await testClient({ agents: [agent({ ...support, model })] });
  t.after(() => client.close());

  const run = await client.start('support', { input: 'Refund order 7' });
  for await (const event of run.events()) {
    if (event.type === 'approval_requested') await run.reject(event.approval.id, { reason: 'Too late' });
  }
  assert.match(JSON.stringify(model.requests.at(-1)?.messages), /Too late/);
});
