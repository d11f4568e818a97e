import assert from 'node:assert/strict';
import { chaos } from './chaos/chaos.ts';
import { FAULTS } from './chaos/plan.ts';
import { tempFolder } from './support/engine.ts';

describe('the crash test', function () {
  // A stuck run is reported after two minutes.
  this.timeout(300_000);

  it('loses nothing and repeats nothing under every kind of fault', async () => {
    const report = await chaos(tempFolder(), { seed: 1, runs: 25, faults: FAULTS.length });
    assert.deepEqual([report.findings, report.ended], [[], 25]);
    assert.deepEqual(new Set(report.struck), new Set(FAULTS));
    for (const seen of ['sessions', 'subagents', 'approved', 'rejected', 'unknownWithEffect'])
      assert.ok(report[seen], seen);
  });

  it('finds a repeated effect when claims are switched off', async () => {
    const kinds = ['kill a worker after an effect'];
    const { findings } = await chaos(tempFolder(), { seed: 1, runs: 4, faults: 1, kinds, claims: false });
    assert.match(findings.join('\n'), /^repeated: .* took effect 2 times$/m);
  });
});
