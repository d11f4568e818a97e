// Workflows of your own, for your own Temporal worker.
import { sleep } from '@temporalio/workflow';
import { runAgent } from 'perdure/workflow';
import type { fraud } from './agents.ts';

export async function checkout(order: string, cents: number): Promise<string> {
  const { output } = await runAgent<typeof fraud>('fraud', { input: { order, cents } });
  return output.risk === 'high' ? `Held: ${output.why}` : 'Accepted';
}

export async function shipOrder({ order }: { order: string }): Promise<string> {
  await sleep('100ms');
  return `Order ${order} has arrived.`;
}
