// Puts a worker together from Temporal's SDK, the activities and the workflow bundle.
import { NativeConnection, Worker } from '@temporalio/worker';
import { createWorkerContext } from '../activities/context.ts';
import { createActivities } from '../activities/index.ts';
import { modelsOf } from '../agents/agent.ts';
import type { Config } from '../agents/config.ts';
import { DirectClient } from '../client/direct/client.ts';
import type { Connect } from '../engine/connection.ts';
import type { Engine } from '../engine/engine.ts';
import { keepPruned } from '../engine/prune.ts';
import { registerSecrets } from '../engine/secrets.ts';
import { processIdentity } from '../engine/temporal/pollers.ts';
import { identityOf, refuseOtherProject } from '../engine/temporal/project.ts';
import { preload } from '../integrations/models/index.ts';
import { SEARCH_ATTRIBUTES } from '../workflows/contract.ts';
import { bundleWith, workflowBundle } from './bundle.ts';
import { versioning } from './deploy/versions.ts';
import { ownKeys } from './keys.ts';
import { workerOptions } from './options.ts';
import { packageNameOf } from './package-name.ts';
import { installRuntime } from './runtime.ts';
import { LeanWorker } from './sandbox.ts';
import { keepSealing } from './sealing.ts';
import { surviveStrayErrors } from './stray-errors.ts';
import { closeToolkits } from './toolkits.ts';
import type { Hosting, RunningWorker, StartWorkerOptions } from './worker.ts';

export function workerConnection({ telemetry }: Config): Connect {
  return ({ connection, embedded }) => {
    // Installed only now, since a runtime that no connection has used keeps the process alive.
    installRuntime(telemetry);
    return NativeConnection.connect({ ...connection, ...(embedded && { grpcCompression: { codec: 'none' } }) });
  };
}

export async function runWorker(
  opened: Engine,
  config: Config,
  options: StartWorkerOptions,
  hosting: Hosting,
): Promise<RunningWorker> {
  const { store, catalog, temporal, namespace, dataConverter, workflowModules } = opened;
  const { buildId } = options;
  registerSecrets(ownKeys(config, opened));
  const taskQueue = (await hosting.chooseQueue?.(temporal)) ?? opened.taskQueue;
  // With a build id, an eager start would give this worker the run even when another build is the current one.
  const engine = { ...opened, taskQueue, ownWorker: true, eagerStart: !buildId };
  const packageName = packageNameOf(config.root);
  if (!hosting.chooseQueue) await refuseOtherProject(engine, packageName);

  const tracing =
    config.telemetry && (await (await import('./telemetry/index.ts')).startTelemetry(store, config.telemetry));
  const cap = config.concurrency && (await import('./concurrency.ts')).concurrencyCap(config.concurrency);
  const notifying = store.notifications.own && (await import('./notifications/index.ts'));
  // Quotas come first, so that a call which waits for its quota does not take up a place under the cap.
  const metering = config.quotas && (await import('../activities/model/quotas.ts')).quotaMiddleware(engine);
  const middleware = [metering, cap, tracing].filter((layer) => layer !== undefined);
  const traits = {
    indexed: await hasSearchAttributes(engine),
    discreet: dataConverter && true,
    ...(hosting.unattended && { unattended: true }),
  };
  const shared = createWorkerContext({ store, catalog, root: config.root, quotas: config.quotas, traits, middleware });
  const activities = createActivities(shared);
  // Loads the providers' SDKs now, so that the first step does not wait for them.
  void catalog
    .list()
    .then((agents) => Promise.all(agents.flatMap(modelsOf).map(preload)))
    .catch(() => {});
  // The lean sandbox is only for Perdure's own code.
  const hasUserCode = workflowModules.length > 0;
  const worker = await (options.sandbox === 'sdk' || hasUserCode ? Worker : LeanWorker).create({
    ...workerOptions(options, activities, config.temporal),
    connection: temporal.connection as NativeConnection,
    namespace,
    taskQueue,
    dataConverter,
    identity: identityOf(options.temporal?.identity ?? processIdentity(), engine, packageName),
    workflowBundle: await (hasUserCode
      ? bundleWith(workflowModules, dataConverter?.failureConverterPath)
      : workflowBundle(dataConverter && 'encrypted')),
    ...(buildId && { workerDeploymentOptions: versioning(taskQueue, buildId) }),
  });

  const survive = hosting.survive ?? (options.surviveToolErrors && 'tools');
  if (survive) surviveStrayErrors(survive, catalog);
  const stopPruning = keepPruned(engine, config);
  const stopSealing = keepSealing(engine);
  const stopNotifying = notifying?.keepNotifying(engine, config, store.notifications.own!);
  const stopped = worker
    .run()
    // A call that started early may still be running for an activity on another worker.
    .finally(() => Promise.allSettled(shared.running.values()))
    .finally(stopPruning)
    .finally(stopSealing)
    .finally(stopNotifying)
    .finally(() =>
      Promise.allSettled([closeToolkits(catalog), shared.resolver.close(), tracing?.close()]).then(() =>
        engine.close(),
      ),
    );
  const stop = () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    return stopped;
  };
  return { client: new DirectClient({ ...engine, close: stop }), stop, stopped };
}

/** Setting an attribute that the server lacks would stall every run. A query for it is allowed on any server. */
async function hasSearchAttributes({ embedded, temporal }: Engine): Promise<boolean> {
  const query = Object.values(SEARCH_ATTRIBUTES).map((name) => `${name} = ""`);
  return embedded || temporal.workflow.count(query.join(' AND ')).then(Boolean, () => false);
}
