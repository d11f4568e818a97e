// Puts the same loads on several engines in turn, and reports their speed, history, memory and CPU.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { historySize, megabytes, ms, table } from './rig.ts';
import { answerTo } from './workload.ts';

const LOADS = [
  { steps: 10, size: 2000, count: 20 },
  { steps: 40, size: 4000, count: 10 },
  { steps: 100, size: 4000, count: 1 },
];
export const COLUMNS = LOADS.map(({ steps, count }) => `${steps} steps, ${count} at once`);
/** Every second round is in reverse order, so that a server or a machine that slows down favours no engine. */
const ROUNDS = Number(process.env.ROUNDS ?? 2);

/** Steps a second. A run with a wrong answer fails the benchmark. */
export async function measure(engine, { count, ...task }) {
  const { results, seconds } = await engine.call('load', task, count);
  for (const { output } of results) assert.equal(output, answerTo(task));
  return { rate: (task.steps * count) / seconds, id: results[0].id };
}

/** Milliseconds of CPU that all threads of a process have used. */
function cpuOf(pid) {
  if (process.platform !== 'linux') return NaN;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13);
  return (Number(user) + Number(system)) * 10;
}

async function sample(rig, engine, load) {
  const pids = [engine.pid, rig.server.pid];
  const before = pids.map(cpuOf);
  const { rate, id } = await measure(engine, load);
  const [worker, server] = pids.map((pid, index) => (cpuOf(pid) - before[index]) / (load.steps * load.count));
  return { id, time: 1 / rate, worker, server };
}

const meanOf = (samples, field) => samples.reduce((sum, each) => sum + each[field], 0) / samples.length;

/** `wanted` has each engine's name and options by its label. This starts them, and warms each up with the first load. */
export async function startEngines(rig, wanted) {
  const start = async ([label, [name, options]]) => ({ label, ...(await rig.engine(name, options)) });
  const engines = await Promise.all(Object.entries(wanted).map(start));
  for (const engine of engines) await measure(engine, LOADS[0]);
  return engines;
}

/** Gives each engine its `samples` and its `rates`, one for each load. */
export async function loadInTurn(rig, engines) {
  for (const engine of engines) engine.samples = LOADS.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, load] of LOADS.entries()) {
      for (const engine of round % 2 ? engines.toReversed() : engines)
        engine.samples[index].push(await sample(rig, engine, load));
    }
  }
  for (const engine of engines) engine.rates = engine.samples.map((samples) => 1 / meanOf(samples, 'time'));
}

/** Prints the tables, and gives each engine its `memory`. */
export async function report(rig, engines) {
  const client = await rig.client();
  const rows = [];
  for (const engine of engines) {
    const { id } = engine.samples[1].at(-1);
    const history = id ? megabytes(await historySize(client, id)) : '';
    const { now, peak } = (engine.memory = await engine.call('memory'));
    rows.push([engine.label, ...engine.rates.map((rate) => rate.toFixed(0)), history, megabytes(now), megabytes(peak)]);
  }
  const header = ['Engine', ...COLUMNS, 'History of 40 steps', 'Memory afterwards', 'Peak memory'];
  table(`Steps a second, over ${ROUNDS} rounds`, header, rows);

  const cell = (samples) => `${ms(meanOf(samples, 'worker'))}, ${ms(meanOf(samples, 'server'))}`;
  const times = engines.map(({ label, samples }) => [label, ...samples.map(cell)]);
  table("CPU time a step: the worker's, and the server's", ['Engine', ...COLUMNS], times);
}
