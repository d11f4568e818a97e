// What 0.1.0 did not have, through each interface, at a usual size and at ten times that.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { startWorker } from '../../dist/entry/index.js';
import { connect } from '../../dist/entry/remote.js';
import { evaluate } from '../../dist/entry/testing.js';
import { xlsxWith } from '../../test/support/documents.ts';
import { filing } from '../engines/additions.ts';
import { importOf, projectIn } from '../project.ts';
import { median, ms, repeat, table, timed, until } from '../rig.ts';
import { answerTo, lookUp, SCHEMA } from '../workload.ts';
import { freePort } from './stock.ts';

const DONE = { say: 'Done' };
const pages = (steps) => ({ steps, size: 2000 });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export default async function additions(rig) {
  const pager = await pagerOf(rig);
  const project = projectIn(rig);
  const own = rig.place();
  const activities = { lookUp: async (input) => lookUp(input) };
  rig.onClose((await startWorker({ ...own, agents: [filing] }, { temporal: { activities } })).stop);
  project.write(
    'temporal.config.ts',
    `import { configFor } from ${importOf('engines/additions.ts')};
    export default { ...${JSON.stringify(project.config)}, ...configFor({ pager: '${pager.url}', ownQueue: '${own.taskQueue}' }) };`,
  );
  const port = await freePort();
  project.serve(port);
  const url = `http://127.0.0.1:${port}`;
  await until(() => fetch(`${url}/health`).catch(() => {}), 100);
  const library = await rig.client(project.config);
  const interfaces = {
    Library: {
      ...throughClient(library, project),
      evaluate: (cases) => evaluate(project.config, { agent: filing, cases }),
    },
    HTTP: { ...throughClient(await connect({ url, apiKey: project.apiKey }), project), post: posting(url, project) },
    CLI: throughCli(project),
  };

  await interfaces.HTTP.run('reader', pages(100));
  const rows = [];
  for (const [name, usual, prepare, needs = 'run'] of casesFor({ project, library, pager })) {
    for (const size of [usual, usual * 10]) {
      const row = [name, size.toLocaleString('en')];
      for (const face of Object.values(interfaces)) {
        const count = face[needs] ? (face === interfaces.CLI ? 1 : 3) : 0;
        const rounds = await repeat(count, async () => {
          const work = await prepare(size);
          return timed(() => work(face));
        });
        row.push(count > 0 ? ms(median(rounds)) : '');
      }
      rows.push(row);
    }
  }
  table('Additions since 0.1.0, median of 3, and the CLI once', ['Feature', 'N', ...Object.keys(interfaces)], rows);
}

/**
 * Each case has a name, its usual size, and a function that sets up one round and returns the work to time. If only some
 * interfaces have the feature, it also names their method.
 */
function casesFor({ project, library, pager }) {
  const running = (agent, task, options?) => async (face) =>
    assert.equal(await face.run(agent, task, options), task.say ?? answerTo(task));
  const attaching = (file, content) => (project.write(file, content), running('filing', DONE, { file }));
  const cellsOf = (row) => [row, ...lookUp({ page: row, size: 60 }).split(' ').slice(2, 9)];
  const cell = (value) => `<c t="inlineStr"><is><t>${value}</t></is></c>`;

  return [
    ['N steps with no addition', 5, (steps) => running('reader', pages(steps))],
    ['N steps with read-only tools', 5, (steps) => running('read-only', pages(steps))],
    ['N steps on a model of the AI SDK', 5, (steps) => running('ai-sdk', pages(steps))],
    ['N steps with `policy()` on each result', 5, (steps) => running('judged', pages(steps))],
    ['N steps with `maskPersonalData()`', 5, (steps) => running('guarded', pages(steps))],
    ['N steps under quotas', 5, (steps) => running('reader', pages(steps), { user: 'ann', tenant: 'metered' })],
    ["N steps with a tenant's key and tools", 5, (steps) => running('own-key', pages(steps), { tenant: 'acme' })],
    ["N calls of an MCP server's tool", 5, (steps) => running('mcp', { steps, ...DONE })],
    ['N calls of your own activity', 5, (steps) => running('own-activity', { steps, ...DONE })],
    ['A flow of N steps', 10, (steps) => running('flow-steps', { steps, ...DONE })],
    ["A flow's `map` over N subagents", 5, (steps) => running('flow-map', { steps, ...DONE })],
    [
      'N steps through `/mcp`',
      5,
      (steps) => async (face) => {
        const params = { name: 'reader', arguments: { input: JSON.stringify(pages(steps)) } };
        const answer = await face.post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params });
        assert.ok(answer.includes(answerTo(pages(steps))));
      },
      'post',
    ],
    [
      '5 steps through AG-UI, with N tools of the front end',
      6,
      (count) => async (face) => {
        const [threadId, runId] = times(2, () => crypto.randomUUID());
        const messages = [{ id: 'm', role: 'user', content: JSON.stringify(pages(5)) }];
        const tools = times(count, (index) => ({ name: `show_${index}`, description: 'Show.', parameters: SCHEMA }));
        const answer = await face.post('/agents/reader/ag-ui', { threadId, runId, messages, tools });
        assert.ok(answer.includes(answerTo(pages(5))));
      },
      'post',
    ],
    [
      'An eval of N cases',
      10,
      (count) => async (face) =>
        assert.equal((await face.evaluate(times(count, (index) => ({ input: `Case ${index}` })))).state, 'passed'),
      'evaluate',
    ],
    [
      'Feedback with a comment of N characters',
      1000,
      async (size) => {
        const { id } = await library.start('filing', { input: DONE });
        return (face) => face.feedback(id, lookUp({ page: 1, size }));
      },
    ],
    ['The statistics of N days', 7, (days) => async (face) => assert.ok((await face.stats(`${days}d`)).total.runs > 0)],
    ['Masking a result of N bytes', 500_000, (size) => running('guarded', { steps: 1, size, ...DONE })],
    ['N hand-offs', 2, (count) => running(`relay-${count}`, DONE)],
    ['Finding and calling one of N tools', 200, (count) => running(`search-${count}`, DONE)],
    ['A call with a draft 7 schema of N fields', 50, (count) => running(`form-${count}`, DONE)],
    [
      'Reading one of N skills',
      20,
      (count) => {
        for (const name of times(count, (index) => `skill-${index}`)) {
          // Only the first round writes the skill, since a changed file would be parsed again.
          if (!mkdirSync(join(project.config.root, `skills-${count}`, name), { recursive: true })) continue;
          const body = lookUp({ page: 1, size: 5000 });
          project.write(`skills-${count}/${name}/SKILL.md`, `---\nname: ${name}\ndescription: Use it.\n---\n${body}`);
        }
        return running(`skills-${count}`, DONE);
      },
    ],
    ['An attached CSV file of N rows', 2000, (count) => attaching('a.csv', times(count, cellsOf).join('\n'))],
    [
      'An attached XLSX file of N rows',
      500,
      (count) => {
        const sheet = times(count, (row) => `<row>${cellsOf(row).map(cell).join('')}</row>`);
        return attaching('a.xlsx', xlsxWith(`<sheetData>${sheet.join('')}</sheetData>`));
      },
    ],
    [
      'N approvals by role, each sent to a webhook',
      5,
      (width) => async (face) => {
        const expected = pager.received + width;
        await face.start('gated', { steps: 1, size: 1, width, tool: 'refund' });
        await until(() => pager.received >= expected, 2);
      },
    ],
    [
      'Retrying a run that failed after N steps',
      5,
      async (steps) => {
        const failed = await library.start('reader', { input: pages(steps + 1), limits: { steps } });
        await assert.rejects(failed.result(), { code: 'step_limit' });
        return async (face) => assert.equal(await face.retry(failed.id, { steps: 100 }), answerTo(pages(steps + 1)));
      },
    ],
    [
      "Forgetting a tenant's user with N runs",
      3,
      async (count) => {
        const owner = { user: crypto.randomUUID(), tenant: 'acme' };
        await Promise.all(
          times(count, async () => (await library.start('reader', { input: DONE, ...owner })).result()),
        );
        return async (face) => {
          await face.forget(owner);
          assert.deepEqual(await library.list(owner), []);
        };
      },
    ],
  ];
}

function throughClient(client, project) {
  function start(agent, input, { file, ...options } = {}) {
    const files = file && [new File([readFileSync(join(project.config.root, file))], file)];
    return client.start(agent, { input, files, ...options });
  }
  return {
    start,
    run: async (...args) => (await (await start(...args)).result()).output,
    retry: async (id, limits) => (await (await (await client.get(id)).retry({ limits })).result()).output,
    forget: ({ user, tenant }) => client.forget(user, { tenant }),
    feedback: async (id, comment) => (await client.get(id)).feedback({ score: 1, comment }),
    stats: (since) => client.stats({ since }),
  };
}

function posting(url, { apiKey }) {
  const headers = {
    authorization: `Bearer ${apiKey}`,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
  };
  return async (path, body) =>
    (await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) })).text();
}

function throughCli(project) {
  const json = async (...args) => JSON.parse(await project.perdure(...args, '--json'));
  const flags = (options = {}) => Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  return {
    start: (agent, input) => json('run', agent, '--input', JSON.stringify(input), '--detach'),
    run: async (agent, input, options) =>
      (await json('run', agent, '--input', JSON.stringify(input), ...flags(options))).output,
    retry: async (id, limits) => (await json('retry', id, '--limits', JSON.stringify(limits))).output,
    forget: ({ user, tenant }) => json('forget', user, '--tenant', tenant),
    feedback: (id, comment) => json('feedback', id, 'up', comment),
    stats: (since) => json('stats', '--since', since),
    async evaluate(cases) {
      project.write('filing.eval.ts', `export default ${JSON.stringify({ agent: 'filing', cases })};`);
      return (await json('eval', 'filing.eval.ts')).at(0);
    },
  };
}

/** Receives webhooks, and counts them. */
async function pagerOf(rig) {
  const pager = { url: '', received: 0 };
  const server = createServer((_, response) => (pager.received++, response.end()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  rig.onClose(() => server.close().closeAllConnections());
  return Object.assign(pager, { url: `http://127.0.0.1:${server.address().port}` });
}
