import { agent, knowledge, openai, startWorker, tool } from '../../dist/entry/index.js';
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL, SCHEMA, SLOW_TOOL, slowLookUp, TOOL_NAMES } from '../workload.ts';

export function agentsFor({ readOnly = false }) {
  const lookup = (name, options = {}) =>
    tool({ name, description: DESCRIPTION, input: SCHEMA, run: lookUp, ...options });
  const tools = TOOL_NAMES.map((name) => lookup(name, { readOnly }));
  const base = { instructions: INSTRUCTIONS, tools, limits: { steps: 10_000, time: '2h' } };
  const more = (count) => Array.from({ length: count - 8 }, (_, index) => lookup(`other_${index}`));
  const stall = ({ page, size }, { signal }) =>
    new Promise((resolve) => signal.addEventListener('abort', () => resolve(lookUp({ page, size }))));
  return [
    agent({ ...base, id: 'reader' }),
    agent({ ...base, id: 'slow-reader', tools: [lookup(SLOW_TOOL, { run: slowLookUp, readOnly })] }),
    agent({ ...base, id: 'long', model: openai(MODEL, { contextWindow: 32_000 }) }),
    agent({ ...base, id: 'parallel', parallel: true }),
    agent({ ...base, id: 'tools-20', tools: [...tools, ...more(20)] }),
    agent({ ...base, id: 'tools-200', tools: [...tools, ...more(200)] }),
    ...['notes-500', 'notes-5000'].map((name) => agent({ id: name, knowledge: knowledge({ name, sources: [name] }) })),
    agent({ ...base, id: 'gated', tools: [lookup('refund', { approval: true }), lookup('stall', { run: stall })] }),
    agent({ ...base, id: 'delegating', tools: [], agents: [agent({ id: 'helper', input: SCHEMA })] }),
  ];
}

export default async function start({ config, sandbox, ...options }) {
  const { client } = await startWorker({ ...config, agents: agentsFor(options) }, { sandbox });
  return {
    async run(task) {
      const run = await client.start(task.reads ? 'slow-reader' : 'reader', { input: task });
      return { id: run.id, output: (await run.result()).output };
    },
    /** Milliseconds from asking for a run to holding its first token. */
    async firstToken() {
      const start = performance.now();
      const run = await client.start('reader', { input: { tokens: 3, every: 30 } });
      let first;
      for await (const _ of run.textStream) first ??= performance.now() - start;
      return first;
    },
  };
}
