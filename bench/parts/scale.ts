// One worker with many model calls open, and with many runs waiting.
import assert from 'node:assert/strict';
import { median, megabytes, ms, repeat, table, timed, until } from '../rig.ts';

const STREAMS = 500;
const WAITING = 10_000;

export default async function scale(rig) {
  const engine = await rig.engine('perdure');
  const client = await rig.client(engine.config);
  const { db } = client.backend.engine.store.sql;
  const countOf = async (status) =>
    (await db.selectFrom('runs').select(db.fn.countAll().as('n')).where('status', '=', status).executeTakeFirst()).n;
  async function startAll(count, agent, input) {
    const batches = await repeat(count / 50, () =>
      Promise.all(Array.from({ length: 50 }, () => client.start(agent, { input }))),
    );
    return batches.flat();
  }

  const talking = await startAll(STREAMS, 'reader', { tokens: 400, every: 100 });
  await until(async () => (await countOf('running')) === STREAMS, 200);
  await until(async () => (await countOf('completed')) === STREAMS, 1000);
  let retried = 0;
  for (const run of talking) for await (const { attempt = 1 } of run.events({ deltas: false })) retried += attempt - 1;
  const streaming = await engine.call('memory');

  const waiting = await startAll(WAITING, 'gated', { steps: 1, size: 10, tool: 'refund' });
  await until(async () => (await countOf('waiting')) === WAITING, 1000);
  const approvals = await repeat(20, async (index) => {
    const run = waiting[index * 450];
    const [{ id }] = (await run.status()).pending;
    return timed(async () => assert.equal(await run.approve(id), 'accepted'));
  });
  const { now, peak } = await engine.call('memory');

  table(
    'One worker',
    ['Measure', 'Figure'],
    [
      [`${STREAMS} model calls open for 40 s at 10 tokens a second: attempts retried`, retried],
      ['Its peak memory', megabytes(streaming.peak)],
      [`Then ${WAITING} runs waiting for approval: memory, and its peak`, `${megabytes(now)}, ${megabytes(peak)}`],
      [
        'An approval to its tool starting, median and worst of 20',
        `${ms(median(approvals))}, ${ms(Math.max(...approvals))}`,
      ],
    ],
  );
}
