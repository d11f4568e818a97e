// A test of your workflows with Perdure's agents, with no key and no network. Run it with: node examples/temporal/test.ts
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { Worker } from '@temporalio/worker';
import { agent, dataConverter, startWorker } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { fraud, support } from './agents.ts';
import config from './config.ts';
import type { checkout } from './workflows.ts';

const judge = scriptedModel(['{ "risk": "high", "why": "The card is new." }']);
const helper = scriptedModel([{ calls: [{ name: 'ship', input: { order: '7' } }] }, 'It has arrived.']);
const agents = [agent({ ...fraud, model: judge }), agent({ ...support, model: helper })];
const folder = await mkdtemp(join(tmpdir(), 'shop-'));

// Without `executable`, the test environment downloads a Temporal CLI of its own.
const path = execFileSync('which', ['temporal'], { encoding: 'utf8' }).trim();
const env = await TestWorkflowEnvironment.createLocal({
  server: { executable: { type: 'existing-path', path } },
  client: { dataConverter: dataConverter(config) },
});
const temporal = { ...config.temporal, address: env.address };
const perdure = await startWorker({ agents, temporal, store: join(folder, 'store.db') });
const worker = await Worker.create({
  connection: env.nativeConnection,
  taskQueue: 'warehouse',
  workflowsPath: join(import.meta.dirname, 'workflows.ts'),
  dataConverter: dataConverter(config),
});

await worker.runUntil(async () => {
  await test('checkout holds a risky order', async () => {
    const options = { workflowId: 'order-7', taskQueue: 'warehouse' };
    const held = await env.client.workflow.execute<typeof checkout>('checkout', { ...options, args: ['7', 90_000] });
    assert.equal(held, 'Held: The card is new.');
  });

  await test('support ships once it is approved', async () => {
    const run = await perdure.client.start('support', { input: 'My order 7 is lost.' });
    for await (const event of run.events()) {
      if (event.type === 'approval_requested') await run.approve(event.approval.id);
    }
    assert.match(JSON.stringify(helper.requests.at(-1)?.messages), /Order 7 has arrived/);
  });
});
await perdure.stop();
await env.teardown();
await rm(folder, { recursive: true });
