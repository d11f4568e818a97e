// The activities alone, on a real store: no Temporal server, and the test in place of the workflow.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { join } from 'node:path';
import { MockActivityEnvironment } from '@temporalio/testing';
import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { createWorkerContext } from '../../activities/context.ts';
import { createActivities } from '../../activities/index.ts';
import { FORMAT, stamp } from '../../core/events.ts';
import { catalogOf } from '../../engine/catalog.ts';
import { tempFolder, until } from '../support/engine.ts';
import { storeAt } from '../support/resources.ts';
import { aborted, latch, spy } from '../support/stage.ts';

/** Takes a run as far as its call of `pay`. Each `attempt` at that call is on a new worker, as after a crash. */
async function paying(run) {
  const [pay, root] = [spy('pay', { run }), tempFolder()];
  const store = await storeAt(join(root, 'store.db'));
  const model = scriptedModel([{ calls: [{ name: 'pay' }] }]);
  const catalog = catalogOf({ agents: [agent({ id: 'shop', model, tools: [pay] })] });
  const activities = () => createActivities(createWorkerContext({ store, catalog, root }));
  const batchAfter = ({ head, facts }, next) => {
    const events = [...facts, next].map((event) => stamp(event, Date.now(), FORMAT));
    return { store: store.id, after: head, events, time: { worked: 0, limit: 60_000 } };
  };

  const env = new MockActivityEnvironment();
  const opened = await env.run(
    activities().open,
    { agent: 'shop', input: 'Pay' },
    env.context.info.workflowExecution.runId,
  );
  const replied = await env.run(activities().model, batchAfter(opened, { type: 'step_started', step: 1 }));
  const [call] = replied.facts.at(-1).calls;
  const batch = batchAfter(replied, { type: 'tool_started', call: call.id, name: 'pay' });
  const attempt = async (env) => (await env.run(activities().tool, batch, call)).facts.at(-1);
  return { pay, env, attempt };
}

describe('the tool activity, in a mock environment', () => {
  it('heartbeats that it has claimed the call, and gives a retry the first result', async () => {
    const { opened, open } = latch();
    const { pay, env, attempt } = await paying(() => opened);
    const first = attempt(env);
    await until(() => pay.calls.length);
    const [heartbeatDetails] = await once(env, 'heartbeat');
    assert.equal(heartbeatDetails.claimed, true);
    open('Paid');
    for (const result of [await first, await attempt(new MockActivityEnvironment({ attempt: 2, heartbeatDetails }))])
      assert.partialDeepStrictEqual(result, { outcome: 'ok', output: 'Paid' });
    assert.equal(pay.calls.length, 1);
  });

  it('does not run a tool that an earlier heartbeat had claimed, even if the store has lost the claim', async () => {
    const { pay, attempt } = await paying(() => 'Paid');
    const { outcome } = await attempt(new MockActivityEnvironment({ attempt: 2, heartbeatDetails: { claimed: true } }));
    assert.deepEqual([outcome, pay.calls], ['unknown', []]);
  });

  it("aborts the tool's signal when it is cancelled, and leaves the outcome unknown", async () => {
    const { pay, env, attempt } = await paying((_, { signal }) => aborted(signal));
    const result = attempt(env);
    await until(() => pay.calls.length);
    env.cancel();
    assert.equal((await result).outcome, 'unknown');
  });
});

describe('the model activity, in a mock environment', () => {
  it('starts no read-only call that a doubt from format 1 is going to hold for approval', async () => {
    const [look, root] = [spy('look', { readOnly: true }), tempFolder()];
    const store = await storeAt(join(root, 'store.db'));
    const model = scriptedModel(() => ({ calls: [{ name: 'look' }] }));
    const catalog = catalogOf({ agents: [agent({ id: 'shop', model, tools: [look] })] });
    const activities = createActivities(createWorkerContext({ store, catalog, root }));
    const env = new MockActivityEnvironment();
    const step = (after, old, current = []) => {
      const events = [old, current].flatMap((list, index) => list.map((event) => stamp(event, Date.now(), index + 1)));
      return env.run(activities.model, { store: store.id, after, events });
    };

    const opened = await env.run(
      activities.open,
      { agent: 'shop', input: 'Look' },
      env.context.info.workflowExecution.runId,
    );
    const first = await step(opened.head, [...opened.facts, { type: 'step_started', step: 1 }]);
    const call = { call: first.facts.at(-1).calls[0].id, name: 'look' };
    const lost = [
      { type: 'tool_started', ...call },
      { type: 'tool_finished', ...call, outcome: 'unknown', output: 'Lost' },
    ];
    const upgraded = [{ type: 'run_upgraded' }, { type: 'step_started', step: 2 }];
    const second = await step(first.head, [...first.facts, ...lost], upgraded);
    assert.deepEqual([second.facts.at(-1).calls.length, second.early, look.calls], [1, undefined, []]);
  });
});
