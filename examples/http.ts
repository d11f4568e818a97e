// Mounts the API in a server of your own, and calls it as a customer and as the manager who approves.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { agent, type Identity, tool } from 'perdure';
import { connect } from 'perdure/client';
import { createHandler } from 'perdure/http';
import { scriptedModel, testClient } from 'perdure/testing';
import { z } from 'zod';

const refund = tool({
  name: 'refund',
  input: z.object({ cents: z.number() }),
  approval: true,
  run: ({ cents }) => `Refunded ${cents} cents`,
});
const model = scriptedModel([{ calls: [{ name: 'refund', input: { cents: 9000 } }] }, 'Your refund is on its way.']);
const client = await testClient({ agents: [agent({ id: 'support', model, tools: [refund] })] });

// These stand for your application's sign-ins.
const [customerToken, managerToken] = [crypto.randomUUID(), crypto.randomUUID()];
const signedIn = new Map<string | null, Identity>([
  [`Bearer ${customerToken}`, { user: 'customer' }],
  [`Bearer ${managerToken}`, { user: 'manager', approver: true }],
]);

const handler = createHandler(client, {
  basePath: '/perdure',
  authenticate: (request) => signedIn.get(request.headers.get('authorization')),
});
const server = serve({ fetch: handler, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
await once(server, 'listening');
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/perdure`;

const customer = await connect({ url, apiKey: customerToken });
const run = await customer.start('support', { input: 'Refund order 7', session: 'ticket-7' });

let approver: string | undefined;
for await (const event of run.events()) {
  if (event.type === 'approval_requested') await approveAll();
  if (event.type === 'approval_granted') approver = event.by;
  if (event.type === 'tool_finished') console.log(`${event.output as string}, as approved by ${approver}.`);
}
console.log((await run.result()).output);

server.close();
await client.close();

async function approveAll(): Promise<void> {
  const manager = await connect({ url, apiKey: managerToken });
  for (const { id, pending } of await manager.list({ pending: true })) {
    const waiting = await manager.get(id);
    for (const approval of pending) await waiting.approve(approval.id);
  }
}
