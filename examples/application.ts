// An application starts a run, approves its refund, and forks it. The worker could as well be `perdure worker`.
import { startWorker } from 'perdure';
import { connect } from 'perdure/client';
import config, { support } from './refunds.ts';

const worker = await startWorker(config);

const client = await connect(config);
const run = await client.start(support, { input: 'Refund order 7', session: 'ticket-7', user: 'u1' });
for await (const event of run.events()) {
  if (event.type === 'text_delta') process.stdout.write(event.text);
  if (event.type === 'approval_requested') await run.approve(event.approval.id, { by: 'ops' });
}
const { steps, usage } = await run.result();
console.log(`\n${steps} steps, ${usage.inputTokens + usage.outputTokens} tokens`);

const fork = await run.fork({ step: 1, message: 'Answer in French.' });
console.log((await fork.result()).output);

await client.close();
await worker.stop();
