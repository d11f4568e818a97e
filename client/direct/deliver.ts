// Sends a message that has an id. The id is Temporal's request id, so Temporal takes the message once, however often it
// is sent.
import type { WorkflowSignalInput } from '@temporalio/client';
import { composeInterceptors } from '@temporalio/common/internal/internal-workflow';
import { encodeToPayloadsWithContext } from '@temporalio/common/internal/internal-non-workflow';
import type { Engine } from '../../engine/engine.ts';
import { ignoreNotFound } from '../../engine/temporal/listings.ts';
import { contextOf, describeWorkflow } from '../../engine/temporal/workflow.ts';
import { type MessageRow, redirectMessage } from '../../store/messages.ts';
import type { JsonObject } from '../../util/json.ts';

/** Resolves with false if the run ended before the message reached it. */
export async function deliverOnce(engine: Engine, run: string, message: MessageRow, payload: JsonObject) {
  let delivered = false;
  // The SDK's own `signal` takes no request id, so the user's interceptors are called here.
  const intercepted = composeInterceptors(engine.interceptors?.client?.workflow ?? [], 'signal', async (input) => {
    delivered = await deliver(engine, message, input);
  });
  await intercepted({ workflowExecution: { workflowId: run }, signalName: 'message', args: [payload], headers: {} });
  return delivered;
}

async function deliver(engine: Engine, message: MessageRow, input: WorkflowSignalInput): Promise<boolean> {
  const { store, temporal, namespace } = engine;
  const { identity, loadedDataConverter } = temporal.options;
  const { signalName, args, headers: fields } = input;
  const run = input.workflowExecution.workflowId;
  const payloads = await encodeToPayloadsWithContext(loadedDataConverter, contextOf(temporal, run), args);
  const request = { namespace, identity, signalName, header: { fields }, input: { payloads }, requestId: message.id };
  for (let runId: string | undefined = message.execution; runId;) {
    // The message goes to the execution that it was first sent to. If that execution has had the message, Temporal
    // reports success even after the execution has closed.
    const workflowExecution = { workflowId: run, runId };
    if (await temporal.workflowService.signalWorkflowExecution({ ...request, workflowExecution }).catch(ignoreNotFound))
      return true;
    const latest = (await describeWorkflow(temporal, run))?.runId;
    if (!latest || latest === runId) break;
    runId = await redirectMessage(store.sql, message.id, runId, latest);
  }
  return false;
}
