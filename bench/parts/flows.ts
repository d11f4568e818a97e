// Whether a flow's step costs more late in a run, how soon another worker takes over, and what sleeping flows weigh.
import assert from 'node:assert/strict';
import { megabytes, ms, repeat, table, timed, until } from '../rig.ts';

const STEPS = Number(process.env.STEPS ?? 10_000);
const SUM = (STEPS * (STEPS - 1)) / 2;

export default async function flows(rig) {
  const first = await rig.engine('flows');
  const client = await rig.client(first.config);
  const start = (id, steps = STEPS) => client.start(id, { input: { steps } });
  // Warm, so that the first tenth is not the slow one.
  await (await start('map', STEPS / 10)).result();

  const map = await start('map');
  assert.equal((await map.result()).output, SUM);
  const row = await start('row');
  await until(async () => (await row.status()).state === 'waiting', 500);
  await first.kill();
  const second = await rig.engine('flows', { config: first.config });
  const takeover = await timed(async () => {
    await row.provide('last', true);
    assert.equal((await row.result()).output, SUM);
  });

  await repeat(STEPS / 50, () => Promise.all(Array.from({ length: 50 }, () => start('sleeper'))));
  await until(async () => (await sleepers(client)) === STEPS, 1000);
  const { now, peak } = await second.call('memory');

  table(
    `Flows of ${STEPS} steps`,
    ['Measure', 'Figure', 'Target'],
    [
      ...(await rowsFor(client, row, 'In a row')),
      ...(await rowsFor(client, map, 'In a map, 10 at once')),
      ['A new worker takes over at the last step', ms(takeover), 'within 15 s'],
      [
        `${STEPS} sleeping flows: one worker's memory, and its peak`,
        `${megabytes(now)}, ${megabytes(peak)}`,
        'under 1 GB',
      ],
    ],
  );
}

/** Counts the open runs that have logged the start of their sleep, which is their sixth event. */
async function sleepers(client) {
  const { db } = client.backend.engine.store.sql;
  const counted = db.selectFrom('runs').select(db.fn.countAll().as('n'));
  return (await counted.where('status', '=', 'running').where('seq', '=', 6).executeTakeFirst()).n;
}

async function rowsFor(client, run, label) {
  const ends = [];
  for await (const { type, name, at } of run.events({ deltas: false })) {
    if (type === 'run_started' || (type === 'tool_finished' && name === 'read')) ends.push(at);
  }
  const tenth = STEPS / 10;
  const [early, late] = [0, STEPS - tenth].map((from) => (ends[from + tenth] - ends[from]) / tenth);
  return [
    [
      `${label}: a step of the first tenth, and of the last`,
      `${ms(early)}, ${ms(late)} (${(late / early).toFixed(2)}x)`,
      'at most 1.3x',
    ],
    [`${label}: activities a step`, ((await activitiesOf(client, run.id)) / STEPS).toFixed(2), 'at most 1'],
  ];
}

async function activitiesOf(client, id) {
  let count = 0;
  for (let runId; runId !== '';) {
    const { events } = await client.backend.engine.temporal.workflow.getHandle(id, runId).fetchHistory();
    count += events.filter((event) => event.activityTaskScheduledEventAttributes).length;
    runId = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId ?? '';
  }
  return count;
}
