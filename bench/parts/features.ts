// Each feature through each interface, at a usual size and at ten times that.
import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../dist/entry/remote.js';
import { projectIn } from '../project.ts';
import { median, ms, repeat, table, timed, until } from '../rig.ts';
import { answerTo, lookUp } from '../workload.ts';
import { freePort } from './stock.ts';

export default async function features(rig) {
  const project = projectIn(rig);
  const port = await freePort();
  project.serve(port);
  const url = `http://127.0.0.1:${port}`;
  await until(() => fetch(`${url}/health`).catch(() => {}), 100);
  const library = await rig.client(project.config);

  const through = (client) => ({
    run: async (agent, input, session) => (await (await client.start(agent, { input, session })).result()).output,
    read: async (id) => (await Array.fromAsync((await client.get(id)).events({ deltas: false }))).length,
    fork: async (id) => (await (await (await client.get(id)).fork({ message: '{"say":"Forked"}' })).result()).output,
  });
  const json = async (...args) => JSON.parse(await project.perdure(...args, '--json'));
  const interfaces = {
    Library: through(library),
    HTTP: through(await connect({ url, apiKey: project.apiKey })),
    CLI: {
      run: async (agent, input, session) =>
        (await json('run', agent, '--input', JSON.stringify(input), ...(session ? ['--session', session] : []))).output,
      read: async (id) => (await json('show', id)).events.length,
      fork: async (id) => (await json('fork', id, '{"say":"Forked"}')).output,
    },
  };

  /** Each takes a size, sets up what it needs, and returns the work to time. */
  const running = (agent, task, session?) => async (face) =>
    assert.equal(await face.run(agent, task, session), answerTo(task));
  const finished = async (steps) => {
    const run = await library.start('reader', { input: { steps, size: 2000 } });
    return run.result().then(() => run.id);
  };
  const cases = [
    ['A run of N steps', 10, (steps) => running('reader', { steps, size: 2000 })],
    ['N parallel calls', 5, (width) => running('parallel', { steps: 1, size: 2000, width })],
    ['5 steps with N tools', 20, (count) => running(`tools-${count}`, { steps: 5, size: 2000 })],
    ['A result of N bytes', 500_000, (size) => (face) => face.run('reader', { steps: 1, size })],
    ['N subagents', 3, (width) => (face) => face.run('delegating', { steps: 1, size: 1, width, tool: 'helper' })],
    [
      'A run after N runs in its session',
      30,
      async (runs) => {
        const work = running('reader', { steps: 1, size: 1000 }, crypto.randomUUID());
        await repeat(runs, () => work(interfaces.Library));
        return work;
      },
    ],
    [
      'A run that searches N documents',
      500,
      async (count) => {
        const name = `notes-${count}`;
        mkdirSync(join(project.config.root, name));
        // A page's number could also be a part of another page's random words, so the wanted page gets a word of its own.
        const textOf = (page) => `${page === 321 ? 'Quarterly ' : ''}${lookUp({ page, size: 5000 })}`;
        for (let page = 0; page < count; page++) project.write(`${name}/${page}.md`, textOf(page));
        const task = { steps: 1, tool: `search_${name}`, query: 'quarterly page' };
        const work = async (face) => assert.equal(await face.run(name, task), `${name}/321.md`);
        await work(interfaces.Library);
        return work;
      },
    ],
    [
      'Reading a run of N steps',
      30,
      (steps) => finished(steps).then((id) => async (face) => assert.ok((await face.read(id)) > steps * 4)),
    ],
    [
      'Forking a run of N steps',
      30,
      (steps) => finished(steps).then((id) => async (face) => assert.equal(await face.fork(id), 'Forked')),
    ],
  ];

  await running('reader', { steps: 100, size: 2000 })(interfaces.HTTP);
  const rows = [];
  for (const [name, usual, prepare] of cases) {
    for (const size of [usual, usual * 10]) {
      const work = await prepare(size);
      const faces = Object.values(interfaces);
      const times = await repeat(faces.length, (index) => repeat(3, () => timed(() => work(faces[index]))));
      rows.push([name, size.toLocaleString('en'), ...times.map((each) => ms(median(each)))]);
    }
  }
  table('Features, median of 3', ['Feature', 'N', ...Object.keys(interfaces)], rows);
}
