// Builds dist/, which is what the published package runs. A checkout runs from source and does not need it.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

rmSync('dist', { recursive: true, force: true });
node('node_modules/typescript/bin/tsc', '--project', 'tsconfig.build.json');
node('scripts/bundle-workflows.mjs', 'dist/workflow-bundle.js');
if (existsSync('client/dashboard/build.mjs')) node('client/dashboard/build.mjs', 'dist/client/dashboard');

function node(...args) {
  // Output goes to stderr, because `npm pack` prints its result on stdout.
  const { status } = spawnSync(process.execPath, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}
