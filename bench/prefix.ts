// A provider's prompt cache hits only if a request begins with the whole of the one before. This counts such requests,
// on each protocol, in a run of 40 steps with guards, both kinds of memory, and skills.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { agent, guard, maskPersonalData, startWorker, tool } from '../dist/entry/index.js';
import { runMemory, skills } from '../dist/entry/toolkits.js';
import { modelServer, PROTOCOLS } from '../test/support/models.ts';
import { conversationOf } from '../test/support/models/requests.ts';
import { INSTRUCTIONS, lookUp, SCHEMA } from './workload.ts';

const STEPS = 40;
const CALLS = [
  (step) => ['look_up', { page: step, size: 2000 }],
  (step) => ['update_user_memory', { add: [`They have read page ${step}.`] }],
  () => ['read_skill', { skill: 'reading' }],
  (step) => ['memory_add', { key: `page ${step}`, value: 'Read' }],
  () => ['search_user_memory', { query: 'page' }],
  () => ['find_owner', {}],
  () => ['memory_search', { query: 'page' }],
];

function replyTo({ step }) {
  if (step === STEPS) return 'Done';
  const [name, input] = CALLS[step % CALLS.length](step);
  // The guard masks some replies, and every result of `find_owner`.
  const text = step % 5 === 0 ? 'I may write to ann@example.com.' : 'One moment.';
  return { reasoning: `Step ${step}`, text, calls: [{ name, input }] };
}

function extendsThe(before, after) {
  return isDeepStrictEqual({ ...after, items: after.items.slice(0, before.items.length) }, before);
}

export async function extendingRequests(rig) {
  const config = rig.place();
  mkdirSync(join(config.root, 'skills/reading'), { recursive: true });
  const skill = '---\nname: reading\ndescription: How to read the records.\n---\nRead one page at a time.\n';
  writeFileSync(join(config.root, 'skills/reading/SKILL.md'), skill);
  const server = await modelServer(replyTo);
  const tools = [
    tool({ name: 'look_up', input: SCHEMA, readOnly: true, run: lookUp }),
    tool({ name: 'find_owner', run: () => 'Write to bob@example.com.' }),
    runMemory(),
    skills('skills'),
  ];
  const guards = [maskPersonalData(), guard({ name: 'calls', call() {} })];
  const options = { instructions: INSTRUCTIONS, tools, guards, userMemory: true, limits: { steps: STEPS + 1 } };
  const agents = PROTOCOLS.map((id) => agent({ ...options, id, model: server.model(id) }));
  const { client, stop } = await startWorker({ ...config, agents });
  try {
    for (const id of PROTOCOLS) {
      // One user, so that the later runs begin with memories.
      const run = await client.start(id, { input: 'I am cy@example.com. Read on.', user: 'cy' });
      await run.result();
      for await (const { type, outcome, output } of run.events()) {
        if (type === 'tool_finished') assert.equal(outcome, 'ok', output);
      }
    }
  } finally {
    await Promise.all([stop(), server.close()]);
  }
  const runs = [...Map.groupBy(server.requests, ({ protocol }) => protocol).values()];
  const checks = runs.flatMap((requests) =>
    requests.slice(1).map((request, index) => extendsThe(conversationOf(requests[index]), conversationOf(request))),
  );
  return { extending: checks.filter(Boolean).length, requests: checks.length };
}
