// How soon things happen: tokens, cancels and recovery. The client is not in the worker's process.
import assert from 'node:assert/strict';
import { median, ms, percentile, repeat, table, timed, until } from '../rig.ts';

async function delaysOf(run) {
  const delays = [];
  for await (const text of run.textStream) {
    const now = performance.timeOrigin + performance.now();
    for (const sent of text.trim().split(' ')) delays.push(now - Number(sent));
  }
  return delays;
}

async function reach(run, type) {
  for await (const item of run.events()) if (item.type === type) return item;
  throw new Error(`The run ended without ${type}.`);
}

export default async function latency(rig) {
  let engine = await rig.engine('perdure');
  const { config } = engine;
  const client = await rig.client(config);
  const talk = (tokens = 10_000) => client.start('reader', { input: { tokens, every: 20 } });
  const use = (tool) => client.start('gated', { input: { steps: 1, size: 10, tool } });

  await repeat(10, () => engine.call('firstToken'));
  const own = await repeat(20, () => engine.call('firstToken'));
  const apart = await repeat(20, () => timed(async () => reach(await talk(3), 'text_delta')));
  const streamed = await talk(500);
  const delays = (await Promise.all(Array.from({ length: 30 }, () => delaysOf(streamed)))).flat();
  assert.equal(delays.length, 500 * 30);

  const cancels = async (start, type) => {
    const times = await repeat(5, async () => {
      const run = await start();
      await reach(run, type);
      return timed(() =>
        client.backend.engine.temporal.workflow
          .getHandle(run.id)
          .cancel()
          .then(() => assert.rejects(run.result())),
      );
    });
    return ms(Math.max(...times));
  };
  const cancelled = [await cancels(talk, 'text_delta'), await cancels(() => use('stall'), 'tool_started')];

  const [talking, stalled, waiting] = [await talk(), await use('stall'), await use('refund')];
  const [, , { approval }] = await Promise.all([
    reach(talking, 'text_delta'),
    reach(stalled, 'tool_started'),
    reach(waiting, 'approval_requested'),
  ]);
  await engine.kill();
  const afterKill = [
    timed(() => reach(talking, 'attempt_withdrawn').then(() => talking.cancel())),
    timed(() => stalled.result()),
    timed(() => waiting.approve(approval.id).then(() => waiting.result())),
  ];
  engine = await rig.engine('perdure', { config });
  const recovered = await Promise.all(afterKill);

  // Much depends on whether the kill catches a task on its way, so one kill says little.
  const resumed = await repeat(9, async () => {
    const working = await client.start('reader', { input: { steps: 100, size: 10 } });
    const { runs } = client.backend.engine.store;
    const stepsSoFar = async () => runs.stateOf(await runs.get(working.id)).steps;
    await until(async () => (await working.status()).steps > 10);
    process.kill(rig.server.pid, 'SIGKILL');
    const steps = await stepsSoFar();
    const time = await timed(() => until(async () => (await stepsSoFar()) > steps + 2));
    await working.result();
    return time;
  });

  table(
    'Latency',
    ['Measure', 'Figure'],
    [
      ["Start to first token, with the worker's client (median of 20)", ms(median(own))],
      ['The same from another process', ms(median(apart))],
      [
        'Token delay with 30 readers in another process, p50 and p99',
        `${ms(median(delays))}, ${ms(percentile(delays, 0.99))}`,
      ],
      ["A plain client's cancel to the run's end, in a model call and in a tool (worst of 5)", cancelled.join(', ')],
      [
        '`kill -9` of the worker to moving again: in a model call, in a tool, while waiting',
        recovered.map(ms).join(', '),
      ],
      [
        '`kill -9` of the Temporal server to moving again: best, median and worst of 9',
        [0, 0.5, 1].map((share) => ms(percentile(resumed, share))).join(', '),
      ],
    ],
  );
}
