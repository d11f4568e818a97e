// For a worker that is to be killed around the start of a user's workflow. With STALL set, its first start of a call
// hangs before the request to Temporal, and its second hangs after the request.
import { WorkflowClient } from '@temporalio/client';
import { agent, defineConfig, tool } from 'perdure';

const stalls = process.env.STALL ? ['before', 'after'] : [];
const start = WorkflowClient.prototype.start;

WorkflowClient.prototype.start = async function (type, options) {
  const stall = type === 'toolCall' && stalls.shift();
  const handle = stall === 'before' ? undefined : await start.call(this, type, options);
  return stall ? new Promise(() => console.log(`Stalled ${stall}`)) : handle;
};

const ship = tool({ name: 'ship', workflow: { type: 'ship', taskQueue: process.env.OWN_QUEUE } });

export default defineConfig({ agents: [agent({ id: 'shipper', tools: [ship] })] });
