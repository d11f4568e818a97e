import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defaultPayloadConverter } from '@temporalio/common';
import { dataConverter, defineConfig, encryptionCodec, startWorker, tool } from 'perdure';
import { connect } from 'perdure/client';
import { exportRun, replay } from 'perdure/testing';
import { z } from 'zod';
import { checkLive } from '../../workers/deploy/check.ts';
import { launch, projectFolder, ROOT } from '../support/cli.ts';
import { afterTest, newKey, pendingOf, project, until, unique, worker } from '../support/engine.ts';
import { ownCodec } from '../support/own-codec.ts';
import { ownWorker } from '../support/own-worker.ts';
import { named } from '../support/runs.ts';
import { call, calling, checkedServer, historyText, spy } from '../support/stage.ts';

const SECRET = 'tangerine';

/** The histories of a workflow and of all that it led to, as text. */
async function allHistories(temporal, id) {
  const history = await temporal.workflow.getHandle(id).fetchHistory();
  const text = historyText(history);
  const children = history.events.flatMap(
    (event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution.workflowId ?? [],
  );
  const senders = history.events.flatMap(
    (event) => event.workflowExecutionSignaledEventAttributes?.externalWorkflowExecution?.workflowId ?? [],
  );
  const below = [...children, ...senders.filter((sender) => sender.endsWith('.tool'))];
  return [text, ...(await Promise.all(below.map((other) => allHistories(temporal, other)))).flat()];
}

async function connected(config) {
  const client = await connect(config);
  afterTest(() => client.close());
  return client;
}

describe("the user's codecs and interceptors", () => {
  it('are checked', () => {
    const refused = (temporal, message) => assert.throws(() => defineConfig({ temporal }), message);
    refused({ payloadCodecs: ownCodec }, /temporal.payloadCodecs must be a list/);
    refused({ payloadCodecs: [{ encode() {} }] }, /payloadCodecs\[0].decode must be a function/);
    refused({ interceptors: { activities: [] } }, /activities/);
    refused({ interceptors: { activity: [{}] } }, /activity\[0] must be a function/);
    assert.throws(() => encryptionCodec('password'), /32 random bytes/);
  });

  for (const [name, settings] of Object.entries({
    'a codec of their own': { payloadCodecs: [ownCodec] },
    "Perdure's key": { encryptionKey: newKey() },
    both: { payloadCodecs: [ownCodec], encryptionKey: newKey() },
  })) {
    it(`let a workflow, an agent and its tools understand each other with ${name}, and nothing is in clear`, async () => {
      const { encryptionKey, payloadCodecs } = settings;
      const config = await project({ encryptionKey });
      Object.assign(config.temporal, { payloadCodecs });
      const charge = async () => Promise.reject(new Error(`No ${SECRET}`));
      const own = await ownWorker({ dataConverter: dataConverter(config), activities: { charge } });

      const [order, input, { taskQueue }] = [{ order: SECRET }, z.object({ order: z.string() }), own];
      const helper = named({ model: (await checkedServer([SECRET])).model('openai') });
      const calls = [call('ship', order), call('look', order), call(helper.id, { task: SECRET })];
      const server = await checkedServer([{ calls }, calling(call('charge', order)), SECRET.repeat(5000)]);
      const tools = [
        tool({ name: 'ship', input, workflow: { type: 'ship', taskQueue } }),
        tool({ name: 'charge', input, activity: { type: 'charge', taskQueue }, approval: true }),
        spy('look', { input, quick: true, readOnly: true, run: () => SECRET }),
      ];
      const agent = named({ model: server.model('openai'), tools, agents: [helper] });
      config.agents = [agent];
      const { client } = await worker(config);

      const id = unique();
      const parent = await own.start('ask', [agent.id, { id, input: SECRET, taskQueue: config.taskQueue }]);
      await until(() => server.requests.length === 2);
      const run = await (await connected(config)).get(id);
      const [pending] = await pendingOf(run);
      assert.deepEqual(await checkLive(client.backend.engine), { checked: 1, obstacles: [] });
      await run.message(SECRET, { id: unique() });
      await run.approve(pending.id, { input: order });
      assert.equal(await parent.result(), SECRET.repeat(5000));
      assert.match(JSON.stringify(server.requests.at(-1).messages), /shipped.*No tangerine/);
      assert.equal((await replay(config, await exportRun(client, id))).histories, 2);

      const failing = await client.start(agent.id, { input: SECRET, limits: { steps: 1 } });
      await assert.rejects(failing.result(), { code: 'step_limit' });
      const histories = await allHistories(own.temporal, parent.workflowId);
      assert.equal(histories.length, 6);
      for (const text of [...histories, ...(await allHistories(own.temporal, failing.id))])
        assert.doesNotMatch(text, /tangerine|reached its limit/);
    });
  }

  it("carry a header from a client to the run's activities, and on to the user's workflow", async () => {
    const own = await ownWorker();
    const trace = defaultPayloadConverter.toPayload('trace-7');
    const traced = (given, next) => next({ ...given, headers: { ...given.headers, trace } });
    const seen = [];
    const activity = ({ info }) => ({
      inbound: { execute: (given, next) => (seen.push([info.activityType, 'trace' in given.headers]), next(given)) },
    });
    const ship = tool({ name: 'ship', workflow: { type: 'ship', taskQueue: own.taskQueue }, approval: true });
    const agent = named({ model: (await checkedServer([calling('ship'), 'Done'])).model('openai'), tools: [ship] });
    const config = await project({ agents: [agent] });
    config.temporal.interceptors = {
      client: { workflow: [{ startWithDetails: traced, signal: traced }] },
      activity: [activity],
      workflowModules: [join(ROOT, 'test/support/own-interceptors.ts')],
    };
    await worker(config);
    const run = await (await connected(config)).start(agent, { input: 'Go' });
    const [{ id }] = await pendingOf(run);
    await run.message('Hurry', { id: unique() });
    await run.approve(id);
    await run.result();

    assert.deepEqual(seen.slice(0, 2), [
      ['open', true],
      ['model', true],
    ]);
    const headersOf = async (workflow, kind) =>
      (await own.temporal.workflow.getHandle(workflow).fetchHistory()).events.flatMap((event) =>
        event[kind] ? Object.keys(event[kind].header?.fields ?? {}) : [],
      );
    assert.deepEqual(await headersOf(id, 'workflowExecutionStartedEventAttributes'), ['trace']);
    assert.deepEqual(await headersOf(run.id, 'workflowExecutionSignaledEventAttributes'), ['trace', 'trace']);
  });

  it('stop a worker from starting if a workflow module is missing', async () => {
    const config = await project();
    config.temporal.interceptors = { workflowModules: ['missing.ts'] };
    await assert.rejects(startWorker(config), { code: 'invalid_config', message: /workflowModules.*missing\.ts/s });
  });

  it('apply to the CLI and to a script', async () => {
    const { cwd, env } = await projectFolder();
    const files = {
      'temporal.config.ts': `import { agent } from 'perdure';
        import { scriptedModel } from 'perdure/testing';
        import { ownCodec } from '${join(ROOT, 'test/support/own-codec.ts')}';
        const echo = agent({ id: 'echo', model: scriptedModel(() => '${SECRET}') });
        export default { agents: [echo], taskQueue: '${unique()}', temporal: { payloadCodecs: [ownCodec] } };`,
      'script.mjs': `import { configureScript } from 'perdure';
        import config from './temporal.config.ts';
        configureScript(config);
        console.log((await config.agents[0].run('${SECRET}', { id: process.argv[2] })).output);`,
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
    const { temporal } = (await connected(await project())).backend.engine;
    for (const words of [['script.mjs'], [join(ROOT, 'entry/cli.js'), 'run', 'echo', SECRET, '--id']]) {
      const id = unique();
      const { stdout, stderr } = await launch(process.execPath, [...words, id], { cwd, env });
      assert.match(stdout, /tangerine/, stderr);
      assert.doesNotMatch((await allHistories(temporal, id)).join(), /tangerine/);
    }
  });
});
