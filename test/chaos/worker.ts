// A worker whose model follows the plan in its input, and whose tools write to the ledger.
import { unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { agent, startWorker, tool } from 'perdure';
import { z } from 'zod';
import { Claims } from '../../store/claims.ts';
import { ledgerIn } from './ledger.ts';

const { config, claims } = JSON.parse(process.argv[2]);
const ledger = ledgerIn(config.root);

if (!claims) {
  Claims.prototype.claim = async () => 'won';
  Claims.prototype.close = async (_run, _call, facts) => facts;
}

async function act({ name, ms }) {
  await sleep(ms);
  ledger.write('effect', name);
  if (springsTrap()) process.kill(process.pid, 'SIGKILL');
  await sleep(ms);
  return name;
}

/** Only one process can remove the file. */
function springsTrap() {
  try {
    unlinkSync(join(config.root, 'trap'));
    return true;
  } catch {
    return false;
  }
}

const input = z.object({ name: z.string(), ms: z.number() });
const tools = [
  tool({ name: 'pay', input, run: act }),
  tool({ name: 'refund', input, approval: true, run: act }),
  tool({ name: 'look', input, idempotent: true, run: ({ name, ms }) => sleep(ms, name) }),
];

const model = {
  provider: 'custom',
  id: 'planned',
  price: { input: 0, output: 0 },
  async adapter(_, { messages }, stream) {
    const asked = messages.filter(({ role }) => role === 'user');
    const plan = JSON.parse(asked.at(-1).text);
    const step = messages.slice(messages.indexOf(asked.at(-1))).filter(({ role }) => role === 'assistant').length;
    const calls = (plan.steps[step] ?? []).map(({ tool: name, ...call }) => ({
      name,
      arguments: JSON.stringify(call.steps ? { task: JSON.stringify(call) } : { name: call.name, ms: call.ms }),
    }));
    // No two attempts say the same, so a reader who is shown a mix of them can tell.
    const words =
      calls.length > 0
        ? [crypto.randomUUID(), ' and ', crypto.randomUUID()]
        : [plan.name, ' is turn ', `${asked.length}`];
    for (const word of words) stream.onDelta('text', await sleep(30, word));
    return { text: words.join(''), reasoning: '', calls, stop: 'end' };
  },
};

const helper = agent({ id: 'helper', description: 'Follows a plan.', model, tools });
await startWorker({ ...config, agents: [agent({ id: 'clerk', model, tools, agents: [helper] })] });
process.on('disconnect', () => process.exit());
process.send('ready');
