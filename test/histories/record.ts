// Records the histories beside this file. Run it only to add one: the old ones stand for runs in flight.
//   node test/histories/record.ts NAME...
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { endSuite, pendingOf, serve, until } from '../support/engine.ts';
import { aborted, call, calling, historiesOf, spy } from '../support/stage.ts';

const tools = [
  spy('look', { idempotent: true }),
  spy('quick', { idempotent: true, quick: true }),
  spy('refund', { approval: true }),
  spy('ship', { waitFor: ['address'] }),
  spy('sleep', { run: (_, { signal }) => aborted(signal) }),
  { name: 'ask' },
];
const defined = (id, script, options = {}) => agent({ id, model: scriptedModel(script), tools, ...options });
async function start(id, script, options?, starting?) {
  const made = defined(id, script, options);
  return (await serve(made)).start(made, { input: 'Go', id, ...starting });
}

const SCENARIOS = {
  async tools() {
    return [await start('tools', [calling('look'), calling('quick'), calling('look', 'look', 'quick', 'unknown'), 'Done'])];
  },
  async waits() {
    const run = await start('waits', [calling('refund', 'refund', 'ask', 'ship'), 'Done']);
    const [first, second, question] = await pendingOf(run, 4);
    await run.reject(second.id, { reason: 'No' });
    await run.approve(first.id, { input: { cents: 1 } });
    await run.message('Hurry');
    await run.respond(question.id, 'Yes');
    await run.provide('address', 'Here');
    return [run];
  },
  async limits() {
    return [await start('limits', [calling('refund'), calling('sleep')], { limits: { wait: 200, time: '2s' } })];
  },
  async turns() {
    const run = await start('turns', ['One', 'Two'], { approval: true, turns: ['First', 'Second'], onStep() {} });
    await run.approve((await pendingOf(run))[0].id);
    return [run];
  },
  async subagent() {
    const child = defined('child', [calling('refund'), 'Done']);
    const run = await start('subagent', [calling(call('child', { task: 'Refund' })), 'Done'], { agents: [child] });
    const [pending] = await pendingOf(run);
    await run.approve(pending.id);
    return [run, await (await serve()).get(pending.run)];
  },
  async session() {
    const first = await start('session', [calling('sleep')], {}, { session: 'one' });
    const second = await start('queued', [calling('sleep'), 'Done'], {}, { session: 'one' });
    await until(async () => (await first.status()).steps === 1);
    await first.cancel();
    return [first, second];
  },
  async continued() {
    const model = scriptedModel(({ messages }) => (messages.length < 340 ? calling('look') : 'Done'));
    return [await start('continued', [], { model, limits: { steps: 200 } })];
  },
};

for (const name of process.argv.slice(2)) {
  for (const [index, run] of (await SCENARIOS[name]()).entries()) {
    await run.result().catch(() => {});
    // Of a long run, only the last execution: it starts from carried state, and is short.
    const history = JSON.parse(historyToJSON((await historiesOf(await serve(), run)).at(-1)));
    const text = JSON.stringify({ workflowId: run.id, history }, (key, value) => (/identity|^stackTrace$|^name$/i.test(key) && /@|\n/.test(value) ? 'worker' : value));
    writeFileSync(join(import.meta.dirname, `${name}${index ? `-${index + 1}` : ''}.json`), `${text}\n`);
  }
}
await endSuite();
