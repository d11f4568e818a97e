import assert from 'node:assert/strict';
import { flow } from 'perdure';
import { evolve } from '../../core/evolve.ts';
import { initialState } from '../../core/state.ts';
import { keepSealing } from '../../workers/sealing.ts';
import { logging } from '../../workers/telemetry/logs.ts';
import { afterTest, eventsOf, pendingOf, project, until, worker } from '../support/engine.ts';
import { dropCache, staged } from '../support/flows.ts';
import { handleOf } from '../support/stage.ts';

describe('a flow on a worker', () => {
  it('notifies that it has diverged, and that a cancel has closed its question', async () => {
    let name = 'first';
    const got = [];
    const keep = (event) => void got.push(event);
    const changing = flow({
      id: 'changing',
      run: (_, f) => f.step(name, () => 1).then(() => Promise.all([f.ask('Well?'), f.waitFor('go')])),
    });
    const { client } = await worker(
      await project({ agents: [changing], on: { flow_diverged: keep, response_closed: keep } }),
    );
    const run = await client.start(changing);
    await pendingOf(run, 2);
    name = 'other';
    dropCache();
    await run.provide('go', 1);
    assert.match((await until(() => got.find(({ type }) => type === 'flow_diverged'))).message, /now asks for "other"/);
    await run.cancel();
    assert.equal((await until(() => got.find(({ request }) => request?.tool === 'ask'))).outcome, 'cancelled');
  });

  /** A flow with two subagents that wait and clean up, on a worker that has not seen them start. */
  async function takenOver() {
    const [undone, code] = [[], { name: 'first' }];
    const waiting = (id) =>
      flow({ id, run: (_, f) => f.ask('Well?').finally(() => f.step('undo', () => void undone.push(id))) });
    const listed = waiting('listed');
    const outer = flow({
      id: 'outer',
      agents: [listed],
      run: (_, f) => f.step(code.name, () => 1).then(() => Promise.all([f.call(listed), f.call(waiting('unlisted'))])),
    });
    const config = await project({ agents: [outer] });
    const first = await worker(config);
    const started = await first.client.start(outer);
    await pendingOf(started, 2);
    await first.stop();
    const { client } = await worker(config);
    return { client, run: await client.get(started.id), undone, code };
  }

  it('has its subagents cancelled and cleaned up if it is terminated, with no client looking', async () => {
    const { client, run, undone } = await takenOver();
    await handleOf(client, run).terminate();
    afterTest(keepSealing(client.backend.engine, 50));
    await until(() => undone.length === 2);
  });

  it('can be cancelled when it has diverged, although a subagent needs its code to clean up', async () => {
    const { run, undone, code } = await takenOver();
    code.name = 'other';
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
    assert.deepEqual(undone, ['listed']);
  });

  it('ends without its clean-up if no worker has had it for five minutes since a cancel', async () => {
    const gone = flow({ id: 'gone', run: (_, f) => f.ask('Well?') });
    const config = await project({ agents: [gone] });
    const first = await worker(config);
    const { id } = await first.client.start(gone);
    await pendingOf(await first.client.get(id));
    await first.stop();
    const run = await (await worker({ ...config, agents: [] })).client.get(id);
    const { now } = Date;
    afterTest(() => (Date.now = now));
    Date.now = () => now() + 10 * 60_000;
    await run.cancel();
    await assert.rejects(run.result(), { code: 'cancelled' });
  });

  it("counts a step's error in the statistics without its name", async () => {
    const { client, flow: failing, output } = await staged((_, step) => step('mail ann', () => assert.fail('Bounced')));
    await assert.rejects(output(), { code: 'flow_error' });
    const stats = JSON.stringify(await client.stats({ agent: failing.id }));
    assert.match(stats, /"toolErrors":{"\(step\)":1}/);
  });

  it('keeps the names of its steps and keys, which may hold data, out of the log', async () => {
    const run = await (await staged((f, step) => step('mail ann').then(() => f.waitFor('reply of ann')))).start();
    await run.provide('reply of ann', 1);
    const tools = [];
    const log = logging((_, { tool }) => tool && tools.push(tool));
    let state = initialState(run.id);
    for (const event of await eventsOf(run)) {
      log(event, { id: run.id }, state);
      state = evolve(state, event);
    }
    assert.deepEqual(tools, ['(step)', '(waitFor)']);
  });
});
