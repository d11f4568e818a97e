// A user's own Temporal worker and client, beside Perdure's.
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from '@temporalio/worker';
import { installRuntime } from '../../workers/runtime.ts';
import { afterTest, temporalServer, unique } from './engine.ts';

let bundle;

/** `notes` has the input of each start of the workflow `ship`. `dataConverter` has to have a failure converter. */
export async function ownWorker({ activities = {}, dataConverter } = {}) {
  installRuntime();
  // One bundle serves every test. Its failure converter reads the default one's failures too.
  const workflowBundle = await (bundle ??= bundleWorkflowCode({
    workflowsPath: join(import.meta.dirname, 'own-workflows.ts'),
    failureConverterPath: join(import.meta.dirname, '../../engine/encryption/failures.ts'),
    logger: new DefaultLogger('ERROR'),
  }));
  const [taskQueue, notes] = [unique('own'), []];
  const connection = await NativeConnection.connect({ address: (await temporalServer()).address });
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle,
    dataConverter,
    maxHeartbeatThrottleInterval: 100,
    activities: { note: async (input) => void notes.push(input), ...activities },
  });
  const running = worker.run();
  const stop = () => (worker.getState() === 'RUNNING' && worker.shutdown(), running);
  afterTest(() => stop().then(() => connection.close()));
  const temporal = new Client({ connection, dataConverter });
  const start = (type, args, more) => temporal.workflow.start(type, { workflowId: unique(), taskQueue, args, ...more });
  return { taskQueue, notes, temporal, start, stop, code: workflowBundle.code };
}
