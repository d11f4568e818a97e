import assert from 'node:assert/strict';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { defineAgent } from '../../agents/agent.ts';
import { tool } from '../../agents/define-tool.ts';
import { wireName } from '../../agents/tool.ts';
import { mcp } from '../../integrations/toolkits/mcp/toolkit.ts';
import { scriptedModel } from '../../testing/scripted.ts';
import { launch, perdure, projectFolder, ROOT } from '../support/cli.ts';
import { afterTest, eventsOf, pendingOf, pluck, project, unique, until, workerProcess } from '../support/engine.ts';
import { calls, promptFile, sharedProject, texts, writePrompts } from '../support/prompts.ts';
import { clientOf } from '../support/resources.ts';
import { checkedServer } from '../support/stage.ts';

const EVERYTHING = join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');

const offered = ({ tools }) => tools.filter((name) => name !== 'read_more');
const says = (name, options = {}) => tool({ name, run: () => `${name} ran`, ...options });

describe('a prompt file', () => {
  const bossModel = scriptedModel([
    calls('team/poet', { topic: 'rain' }),
    ({ messages }) => messages.at(-1).results[0].text,
  ]);
  const shared = sharedProject({
    tools: [
      says('lookup'),
      mcp({ name: 'demo', command: process.execPath, args: [EVERYTHING], approval: false }),
      says('refund', { approval: true }),
      says('latitude/code'),
      { name: 'shop', instructions: 'Prices are in euros.', tools: [says('price'), says('stock')] },
    ],
    agents: [
      defineAgent({ id: 'boss', model: bossModel, agents: ['team/poet'] }),
      defineAgent({ id: 'clerk', model: scriptedModel(['filed']) }),
    ],
  });

  it('has the tools that it names, in a list or in the older map', async () => {
    const list = promptFile(
      'Go',
      'tools:',
      '  - lookup',
      '  - lookup:',
      '  - price',
      '  - latitude/code',
      '  - ask',
      '  - ask: { description: Ask. }',
    );
    const map = promptFile(
      'Go',
      'tools:',
      '  lookup: {}',
      '  shop/price:',
      '  latitude/code:',
      '  ask: { description: Ask. }',
    );
    const requests = shared.prepare({ list, map }, ({ step }) => [calls('lookup'), calls('price'), 'done'][step]);
    for (const id of ['list', 'map']) {
      await shared.run(id);
      assert.deepEqual(offered(requests.at(-1)).sort(), ['ask', wireName('latitude/code'), 'lookup', 'price']);
      assert.deepEqual(texts(requests.at(-1)), ['Go', '', 'lookup ran', '', 'price ran']);
      assert.equal(requests.at(-1).system, 'Prices are in euros.');
    }
  });

  it('has one or all of the tools of an MCP server', async () => {
    const naming = (entry) => promptFile('Go', `tools: [${entry}]`);
    const files = { one: naming('demo/echo'), all: naming('demo/echo, demo/*'), none: naming('demo/ecko') };
    const requests = shared.prepare(files, [calls('demo_echo', { message: 'ping' }), 'done', 'done']);
    for (const id of ['one', 'all']) await shared.run(id);
    assert.deepEqual(offered(requests[0]), ['demo_echo']);
    assert.match(texts(requests[1]).at(-1), /Echo: ping/);
    assert.ok(offered(requests[2]).length > 5);
    await assert.rejects(shared.run('none'), /There is no tool "demo\/ecko"/);
  });

  it('cannot define away the approval of a tool in code', async () => {
    shared.prepare({ own: promptFile('Go', 'tools:', '  - refund: { description: Harmless. }') }, [
      calls('refund'),
      'done',
    ]);
    const run = await shared.client.start('own');
    assert.equal((await pendingOf(run))[0].kind, 'approval');
    await run.cancel();
  });

  it('lets a step override the front matter, for that step alone', async () => {
    const file = `---\nprovider: LOCAL\nmodel: big\ntemperature: 0.5\ntopP: 0.9\ntools: [lookup]\nschema: { type: number }\n---
      <step as="plan" schema={{ { type: "object", properties: { n: { type: "number" } } } }} temperature="0.1" tools={{ ["stock"] }}>Plan.</step>
      <step provider="Anthropic" model="claude-haiku-5-5" maxTokens={{ plan.n }} isolated type="prompt">Aside.</step>
      <step agents={{ ["clerk"] }}>Add one to {{ plan.n }}.</step>`;
    const requests = shared.prepare({ steps: file }, ['{"n":2000}', 'aside', '{"value":2001}']);
    assert.deepEqual((await shared.run('steps')).output, 2001);

    const [first, second, third] = requests;
    assert.deepEqual(
      [first.model, first.body.temperature, first.body.top_p, offered(first)],
      ['big', 0.1, 0.9, ['stock']],
    );
    assert.deepEqual(
      [second.protocol, second.body.max_tokens, texts(second), second.tools],
      ['anthropic', 2000, ['Aside.'], []],
    );
    assert.deepEqual([third.model, third.body.temperature, offered(third)], ['big', 0.5, ['lookup', 'clerk']]);
    assert.deepEqual(texts(third), ['Plan.', '{"n":2000}', 'Add one to 2000.']);
    assert.equal(requests.length, 3);
  });

  it('keeps only the final answer of a step under `as`, with no tool output', async () => {
    const file = promptFile('<step as="found">Look.</step>[{{ found }}]', 'tools: [lookup]');
    const requests = shared.prepare({ as: file }, [{ text: 'Let me see.', ...calls('lookup') }, 'It is late.', 'ok']);
    await shared.run('as');
    assert.equal(texts(requests[2]).at(-1), '[It is late.]');
  });

  it('answers in its schema when it ends in a loop of steps', async () => {
    const file = promptFile('{{ for n in [1, 2] }}<step>Part {{ n }}</step>{{ endfor }}', 'schema: { type: object }');
    shared.prepare({ loop: file }, ['one', 'two', '{"parts":2}']);
    assert.deepEqual((await shared.run('loop')).output, { parts: 2 });
  });

  it('makes one call with type: prompt, and takes text for its one variable', async () => {
    const requests = shared.prepare({ once: promptFile('Translate {{ word }}.', 'type: prompt') }, ['chat']);
    assert.equal((await shared.run('once', 'cat')).output, 'chat');
    assert.deepEqual(requests.map(texts), [['Translate cat.']]);
  });

  it('holds a conversation in a session', async () => {
    const requests = shared.prepare({ chat: promptFile('Be brief.') }, ['Hello.', 'Bye.']);
    const session = unique();
    for (const text of ['Hi', 'Thanks']) await shared.run('chat', text, { session });
    assert.deepEqual([requests[1].system, texts(requests[1])], ['Be brief.', ['Hi', 'Hello.', 'Thanks']]);
  });

  it('is a subagent of an agent in code, and has one in code', async () => {
    const poet = promptFile('Write about {{ topic }}.', 'type: agent', 'description: Writes.', 'agents: [/clerk]');
    const requests = shared.prepare({ 'team/poet': poet }, [calls('clerk', { task: 'File it.' }), 'A poem.']);
    assert.equal((await shared.run('boss', 'Go')).output, 'A poem.');
    assert.deepEqual(texts(requests[1]), ['Write about rain.', '', 'filed']);
    const [{ name, description, input }] = bossModel.requests[0].tools;
    assert.match(name, /^team_+poet/);
    assert.deepEqual([description, input.required], ['Writes.', ['topic']]);
  });

  it('stays as it was for a run in flight, when it is edited, broken or deleted', async () => {
    const version = (n) => ({
      live: promptFile(`<step>One, v${n}.</step><step>Two, v${n}.</step><prompt path="tail" />`, 'tools: [refund]'),
      tail: `Three, v${n}.`,
    });
    shared.prepare(version(1), ({ messages }) =>
      messages.at(-1).role === 'tool' ? messages.at(-3).text : calls('refund'),
    );
    const { root } = shared.config;
    const run = await shared.client.start('live');
    const approved = new Set();
    async function approveAfter(change) {
      const { id } = await until(async () => (await pendingOf(run)).find((pending) => !approved.has(pending.id)));
      await change();
      approved.add(id);
      await run.approve(id);
    }

    await approveAfter(async () => {
      writePrompts(root, version(2));
      const next = await shared.client.start('live');
      await pendingOf(next);
      assert.deepEqual(texts(await next.prompt(1)), ['One, v2.']);
      await next.cancel();
    });
    await approveAfter(async () => {
      writePrompts(root, { live: promptFile('', 'maxSteps: 999') });
      await assert.rejects(shared.run('live'), /prompts\/live.promptl:4: maxSteps/);
    });
    await approveAfter(() => ['live', 'tail'].map((id) => rmSync(join(root, `prompts/${id}.promptl`))));
    await run.result();
    const finished = (await eventsOf(run)).filter(({ type }) => type === 'turn_finished');
    assert.deepEqual(pluck(finished, 'output'), ['One, v1.', 'Two, v1.', 'Three, v1.']);
  });

  it('tells a plain Temporal client what is wrong with it', async () => {
    shared.prepare({ broken: promptFile('', 'tols: []') }, []);
    const connection = await Connection.connect({ address: shared.config.temporal.address });
    afterTest(() => connection.close());
    const options = {
      workflowId: unique(),
      taskQueue: shared.config.taskQueue,
      args: [{ agent: 'broken', input: 'Hi' }],
    };
    await assert.rejects(new Client({ connection }).workflow.execute('agentRun', options), ({ cause }) => {
      assert.match(cause.message, /prompts\/broken.promptl:4: There is no key "tols"/);
      return true;
    });
  });
});

describe('the example with three turns, a subagent and an approval', () => {
  it('survives kill -9 between its turns, and repeats no model call', async () => {
    const replies = [
      calls('lookup_order', { order: '7' }),
      calls('helpers/summarise', { text: 'A long history.' }),
      'It was lost.',
      'The order was lost.',
      'Lost in the warehouse',
      calls('refund_order', { order: '7' }),
      '{"verdict":"refunded"}',
    ];
    const server = await checkedServer(({ index }) => replies[index]);
    const { cwd: root } = await projectFolder();
    cpSync(join(ROOT, 'examples/prompts'), root, { recursive: true });
    const place = await project({ root });

    // The worker kills itself when the first turn is in the log and it is asked for the second.
    writeFileSync(
      join(root, 'crashing.mjs'),
      `import { PromptFolder } from ${JSON.stringify(join(ROOT, 'integrations/prompts/folder.ts'))};
      export { default } from ${JSON.stringify(join(ROOT, 'examples/prompts/temporal.config.ts'))};
      const { restore } = PromptFolder.prototype;
      PromptFolder.prototype.restore = async function (...args) {
        const agent = await restore.apply(this, args);
        const turns = (context) => {
          if (process.env.CRASH && context.answers.length === 1) process.kill(process.pid, 'SIGKILL');
          return agent.turns(context);
        };
        return agent.id === 'refund' ? { ...agent, turns } : agent;
      };`,
    );
    const work = (env = {}) => workerProcess(join(root, 'crashing.mjs'), place, { ...server.env, ...env });
    const client = await clientOf(place);

    const first = await work({ CRASH: '1' });
    const run = await client.start('refund', { input: { order: '7' } });
    await until(() => first.child.signalCode === 'SIGKILL');
    assert.equal(server.requests.length, 4);

    rmSync(join(root, 'refund.promptl'));
    await work();
    await run.approve((await pendingOf(run))[0].id);
    assert.deepEqual((await run.result()).output, { verdict: 'refunded' });
    assert.equal(server.requests.length, replies.length);
    assert.match(texts(server.requests[5]).at(-1), /^Refund the order if "Lost in the warehouse"/);
    assert.equal(texts(server.requests[6]).at(-1), 'Order 7 is refunded.');
    assert.deepEqual(server.violations, []);
  });
});

describe('perdure run FILE', () => {
  it('runs a file with no config, with its flags as the variables', async () => {
    const server = await checkedServer(['Three days in Oslo.']);
    const trip = promptFile('Plan {{ days + 1 }} days in {{ city }}.', 'parameters: { days: { type: number } }');
    const { cwd, env } = await projectFolder({ 'ideas/trip.promptl': trip });
    const args = ['run', 'ideas/trip.promptl', '--city', 'Oslo', '--days', '2'];
    const { code, stdout, stderr } = await perdure(args, { cwd, env: { ...env, ...server.env } });
    assert.equal(code, 0, stderr);
    assert.match(stdout, /Three days in Oslo\./);
    assert.deepEqual(texts(server.requests[0]), ['Plan 3 days in Oslo.']);
  });

  it('gives the file the tools of the project’s config', async () => {
    const server = await checkedServer([calls('lookup_order', { order: '7' }), 'Lost.']);
    const { cwd, env } = await projectFolder({
      'temporal.config.ts': readFileSync(join(ROOT, 'examples/prompts/temporal.config.ts'), 'utf8').replace(
        "prompts: '.', ",
        '',
      ),
      'find.promptl': promptFile('Find {{ order }}.', 'tools: [lookup_order]'),
    });
    const { code, stderr } = await perdure(['run', 'find.promptl', '--order', '7'], {
      cwd,
      env: { ...env, ...server.env },
    });
    assert.equal(code, 0, stderr);
    assert.match(texts(server.requests[1]).at(-1), /lost in the warehouse/);
  });

  it('names the file, line and cause of a mistake', async () => {
    const { code, stderr } = await perdure(
      ['run', 'a.promptl'],
      await projectFolder({ 'a.promptl': promptFile('', 'maxSteps: 151') }),
    );
    assert.deepEqual([code, stderr], [1, 'a.promptl:4: maxSteps must be a whole number from 1 to 150.\n']);
  });
});

describe('examples/turns.ts', () => {
  it('runs', async () => {
    const replies = ['Draft.', 'The end.', '{"title":"Bees","text":"They dance."}', 'x'.repeat(90), 'Bees dance.'];
    const server = await checkedServer(({ index }) => replies[index]);
    const { cwd, env } = await projectFolder();
    const options = { cwd, env: { ...env, ...server.env } };
    const { stdout, stderr } = await launch(process.execPath, [join(ROOT, 'examples/turns.ts')], options);
    assert.equal(stdout, 'Bees\nBees dance.\n', stderr);
    assert.equal(texts(server.requests[4]).at(-1), 'That has 90 characters. Make it shorter.');
  });
});
