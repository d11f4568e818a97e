// Usage: npm run chaos -- [--runs 1000] [--faults 100] [--seed 1] [--no-claims]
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
  },
});
const [runs, faults] = ['runs', 'faults'].map((name) => {
  if (/^\d+$/.test(values[name])) return Number(values[name]);
  throw new Error(`--${name} takes a whole number, not "${values[name]}".`);
});

const folder = mkdtempSync(join(tmpdir(), 'perdure-chaos-'));
const report = await chaos(folder, { ...values, runs, faults, say: console.error });
const { findings, struck } = report;
if (struck.length < faults) findings.push(`Only ${struck.length} of ${faults} faults struck while runs were open.`);

console.log(`
Seed ${values.seed}: ${report.ended} of ${runs} runs ended, under ${struck.length} faults in ${report.seconds} s
${FAULTS.map((kind) => `  ${struck.filter((one) => one === kind).length} × ${kind}`).join('\n')}
${report.sessions} sessions, ${report.subagents} subagents, ${report.approved} refunds to approve and ${report.rejected} to reject
${report.effects} effects in the ledger, ${report.events} events read live
${report.unknown} outcomes unknown, of which ${report.unknownWithEffect} had taken effect
`);
if (findings.length === 0) {
  console.log('Passed: no run lost or stuck, no effect repeated or unapproved, no gap in any stream.');
  rmSync(folder, { recursive: true });
} else {
  console.log(
    `${findings.join('\n')}\n\nFailed, with ${findings.length} findings. The ledger and logs are in ${folder}`,
  );
}
process.exit(findings.length === 0 ? 0 : 1);
