// Mocha's settings for `npm test`.
const { globSync } = require('node:fs');
const { availableParallelism } = require('node:os');
const usual = require('../../.mocharc.json');

/** These take longest, or wait out real timeouts. Started late, they would leave the cores idle at the end. */
const FIRST = [
  'chaos',
  'package',
  'activities/bad-tools',
  'workflows/crash',
  'upgrade',
  'workflows/outages',
  'client/requests',
  'workers/script',
  'server/dashboard-inbox',
  'workers/deploy',
  'workers/workers',
  'workers/notifications',
  'workers/hosts',
  'workflows/size',
  'server/dashboard-pages',
  'workflows/hazards',
  'workflows/sessions',
  'integrations/knowledge',
  'cli/cli',
].map((name) => `test/${name}.test.ts`);

// The files of activities/ are many and short, so in reverse order they keep every job busy to the end.
const all = globSync('test/**/*.test.ts', { exclude: ['**/node_modules'] }).map((path) => path.replaceAll('\\', '/'));
const files = new Set([...FIRST, ...all.sort().reverse()]);
const namesFiles = process.argv.some((word) => /^(\.\/)?test\//.test(word));

module.exports = {
  ...usual,
  require: [...usual.require, 'test/support/prepare.ts'],
  spec: namesFiles ? [] : [...files],
  parallel: true,
  // A test spends about half of its time waiting for a timer, a disk or another process.
  jobs: Math.min(2 * availableParallelism(), 8),
};
