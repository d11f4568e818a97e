import assert from 'node:assert/strict';
import { flow } from 'perdure';
import { evolve } from '../../core/evolve.ts';
import { initialState } from '../../core/state.ts';
import { logging } from '../../workers/telemetry/logs.ts';
import { eventsOf, pendingOf, project, until, worker } from '../support/engine.ts';
import { dropCache, staged } from '../support/flows.ts';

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
