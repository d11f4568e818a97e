// Perdure beside the other engines on one server, with each of its targets next to the figure.
import { setTimeout as sleep } from 'node:timers/promises';
import { postgresUrl } from '../../test/support/postgres.ts';
import { COLUMNS, loadInTurn, report, startEngines } from '../load.ts';
import { extendingRequests } from '../prefix.ts';
import { median, ms, repeat, table } from '../rig.ts';

/** Memory is read this long after the last load, when V8 has given back what it would. */
const IDLE_MS = 30_000;
/** A reply of four reads that takes 2 s to write. The first read takes 1.5 s, and the others 0.1 s. */
const READS = { reads: [1500, 100, 100, 100], every: 500 };

export default async function peers(rig) {
  const onPostgres = async () => ({ ...rig.place(), store: await postgresUrl() });
  // Engines that are compared with each other are next to each other, so that they meet the machine in the same state.
  const engines = await startEngines(rig, {
    "Perdure, read-only tools, in the SDK's sandbox": ['perdure', { readOnly: true, sandbox: 'sdk' }],
    'Perdure, read-only tools, on Postgres': ['perdure', { readOnly: true, config: await onPostgres() }],
    'Perdure, read-only tools': ['perdure', { readOnly: true }],
    'openai-agents, useLocalActivity': ['openai-agents', { useLocalActivity: true }],
    'openai-agents': ['openai-agents'],
    'Perdure, tools with effects': ['perdure'],
    'Perdure, tools with effects, on Postgres': ['perdure', { config: await onPostgres() }],
    'ai-sdk': ['ai-sdk'],
  });
  const [sandboxed, readingOnPostgres, reading, local, agents, acting, actingOnPostgres, aiSdk] = engines;
  const others = [agents, aiSdk, local];
  await loadInTurn(rig, engines);
  const idle = sleep(IDLE_MS);
  const { extending, requests } = await extendingRequests(rig);
  await idle;
  await report(rig, engines);

  const gaps = [];
  for (const { call } of [reading, ...others])
    gaps.push(median(await repeat(3, async () => Number((await call('run', READS)).output))));
  const [gap, peersGap] = [gaps[0], Math.min(...gaps.slice(1))];
  const memoryOf = (some) => some.map(({ memory }) => memory.now);
  const memory = Math.max(...memoryOf([reading, acting])) / Math.min(...memoryOf(others));

  table(
    'Targets',
    ['Measure', 'Figure', 'Target', 'Met'],
    [
      ...ratios("Read-only tools, against the peers' fastest setting", reading, others, [2.25, 2.5, 2.5]),
      ...ratios("The same in the SDK's sandbox", sandboxed, others),
      ...ratios("Tools with effects, against the peers' defaults", acting, [agents, aiSdk], [1.7, 2, 2.5]),
      ...ratios('Tools with effects, Postgres as a share of SQLite', actingOnPostgres, [acting], [0.95, 0.95, 0.95]),
      ...ratios('Read-only tools, Postgres as a share of SQLite', readingOnPostgres, [reading], [0.95, 0.95, 0.95]),
      row('From the end of a reply of four reads to the next request', ms(gap), 'under 150 ms', gap < 150),
      row(
        `The same, as a share of the peers' best, ${ms(peersGap)}`,
        gap / peersGap,
        'at most 0.2',
        gap <= peersGap / 5,
      ),
      row('Requests that only extend the one before', `${extending} of ${requests}`, 'all', extending === requests),
      row('Worker memory after the load, against the leanest peer', memory, 'at most 0.6', memory <= 0.6),
    ],
  );
}

function row(measure, figure, target, isMet) {
  const shown = typeof figure === 'number' ? figure.toFixed(2) : figure;
  return [measure, shown, target ?? '', target ? (isMet ? 'yes' : 'no') : ''];
}

/** For each load, the engine's speed as a multiple of the fastest of `others`. */
function ratios(measure, { rates }, others, targets = []) {
  return COLUMNS.map((load, index) => {
    const ratio = rates[index] / Math.max(...others.map((other) => other.rates[index]));
    return row(`${measure}: ${load}`, ratio, targets[index], ratio >= targets[index]);
  });
}
