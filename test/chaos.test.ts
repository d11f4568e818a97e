import assert from 'node:assert/strict';
import { chaos } from './chaos/chaos.ts';
import { FAULTS, unluckyJobs } from './chaos/plan.ts';
import { tempFolder } from './support/engine.ts';

describe('the crash test', function () {
  // A stuck run is reported after two minutes.
  this.timeout(600_000);

  it('loses nothing and repeats nothing under every kind of fault', async () => {
    // No fault of this seed has to wait for a paused worker.
    const plan = { seed: 39804, runs: 27, faults: FAULTS.length, lastJobs: unluckyJobs() };
    const { findings, struck, tally } = await chaos(tempFolder(), plan);
    assert.deepEqual(findings, []);
    assert.deepEqual(new Set(struck), new Set(FAULTS));
    for (const [what, count] of Object.entries(tally)) assert.ok(count > 0, `The test had no ${what}.`);
  });

  it('finds a repeated effect when claims are switched off', async () => {
    const kinds = ['kill a worker after an effect'];
    const { findings } = await chaos(tempFolder(), { seed: 2, runs: 1, faults: 1, kinds, claims: false });
    assert.match(findings.join('\n'), /^repeated: .* took effect 2 times$/m);
  });

  it('finds a repeated effect, a lost notification and leaks when doubts, redelivery and guards are off', async () => {
    // The bank loses its answer to two of these payments.
    const controls = { doubts: false, redelivery: false, guards: false };
    const { findings } = await chaos(tempFolder(), { seed: 1, runs: 4, faults: 0, ...controls });
    assert.match(findings.join('\n'), /^repeated: .* took effect 2 times$/m);
    assert.match(findings.join('\n'), /^unnotified: /m);
    for (const leak of [
      'input reached the model',
      'reply reached a reader',
      'call reached the bank',
      'result reached the table events',
    ])
      assert.ok(findings.includes(`leaked: PRIVATE_${leak}`), `${leak}, in:\n${findings.join('\n')}`);
  });
});
