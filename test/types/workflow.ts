// `tsc` checks this file, and nothing runs it. Each `@ts-expect-error` fails the check if its line compiles.
import type { Client } from '@temporalio/client';
import { z } from 'zod';
import { agent } from '../../entry/index.ts';
import { type AgentWorkflow, runAgent, signals, startAgent, statusQuery } from '../../entry/workflow.ts';

const fraud = agent({
  input: z.object({ order: z.string(), cents: z.number().default(0) }),
  output: z.object({ risk: z.number() }),
  context: z.object({ plan: z.string() }),
});
const plain = agent('Help.');
const [input, context] = [{ order: '7' }, { plan: 'pro' }];

(await runAgent<typeof fraud>('fraud', { input, context })).output.risk.toFixed();
(await runAgent<typeof plain>('plain', { input: 'Hi' })).output.trim();
await runAgent('any', { input: 'Hi', limits: { steps: 3 } });
// @ts-expect-error The input does not fit.
await runAgent<typeof fraud>('fraud', { input: { order: 7 }, context });
// @ts-expect-error The input is required.
await runAgent<typeof fraud>('fraud', { context });
// @ts-expect-error So is the context.
await runAgent<typeof fraud>('fraud', { input });

const run = await startAgent<typeof fraud>('fraud', { input, context });
await run.signal(signals.approve, { id: 'call' });
// @ts-expect-error An approval needs an id.
await run.signal(signals.approve, { by: 'me' });
// @ts-expect-error The answer has no such field.
console.log((await run.result()).output.score);

declare const client: Client;
const options = { workflowId: 'id', taskQueue: 'perdure' };
const handle = await client.workflow.start<AgentWorkflow<typeof fraud>>('agentRun', {
  ...options,
  args: [{ agent: 'fraud', input, context }],
});
(await handle.query(statusQuery)).steps.toFixed();
(await handle.result()).output.risk.toFixed();
