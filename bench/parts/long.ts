// Whether a step costs more late in a run. Compaction keeps the context the same size throughout.
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { historySize, megabytes, ms, table } from '../rig.ts';
import { answerTo } from '../workload.ts';

export default async function long(rig) {
  const task = { steps: 5000, size: 4000, compacted: true };
  const engine = await rig.engine('perdure');
  const client = await rig.client(engine.config);
  // Warm, so that the early steps are not the slow ones.
  await (await client.start('long', { input: { ...task, steps: 500 } })).result();
  const before = { store: statSync(engine.config.store).size, memory: (await engine.call('memory')).now };
  const run = await client.start('long', { input: task });
  assert.equal((await run.result()).output, answerTo(task));

  const starts = [];
  for await (const { type, at } of run.events({ deltas: false })) if (type === 'step_started') starts.push(at);
  const [early, late] = [100, 4900].map((from) => (starts[from + 100] - starts[from]) / 100);
  const perStep = (bytes) => `${(bytes / task.steps / 1000).toFixed(1)} KB`;
  table(
    'One run of 5,000 steps with 4 KB results',
    ['Measure', 'Figure'],
    [
      ['Steps 101 to 200, each', ms(early)],
      ['The last hundred, each', `${ms(late)} (${(late / early).toFixed(2)}x)`],
      ['History, a step', perStep(await historySize(client, run.id))],
      ['Store, a step', perStep(statSync(engine.config.store).size - before.store)],
      [
        'Worker memory before and after',
        `${megabytes(before.memory)}, ${megabytes((await engine.call('memory')).now)}`,
      ],
    ],
  );
}
