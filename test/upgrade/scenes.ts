// What is recorded. record.ts runs this file inside the release, so every import here is the release's.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'perdure/client';
import { exportRun } from 'perdure/testing';
import { historyOf } from '../../client/direct/export.ts';
import { pendingOf, until } from '../support/engine.ts';
import { handleOf, historiesOf, historyText } from '../support/stage.ts';
import { clerk, largeStart, plan, programIn, THINK } from './agents.ts';
import { readAll } from './read.ts';

const place = JSON.parse(process.argv[2]);
const config = { ...place, agents: programIn({ effect() {}, stall() {} }).agents };
const heard = [];

await keepHistoriesForACentury();
const client = await connect(config);
const { temporal, store, namespace } = client.backend.engine;
const worker = fork(join(import.meta.dirname, 'old-worker.ts'), [process.argv[2]]);
worker.on('message', (message) => heard.push(message));
await once(worker, 'message');

const start = (id, input, { agent = 'shop', ...more } = {}) => client.start(agent, { id, input, ...more });
const complete = async (...args) => (await start(...args)).result();

await endedRuns();
await exportedRun();
await sessionsAndMemories();
await knowledgeAndSchedule();
await continuedRun();
await forgetMostEndedRuns();
await runsInFlight();

const histories = [];
for await (const { workflowId, runId } of temporal.workflow.list()) {
  histories.push(historyText(await historyOf(client.backend.engine, workflowId, runId)));
}
const effects = heard.flatMap(({ effect }) => effect ?? []);
const save = (name, value) => writeFileSync(join(place.root, name), JSON.stringify(value));
save('seen.json', { effects, read: await readAll(client) });
save('exported.json', await exportRun(client, 'exported'));
save('histories.json', histories);
await client.close();

/** Otherwise the fixtures would test one thing for 30 days, and another from then on. */
async function keepHistoriesForACentury() {
  // The server that has cached the old setting stops when this client closes.
  await using first = await connect(config);
  const { temporal, namespace } = first.backend.engine;
  const workflowExecutionRetentionTtl = { seconds: 100 * 365 * 24 * 60 * 60 };
  await temporal.workflowService.updateNamespace({ namespace, config: { workflowExecutionRetentionTtl } });
}

async function endedRuns() {
  const completed = await start('completed', plan('charge', 'look'), { session: 'chat', user: 'ada' });
  await completed.result();
  await (await completed.fork({ id: 'fork', step: 1 })).result();
  await assert.rejects(complete('failed', plan('charge', 'mail'), { limits: { steps: 1 } }), { code: 'step_limit' });

  const cancelled = await start('cancelled', plan('refund'));
  await pendingOf(cancelled);
  await cancelled.cancel();
  await assert.rejects(cancelled.result(), { code: 'cancelled' });

  const { input, files } = largeStart();
  await complete('large', input, { files, session: 'files' });
}

/** It takes every turn that later releases take otherwise, and has to replay all the same. */
async function exportedRun() {
  const run = await start('exported', plan(clerk('refund', 'pay'), clerk('pay'), 'pay', 'pay', ['refund', 'mail']));
  const decisions = ['approve', 'approve', 'reject'];
  for await (const { type, approval } of run.events()) {
    if (type === 'approval_requested') await run[decisions.shift()](approval.id, { by: 'ops' });
  }
  await run.result();
  assert.deepEqual(decisions, []);
}

async function sessionsAndMemories() {
  for (const word of ['one', 'two', 'six']) {
    await complete(`compacted-${word}`, `${word} `.repeat(300), { agent: 'brief', session: 'compacted' });
  }
  assert.ok(await store.sql.db.selectFrom('snapshots').select('key').executeTakeFirst());

  await client.memories.add('ada', 'Ada rides a tandem.');
  const remember = { name: 'update_user_memory', input: { add: ['Ada lives in Ghent.'] } };
  await complete('remembering', plan(remember), { agent: 'friend', user: 'ada' });
  await complete('reminded', 'Hello', { agent: 'friend', user: 'ada', session: 'friends' });

  await complete('doubted', plan('pay'), { session: 'doubted' });
  await complete('doubted-before', plan('pay'), { session: 'doubted-in-flight' });
}

async function knowledgeAndSchedule() {
  for (const name of ['words', 'vectors']) assert.equal((await client.knowledge.load(name)).added, 3);
  // Paused, so that it starts nothing by itself on whatever day the fixtures are opened.
  const timing = { cron: '0 9 1 6 *', timeZone: 'Europe/Paris' };
  await client.schedules.create('shop', { id: 'yearly', ...timing, input: plan('mail'), user: 'ada' });
  await client.schedules.pause('yearly');
}

async function continuedRun() {
  const run = await start('continued', plan('charge', 'refund', 'mail'));
  await pendingOf(run);
  await run.message('Be quick.');
  const handle = handleOf(client, run);
  const first = (await handle.describe()).runId;
  while ((await handle.describe()).runId === first) {
    await Promise.all(Array.from({ length: 100 }, () => handle.signal('noise')));
    // The run would otherwise continue in the middle of a batch, and the rest would lengthen the new history.
    await handle.query('status');
  }
  assert.equal((await historiesOf(client, run)).length, 2);
}

/** As Temporal's retention would. The fixtures then have both kinds of ended run, and are smaller. */
async function forgetMostEndedRuns() {
  const isKept = ({ workflowId, status }) =>
    status.name === 'RUNNING' || /^(completed|failed|cancelled|exported)\b/.test(workflowId);
  await until(async () => {
    const unwanted = (await Array.fromAsync(temporal.workflow.list())).filter((execution) => !isKept(execution));
    for (const { workflowId, runId } of unwanted) {
      const request = { namespace, workflowExecution: { workflowId, runId } };
      // It may have gone since it was listed.
      await temporal.workflowService.deleteWorkflowExecution(request).catch(() => {});
    }
    return unwanted.length === 0;
  }, 180_000);
}

async function runsInFlight() {
  const stalled = async (...args) => {
    const before = heard.length;
    await start(...args);
    await until(() => heard.slice(before).some((message) => message.stalled));
  };
  const waiting = async (...args) => (await pendingOf(await start(...args)))[0];

  await waiting('waiting', plan('charge', 'refund', 'mail'), { session: 'line' });
  await start('queued', plan('charge'), { session: 'line' });
  await waiting('gated', plan('charge'), { agent: 'gated' });
  await waiting('waiting-in-subagent', plan(clerk('charge', 'refund'), 'mail'));
  await stalled('in-subagent', plan(clerk('charge', [THINK, 'mail'])));
  await stalled('in-model', plan('charge', [THINK, 'mail']));
  await stalled('in-tool', plan('wire', 'wire', 'mail'));
  await stalled('in-idempotent-tool', plan('book', 'mail'));
  await stalled('after-quick', plan('look', [THINK, 'charge']));
  await stalled('doubted-in-flight', plan([THINK, 'pay']), { session: 'doubted-in-flight' });
  await stalled('doubted-subagent', plan(clerk('pay'), [THINK, clerk('pay')]));
  await waiting('approved-late', plan('refund'), { limits: { wait: '30s' } });
  const { id, deadline } = await waiting('approved-in-time', plan('refund'), { limits: { wait: '30s' } });

  // A signal or an activity that is still on its way would leave a run somewhere else than its name says.
  for (const run of ['waiting-in-subagent', 'approved-late', 'approved-in-time']) {
    await until(async () => {
      const { pendingActivities, pendingWorkflowTask } = (await handleOf(client, run).describe()).raw;
      return pendingActivities.length === 0 && !pendingWorkflowTask;
    });
  }
  worker.kill('SIGKILL');
  await once(worker, 'exit');

  assert.equal(await (await client.get('approved-in-time')).approve(id, { by: 'ops' }), 'sent');
  assert.ok(Date.now() < deadline);
  await start('unopened', plan('charge'));
}
