// A worker whose tools use the bank. The release runs a copy of this file, so it imports no other file of the test.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import * as perdure from 'perdure';
import { z } from 'zod';

// The release lacks some of these names, and gets no `pager`.
const { agent, block, compatible, flow, guard, startWorker, tool, webhook } = perdure;
const { config, bank, provider, pager, ...controls } = JSON.parse(process.argv[2]);
const { claims = true, doubts = true, redelivery = true, guards = true } = controls;

if (!claims) {
  const { Claims } = await import('../../store/calls/claims.ts');
  Claims.prototype.claim = async () => 'won';
  Claims.prototype.close = async (_run, _call, facts) => facts;
  // A heartbeat keeps a copy of the claim.
  const { Attempt } = await import('../../activities/attempt.ts');
  const { get } = Object.getOwnPropertyDescriptor(Attempt, 'current');
  Object.defineProperty(Attempt, 'current', { get: () => Object.assign(get(), { claimed: false }) });
}
if (!doubts) {
  const { Doubts } = await import('../../store/calls/doubts.ts');
  Doubts.prototype.in = async () => () => undefined;
}
if (!redelivery) {
  const { Notifications } = await import('../../store/notifications/index.ts');
  const { value: take } = Object.getOwnPropertyDescriptor(Notifications.prototype, 'take');
  Notifications.prototype.take = async function (...args) {
    const rows = await take.apply(this, args);
    if (rows.length > 0) await this.settle(rows.map((row) => ({ row })));
    return rows;
  };
}

const underWay = new Set();

async function useBank(request) {
  for (const stage of ['check', 'act']) {
    const body = JSON.stringify({ ...request, stage, pid: process.pid });
    const response = await fetch(bank, { method: 'POST', body });
    const { blockFor } = await response.json();
    if (!response.ok) throw new Error('The bank declined it.');
    if (blockFor) execFileSync('sleep', [`${blockFor / 1000}`]);
  }
  return `[done ${request.name}]${request.note ? ' PRIVATE_result' : ''}`;
}

/** `call` is for the judge. Only a `key` keeps the bank from acting twice. */
const act =
  ({ withKey }) =>
  ({ name, note }, { run, idempotencyKey: call }) => {
    const attempt = { name, result: useBank({ name, note, run, call, ...(withKey && { key: call }) }) };
    underWay.add(attempt);
    return attempt.result.finally(() => underWay.delete(attempt));
  };

const input = z.object({ name: z.string(), note: z.string().optional() });
const tools = [
  tool({ name: 'pay', input, run: act({ withKey: false }) }),
  tool({ name: 'refund', input, approval: true, run: act({ withKey: false }) }),
  tool({ name: 'charge', input, idempotent: true, run: act({ withKey: true }) }),
  // The release has no `readOnly`. A job's first two calls finish with the model's reply, and later ones are handed over.
  tool({
    name: 'look',
    input,
    ...(pager ? { readOnly: true } : { idempotent: true }),
    run: ({ name }) => sleep(/[12]$/.test(name) ? 100 : 600, `[done ${name}]`),
  }),
];

// Answers once nothing that this worker has begun can still do one of the things.
process.on('message', async ({ id, names }) => {
  // A worker that has just woken may hold a claim whose tool it is about to start.
  await sleep(200);
  await Promise.allSettled([...underWay].flatMap(({ name, result }) => (names.includes(name) ? result : [])));
  process.send(id);
});
process.on('disconnect', () => process.exit());

const model = compatible('stubborn', { baseURL: provider, price: { input: 0, output: 0 } });
const helper = agent({ id: 'helper', description: 'Follows a plan.', model, tools });
const clerk = agent({ id: 'clerk', model, tools, agents: [helper] });

/** A flow that follows a plan as the model would. It goes on to the next thing only when a person has refused this one. */
function routine() {
  const made = flow({ id: 'routine', run: (text, f) => follow(JSON.parse(text), f) });
  // The config lists neither subagent, so a worker that takes one over has to get it from the flow's function.
  const [own, deputy] = [flow({ id: 'errand', run: made.flow }), agent({ id: 'deputy', model, tools })];

  function begin(thing, f) {
    const { tool: kind, name, steps, mishap } = thing;
    if (steps) return f.call(mishap ? own : deputy, JSON.stringify({ ...thing, tries: 20 }));
    if (kind === 'pay') return f.step(name, (context) => act({ withKey: false })({ name }, context));
    return f.call(
      tools.find((one) => one.name === kind),
      { name },
    );
  }
  const insist = (thing, f) => begin(thing, f).catch((error) => error.code === 'failed' && insist(thing, f));

  async function follow({ steps }, f) {
    for (const things of steps) {
      await f.map(things, (thing) => insist(thing, f));
      await f.sleep(100);
    }
    return JSON.stringify({ finished: true, position: 1 });
  }
  return made;
}

/** Guarded jobs start at `desk`, which hands them to `teller`. Its subagent inherits the guard. */
function todaysConfig() {
  async function check(text) {
    // Long enough for a fault to strike meanwhile.
    await sleep(20);
    return text.includes('FORBIDDEN_') ? block('It is forbidden.') : text.replaceAll(/PRIVATE_[a-z]+/g, 'masked');
  }
  const checkJson = async (value) => JSON.parse(await check(JSON.stringify(value)));
  const marks = guard({
    name: 'marks',
    input: check,
    reply: check,
    call: (call) => checkJson(call.input),
    result: ({ output }) => checkJson(output),
  });
  const guarded = { model, guards: guards ? [marks] : [] };
  const teller = agent({ id: 'teller', description: 'Moves money.', ...guarded, tools, agents: [helper] });
  const page = webhook(pager);
  return {
    agents: [clerk, routine(), agent({ id: 'desk', ...guarded, handoffs: [teller] })],
    on: { approval_requested: page, approval_closed: page, outcome_unknown: page, run_ended: page },
  };
}

const worker = await startWorker({ ...config, ...(pager ? todaysConfig() : { agents: [clerk] }) });
process.on('SIGTERM', () => worker.stop().then(() => process.exit()));
process.send('ready');
