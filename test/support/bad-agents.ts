// Tools that block or end their worker, beside ones that mind their own business. All note their starts in a folder.
import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { agent, defineConfig, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';

const file = (name) => join(process.env.FOLDER, name);
const until = async (name) => {
  while (!existsSync(file(name))) await sleep(20);
};

function using(name, act, options = {}, limits = {}) {
  const run = () => (appendFileSync(file('starts'), `${name}\n`), act());
  return agent({
    id: name,
    limits,
    tools: [tool({ name, run, ...options })],
    model: scriptedModel([{ calls: [{ name }] }, 'Done']),
  });
}

const block = () => execFileSync('sh', ['-c', 'until [ -e "$0" ]; do sleep 0.1; done', file('unblock')]);
const exit = () => process.exit(1);

export default defineConfig({
  agents: [
    using('block', () =>
      until('block')
        .then(block)
        .then(() => 'Built'),
    ),
    using('pay', () => until('unblock').then(() => sleep(100, 'Paid')), { timeout: '8s' }, { time: '8s' }),
    using('exit', () => sleep(300).then(exit), { idempotent: true }),
    using('exit-quickly', exit, { idempotent: true, quick: true }),
    using('look', () => sleep(1000, 'Found'), { idempotent: true }),
  ],
});
