// npm run bench [PART...]. Each part has a new server, and prints its figures as a Markdown table.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';

const PARTS = [
  'peers',
  'floor',
  'stock',
  'long',
  'latency',
  'scale',
  'flows',
  'startup',
  'features',
  'additions',
  'search',
  'overview',
];
const wanted = process.argv.length > 2 ? process.argv.slice(2) : PARTS;
const unknown = wanted.find((part) => !PARTS.includes(part));
if (unknown) throw new Error(`There is no part "${unknown}". There are: ${PARTS.join(', ')}`);

// Perdure is measured as users get it: built.
const quietly = { stdio: ['ignore', process.stderr, process.stderr] };
execFileSync(process.execPath, [join(import.meta.dirname, '../scripts/build.mjs')], quietly);
if (!existsSync(join(import.meta.dirname, 'node_modules'))) {
  execFileSync('npm', ['ci', '--ignore-scripts'], { ...quietly, cwd: import.meta.dirname });
}

const { openRig } = await import('./rig.ts');
console.log(
  `${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
for (const part of wanted) {
  const rig = await openRig();
  const { default: measure } = await import(`./parts/${part}.ts`);
  await Promise.race([measure(rig), rig.crashed]).finally(rig.close);
}
