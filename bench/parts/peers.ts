// Steps a second, history, memory and CPU, side by side on one server.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { historySize, median, megabytes, ms, table } from '../rig.ts';
import { answerTo } from '../workload.ts';

const IDLE_MS = 30_000;
const WORK = [
  { steps: 10, size: 2000, count: 20 },
  { steps: 40, size: 4000, count: 10 },
  { steps: 100, size: 4000, count: 1 },
];
const COLUMNS = WORK.map(({ steps, count }) => `${steps} steps, ${count} at once`);
const ENGINES = {
  Perdure: ['perdure'],
  'openai-agents': ['openai-agents'],
  'ai-sdk': ['ai-sdk'],
  'Perdure, quick tools': ['perdure', { quick: true }],
  'openai-agents, useLocalActivity': ['openai-agents', { useLocalActivity: true }],
  Floor: ['floor'],
  LangGraph: ['langgraph'],
};
/** Each engine goes first once, so that none always finds the server fresh. */
const ROUNDS = Number(process.env.ROUNDS ?? Object.keys(ENGINES).length);
const HAS_PROC = process.platform === 'linux';

/** Steps a second. A run with a wrong answer fails the benchmark. */
export async function measure(engine, { count, ...task }) {
  const { results, seconds } = await engine.call('load', task, count);
  for (const { output } of results) assert.equal(output, answerTo(task));
  return { rate: (task.steps * count) / seconds, id: results[0].id };
}

/** Milliseconds of CPU that all threads of a process have used. */
function cpuOf(pid) {
  if (!HAS_PROC) return NaN;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13);
  return (Number(user) + Number(system)) * 10;
}

async function sample(rig, engine, work) {
  const pids = [engine.pid, rig.server.pid];
  const before = pids.map(cpuOf);
  const measured = await measure(engine, work);
  const [worker, server] = pids.map((pid, index) => (cpuOf(pid) - before[index]) / (work.steps * work.count));
  return { ...measured, worker, server };
}

export default async function peers(rig) {
  const engines = [];
  for (const [label, [name, options]] of Object.entries(ENGINES)) {
    engines.push({ label, ...(await rig.engine(name, options)), samples: WORK.map(() => []) });
    await measure(engines.at(-1), WORK[0]);
  }
  for (let round = 0; round < ROUNDS; round++) {
    const order = [...engines.slice(round % engines.length), ...engines.slice(0, round % engines.length)];
    for (const [index, work] of WORK.entries()) {
      for (const engine of order) engine.samples[index].push(await sample(rig, engine, work));
    }
  }

  // So that every engine has been idle, and V8 has given back what it would.
  await sleep(IDLE_MS);
  await reportSpeed(engines, await rig.client());
  reportRatios(engines);
  if (HAS_PROC) reportCpu(engines);
}

const medianOf = (samples, field) => median(samples.map((each) => each[field]));

async function reportSpeed(engines, client) {
  const rows = [];
  for (const { label, samples, call } of engines) {
    const { id } = samples[1].at(-1);
    const history = id ? megabytes(await historySize(client, id)) : '';
    const { now, peak } = await call('memory');
    const rates = samples.map((each) => medianOf(each, 'rate').toFixed(0));
    rows.push([label, ...rates, history, `${megabytes(now)}, ${megabytes(peak)}`]);
  }
  const header = ['Engine', ...COLUMNS, 'History of 40 steps', 'Memory afterwards, and its peak'];
  table(`Steps a second, median of ${ROUNDS} rounds`, header, rows);
}

function reportRatios(engines) {
  const rateOf = (label, index) => medianOf(engines.find((engine) => engine.label === label).samples[index], 'rate');
  const against = (own, others) => [
    own,
    others.join(', '),
    ...WORK.map((_, index) => {
      const best = Math.max(...others.map((other) => rateOf(other, index)));
      return `${(rateOf(own, index) / best).toFixed(2)}x`;
    }),
  ];
  const defaults = ['openai-agents', 'ai-sdk'];
  const rows = [
    against('Perdure', defaults),
    against('Floor', defaults),
    against('Perdure, quick tools', [...defaults, 'openai-agents, useLocalActivity']),
  ];
  table('Ratios of those medians', ['Engine', 'Against the fastest of', ...COLUMNS], rows);
}

function reportCpu(engines) {
  const cell = (samples) => `${ms(medianOf(samples, 'worker'))}, ${ms(medianOf(samples, 'server'))}`;
  const rows = engines.map(({ label, samples }) => [label, ...samples.map(cell)]);
  table("CPU time a step: the worker's, and the server's", ['Engine', ...COLUMNS], rows);
}
