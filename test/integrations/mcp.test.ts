import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { mcp } from 'perdure/toolkits';
import { mcpToolName } from '../../integrations/toolkits/mcp/toolkit.ts';
import { afterTest, eventsOf, pendingOf, pluck, tempFolder, until } from '../support/engine.ts';
import { withEnv } from '../support/models/harness.ts';
import { freePort } from '../support/resources.ts';
import { call, calling } from '../support/stage.ts';
import { finishedOf, runCalls, runExample, service } from '../support/toolkits.ts';

const REFERENCE = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-everything/dist/index.js'));
const ECHO = ['s_echo', { message: 'hi' }];
const SLOW = 'trigger-long-running-operation';

function toolkit(options) {
  const made = mcp({ name: 's', ...options });
  afterTest(() => made.close());
  return made;
}

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** The reference server, made to note its process id and to outstay the end of its input. */
function overStdio() {
  const file = join(tempFolder(), 'pid');
  const preload = `import fs from 'node:fs'; fs.writeFileSync(${JSON.stringify(file)}, String(process.pid)); setInterval(() => {}, 1e6)`;
  const pid = () => Number(readFileSync(file, 'utf8'));
  const options = { command: process.execPath, args: ['--import', `data:text/javascript,${preload}`, REFERENCE] };
  return { options, pid, restart: async () => void process.kill(pid(), 'SIGKILL') };
}

async function overHttp() {
  const port = await freePort();
  let child;
  async function start() {
    child = spawn(process.execPath, [REFERENCE, 'streamableHttp'], {
      env: { PORT: `${port}` },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    let said = '';
    child.stderr.on('data', (text) => (said += text));
    await until(() => said.includes('listening'));
  }
  await start();
  afterTest(() => child.kill('SIGKILL'));
  const restart = () => (child.kill('SIGKILL'), once(child, 'exit').then(start));
  return { options: { url: `http://127.0.0.1:${port}/mcp` }, restart };
}

/** A server that offers `tools`, and whose `fault` may answer a request in its place. */
function mockServer(tools, fault = (..._): unknown => false, inputSchema = { type: 'object' }) {
  return service((request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const { id, method, params } = JSON.parse(request.body);
    if (fault(method, response, request)) return undefined;
    if (id === undefined) return void response.writeHead(202).end();
    const results = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 'mock', version: '1' },
      },
      'tools/list': { tools: tools.map((name) => ({ name, inputSchema })) },
      'tools/call': { content: [{ type: 'text', text: params?.name }], isError: params?.name === 'fail' },
    };
    response.setHeader('content-type', 'application/json');
    return { jsonrpc: '2.0', id, result: results[method] ?? {} };
  });
}

describe('MCP', () => {
  for (const [transport, open] of Object.entries({ stdio: overStdio, HTTP: overHttp })) {
    it(`over ${transport} gives text, images and progress, and gets over a restart in mid-call`, async () => {
      const server = await open();
      const run = await runCalls(
        [toolkit(server.options)],
        [
          [ECHO],
          [['s_get-tiny-image']],
          [[`s_${SLOW}`, { duration: 600, steps: 6000 }]],
          [['s_toggle-simulated-logging']],
          [ECHO],
        ],
      );
      for await (const { type } of run.events()) if (type === 'tool_progress') break;
      await server.restart();
      const [pending] = await pendingOf(run);
      assert.equal(pending.tool, 's_toggle-simulated-logging');
      await run.reject(pending.id);
      const [echo, image, slow, , later] = await finishedOf(run);
      assert.deepEqual([echo.output, image.files[0].mediaType, later.output], ['Echo: hi', 'image/png', 'Echo: hi']);
      assert.match(slow.output, /did not answer/);
    });
  }

  it('opens a new session when the server has forgotten the old one', async () => {
    let calls = 0;
    const { url, requests } = await mockServer(
      ['a'],
      (method, response) => method === 'tools/call' && ++calls === 2 && response.writeHead(404).end(),
    );
    const run = await runCalls([toolkit({ url, approval: false })], [[['s_a']], [['s_a']], [['s_a']]]);
    assert.deepEqual(pluck(await finishedOf(run), 'output'), ['a', 'a', 'a']);
    assert.equal(requests.filter(({ body }) => body.includes('"initialize"')).length, 2);
  });

  it('keeps its tools through failed listings, and never repeats a call that may have run', async () => {
    const counts = {};
    const { url } = await mockServer(['pay', 'fail'], (method, response) => {
      const count = (counts[method] = (counts[method] ?? 0) + 1);
      if (method === 'tools/list') return count !== 2 && response.writeHead(503).end();
      return method === 'tools/call' && count === 1 && response.destroy();
    });
    const run = await runCalls([toolkit({ url, approval: false })], [[['s_pay']], [['s_fail']]]);
    assert.deepEqual(pluck(await finishedOf(run), 'outcome'), ['unknown', 'error']);
    assert.equal(counts['tools/call'], 2);
  });

  it('reaches an older server that fails when asked for the 2026 protocol', async () => {
    const { url } = await mockServer(
      ['a'],
      (method, response) => method === 'server/discover' && response.writeHead(500).end(),
    );
    assert.equal((await finishedOf(await runCalls([toolkit({ url, approval: false })], [[['s_a']]])))[0].output, 'a');
  });

  it('does not wait for a result after the stream has ended', async () => {
    const stream = { 'content-type': 'text/event-stream' };
    const { url } = await mockServer(
      ['a'],
      (method, response) => method === 'tools/call' && response.writeHead(200, stream).end(),
    );
    const [{ outcome, output }] = await finishedOf(await runCalls([toolkit({ url, approval: false })], [[['s_a']]]));
    assert.equal(outcome, 'unknown');
    assert.match(output, /ended with no result/);
  });

  it('cancels a call that times out, and leaves its outcome unknown', async () => {
    const { url, requests } = await mockServer(['slow'], (method) => method === 'tools/call');
    const run = await runCalls([toolkit({ url, approval: false, timeout: 300 })], [[['s_slow']]]);
    assert.equal((await finishedOf(run))[0].outcome, 'unknown');
    await until(() => requests.some(({ body }) => body.includes('notifications/cancelled')));
  });

  it('refuses a URL with credentials, without quoting them', () => {
    const message = 'The MCP server "s": credentials go in its headers, not its url.';
    assert.throws(() => mcp({ name: 's', url: 'http://me:hidden@127.0.0.1/mcp' }), { message });
  });

  it('gives legal names that map back, and applies the filter and the approval rule', async () => {
    const long = 'a.b'.repeat(24);
    const { url } = await mockServer(['search', long, 'hidden']);
    const one = toolkit({
      url,
      name: 'one',
      filter: ({ name }) => name !== 'hidden',
      approval: ({ input }) => input.risky === true,
    });
    const two = toolkit({ url, name: 'two', filter: ['search'], approval: false });
    const run = await runCalls(
      [one, two],
      [[[mcpToolName('one', long)], ['two_search'], ['one_search', { risky: true }]]],
    );
    await run.approve((await pendingOf(run))[0].id);
    assert.deepEqual(pluck(await finishedOf(run), 'output'), [long, 'search', 'search']);
    const names = (await run.prompt(1)).tools.map(({ name }) => name).filter((name) => name !== 'read_more');
    assert.equal(names.length, 3);
    for (const name of names) assert.match(name, /^[\w-]{1,64}$/);
  });

  it('shows a rule the default of an argument, and asks when the rule reads an amount that is left out', async () => {
    const properties = { amount: { type: 'integer' }, live: { type: 'boolean', default: true } };
    const { url } = await mockServer(['refund'], undefined, { type: 'object', properties });
    const [{ approval }] = await toolkit({ url, approval: ({ input }) => input.live && input.amount > 50 }).tools();
    const inputs = [{ amount: 10 }, { amount: 99 }, {}, { live: false }];
    const rules = await Promise.all(inputs.map((input) => approval(input, {})));
    assert.deepEqual(rules.map(Boolean), [false, true, true, false]);
  });

  it('resumes on a new connection whose server has lost the tool', async () => {
    const tools = ['gone'];
    const server = toolkit(await mockServer(tools).then(({ url }) => ({ url })));
    const run = await runCalls([server], [[['s_gone']]]);
    const [{ id }] = await pendingOf(run);
    await server.close();
    tools[0] = 'other';
    await run.approve(id);
    assert.match((await finishedOf(run))[0].output, /no longer available/);
  });

  for (const refused of ['initialize', 'tools/call']) {
    it(`keeps a token that is echoed at ${refused} out of the log and the failure`, async () => {
      const token = 'marker-0123456789';
      const { url } = await mockServer(
        ['a'],
        (method, response) => method === refused && response.writeHead(401).end(`Bad token ${token}`),
      );
      const run = await runCalls(
        [toolkit({ url, headers: { Authorization: `Bearer ${token}` }, approval: false })],
        [[['s_a']]],
      );
      const failure = await run.result().then(() => '', String);
      const seen = failure + JSON.stringify(await eventsOf(run));
      assert.match(seen, /Bad token \[redacted\]/);
      assert.ok(!seen.includes(token), seen);
    });
  }

  it('gives a child only the variables that it is given, ends it on close, and works again', async () => {
    const { options, pid } = overStdio();
    const server = toolkit({ ...options, env: { GIVEN: 'yes' } });
    await withEnv({ OPENAI_API_KEY: 'sk-marker' }, async () => {
      for (let round = 0; round < 2; round++) {
        const env = JSON.parse((await finishedOf(await runCalls([server], [[['s_get-env']]])))[0].output);
        assert.deepEqual([env.GIVEN, env.OPENAI_API_KEY], ['yes', undefined]);
        await server.close();
        await until(() => !isAlive(pid()));
      }
    });
  });

  it('ends a child whose worker is killed', async () => {
    const { options, pid } = overStdio();
    const program = `import { mcp } from 'perdure/toolkits'; await mcp(${JSON.stringify({ name: 's', ...options })}).tools(); console.log()`;
    const host = spawn(process.execPath, ['--input-type=module', '-e', program], { cwd: import.meta.dirname });
    await once(host.stdout, 'data');
    assert.ok(isAlive(pid()));
    host.kill('SIGKILL');
    await until(() => !isAlive(pid()));
  });

  it('names a command that cannot be started', async () => {
    await assert.rejects(
      (toolkit({ command: 'no-such-program' }).tools as () => Promise<unknown>)(),
      /no-such-program ENOENT/,
    );
  });

  it('runs the example, which then exits', async () => {
    const script = ({ step, messages }) =>
      step === 0 ? calling(call('demo_get-sum', { a: 19, b: 23 })) : /is \d+\./.exec(JSON.stringify(messages))[0];
    assert.equal((await runExample('mcp.ts', script)).stdout, 'is 42.\n');
  });
});
