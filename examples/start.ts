// What `npm start` runs: the agent of temporal.config.ts, from a request to a refund.
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { print, type StreamItem, startWorker } from 'perdure';

// The config chooses its model by the keys that it finds.
if (existsSync('.env')) process.loadEnvFile();
const { default: config, support } = await import('../temporal.config.ts');
const atTerminal = process.stdin.isTTY && process.stdout.isTTY;

console.log(
  typeof support.model === 'string'
    ? `Using the model ${support.model}.\n`
    : 'Using a scripted model, since neither OPENAI_API_KEY nor ANTHROPIC_API_KEY is set.\n',
);

async function demonstrate({ client }: Awaited<ReturnType<typeof startWorker>>) {
  const run = await client.start(support, { input: 'Order 7 arrived damaged. Please refund it.' });
  const { url } = await run.status();
  if (url) console.log(`Temporal Web UI: ${url}\n`);

  async function approveUnattended(item: StreamItem) {
    if (item.type !== 'approval_requested') return;
    await run.approve(item.approval.id, { by: 'npm start' });
    return '  There is no terminal to ask, so this script has sent the approval itself.';
  }
  await print(run, atTerminal ? {} : { annotate: approveUnattended });

  if (url && atTerminal) {
    const terminal = createInterface({ input: process.stdin, output: process.stdout });
    await terminal.question('\nThe Web UI shows the whole run. Press Enter to stop the server. ').catch(() => {});
    terminal.close();
  } else console.log('\nTo see it in the Web UI, start the server again: npx perdure dev');
}

try {
  const worker = await startWorker(config);
  await demonstrate(worker).finally(() => worker.stop());
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
