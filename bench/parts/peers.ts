// Steps a second, history and memory, side by side on one server.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { historySize, median, megabytes, table } from '../rig.ts';
import { answerTo } from '../workload.ts';

const ROUNDS = Number(process.env.ROUNDS ?? 3);
const IDLE_MS = 30_000;
const WORK = [
  { steps: 10, size: 2000, count: 20 },
  { steps: 40, size: 4000, count: 10 },
  { steps: 100, size: 4000, count: 1 },
];
const ENGINES = {
  Perdure: ['perdure'],
  'openai-agents': ['openai-agents'],
  'ai-sdk': ['ai-sdk'],
  'Perdure, quick tools': ['perdure', { quick: true }],
  'openai-agents, useLocalActivity': ['openai-agents', { useLocalActivity: true }],
  Floor: ['floor'],
  LangGraph: ['langgraph'],
};

/** Steps a second. A run with a wrong answer fails the benchmark. */
export async function measure(engine, { count, ...task }) {
  const { results, seconds } = await engine.call('load', task, count);
  for (const { output } of results) assert.equal(output, answerTo(task));
  return { rate: (task.steps * count) / seconds, id: results[0].id };
}

export default async function peers(rig) {
  const engines = [];
  for (const [label, [name, options]] of Object.entries(ENGINES)) {
    engines.push({ label, ...(await rig.engine(name, options)), rates: WORK.map(() => []), ids: [] });
    await measure(engines.at(-1), WORK[0]);
  }
  for (let round = 0; round < ROUNDS; round++) {
    // Each round starts with another engine, so that none always finds the server fresh.
    const order = [...engines.slice(round % engines.length), ...engines.slice(0, round % engines.length)];
    for (const [index, work] of WORK.entries()) {
      for (const engine of order) {
        const { rate, id } = await measure(engine, work);
        engine.rates[index].push(rate);
        engine.ids[index] = id;
      }
    }
  }

  // So that every engine has been idle, and V8 has given back what it would.
  await sleep(IDLE_MS);
  const client = await rig.client();
  const rows = [];
  for (const { label, rates, ids, call } of engines) {
    const history = ids[1] ? megabytes(await historySize(client, ids[1])) : '';
    const { now, peak } = await call('memory');
    rows.push([
      label,
      ...rates.map((each) => median(each).toFixed(0)),
      history,
      `${megabytes(now)}, ${megabytes(peak)}`,
    ]);
  }
  const rateOf = (label, index) => median(engines.find((engine) => engine.label === label).rates[index]);
  const ratios = (own, others) =>
    WORK.map(
      (_, index) => `${(rateOf(own, index) / Math.max(...others.map((other) => rateOf(other, index)))).toFixed(2)}x`,
    );
  const defaults = ['openai-agents', 'ai-sdk'];
  rows.push(['Defaults, against the faster peer', ...ratios('Perdure', defaults), '', '']);
  rows.push([
    'Quick, against the fastest setting',
    ...ratios('Perdure, quick tools', [...defaults, 'openai-agents, useLocalActivity']),
    '',
    '',
  ]);
  const columns = WORK.map(({ steps, count }) => `${steps} steps, ${count} at once`);
  table(
    `Steps a second, median of ${ROUNDS} rounds`,
    ['Engine', ...columns, 'History of 40 steps', 'Memory afterwards, and its peak'],
    rows,
  );
}
