// Usage: npm run chaos -- [--runs 1000] [--faults 100] [--seed 1] [--no-claims] [--no-doubts]
//   [--no-redelivery] [--no-guards]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { chaos } from './chaos.ts';
import { FAULTS } from './plan.ts';

const { values } = parseArgs({
  allowNegative: true,
  options: {
    runs: { type: 'string', default: '1000' },
    faults: { type: 'string', default: '100' },
    seed: { type: 'string', default: '1' },
    claims: { type: 'boolean', default: true },
    doubts: { type: 'boolean', default: true },
    redelivery: { type: 'boolean', default: true },
    guards: { type: 'boolean', default: true },
  },
});
const [runs, faults] = ['runs', 'faults'].map((name) => {
  if (/^\d+$/.test(values[name])) return Number(values[name]);
  throw new Error(`--${name} takes a whole number, not "${values[name]}".`);
});

// Workers start again and again, and would each compile the same modules.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, '../../node_modules/.cache/node');

const folder = mkdtempSync(join(tmpdir(), 'perdure-chaos-'));
const report = await chaos(folder, { ...values, runs, faults, say: console.error });
const { findings, struck, extra, tally } = report;

console.log(`
Seed ${values.seed}: ${report.ended} of ${runs + extra} jobs ended, under ${struck.length} faults in ${report.seconds} s
${FAULTS.map((kind) => `  ${struck.filter((one) => one === kind).length} × ${kind}`).join('\n')}
${runs} planned runs, ${extra} more as flows, for faults to strike or for guards to block, and ${tally.laterRuns} for "try again"
${tally.flows} flows with ${tally.flowEffects} effects, ${tally.sessions} sessions, ${tally.subagents} subagents, ${tally.upgraded} runs upgraded
${tally.effects} effects in the ledger, ${tally.sameKey} requests repeated under their key, ${tally.events} events read live
${tally.errors} errors, and ${tally.unknown} outcomes unknown, of which ${tally.unknownWithEffect} had taken effect
${tally.handOffs} hand-offs, ${tally.masked} values masked and ${tally.blocked} blocked, ${tally.notifications} notifications
${tally.doubtedAndRun} doubted calls approved and run, ${tally.early} read-only calls finished inside the model's activity
Second effects stopped: ${tally.stoppedInRun} in the same run, ${tally.stoppedInOtherSubagent} in another subagent, \
${tally.stoppedInLaterRun} in a later run, and ${tally.stoppedSubagents} calls of a subagent
`);
if (findings.length === 0) {
  console.log(
    'Passed: no run lost or stuck, no effect repeated, missing or unapproved, no gap in any stream,\nno notification lost, and nothing guarded leaked.',
  );
  rmSync(folder, { recursive: true });
} else {
  console.log(
    `${findings.join('\n')}\n\nFailed, with ${findings.length} findings. The ledger and logs are in ${folder}`,
  );
}
process.exit(findings.length === 0 ? 0 : 1);
