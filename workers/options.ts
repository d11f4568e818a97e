// The options of Temporal's worker: Perdure's defaults, and what an application may add to them.
import type { WorkerInterceptors, WorkerOptions } from '@temporalio/worker';
import type { TemporalSettings } from '../agents/config.ts';
import { PerdureError } from '../agents/errors.ts';
import { present } from '../util/json.ts';
import type { StartWorkerOptions } from './worker.ts';

const SLOTS: Partial<WorkerOptions> = {
  // Activities mostly wait, on a model or on another service.
  maxConcurrentActivityTaskExecutions: 1000,
  maxConcurrentLocalActivityExecutions: 1000,
  maxConcurrentWorkflowTaskExecutions: 200,
};

const TUNING: Partial<WorkerOptions> = {
  maxCachedWorkflows: 1000,
  // With the heartbeat timeout, this is how long a run stands still after its worker dies.
  stickyQueueScheduleToStartTimeout: '2s',
  maxHeartbeatThrottleInterval: '1s',
};

const OWN_WORKFLOWS =
  "This worker runs Perdure's workflows alone. Run yours on a worker and a task queue of their own.";
const VERSIONED = "Give startWorker's own buildId, or leave that out.";
/** Options that would break the worker or disagree with its client, each with what to do instead. */
const REFUSED: Partial<Record<keyof WorkerOptions, string>> = {
  connection: 'Set temporal.address in the config.',
  namespace: 'Set temporal.namespace in the config.',
  taskQueue: 'Set taskQueue in the config.',
  dataConverter: 'Set encryptionKey or temporal.payloadCodecs in the config, so that clients use them too.',
  workflowsPath: OWN_WORKFLOWS,
  workflowBundle: OWN_WORKFLOWS,
  bundlerOptions: OWN_WORKFLOWS,
};

/** The application's options over Perdure's defaults, and its activities beside Perdure's. */
export function workerOptions(
  { temporal = {}, buildId }: StartWorkerOptions,
  own: object,
  settings: TemporalSettings = {},
): Partial<WorkerOptions> {
  const given = present(temporal);
  const refusals = {
    ...REFUSED,
    ...(buildId && { workerDeploymentOptions: VERSIONED, useVersioning: VERSIONED }),
    ...(given.enableNonLocalActivities === false && {
      enableNonLocalActivities: 'Models and tools run as activities.',
    }),
  };
  for (const [name, advice] of Object.entries(refusals)) {
    if (name in given) throw new PerdureError('invalid_config', `startWorker cannot take temporal.${name}. ${advice}`);
  }
  const clash = Object.keys(given.activities ?? {}).find((name) => Object.hasOwn(own, name));
  if (clash)
    throw new PerdureError('invalid_config', `Perdure has an activity named "${clash}". Give yours another name.`);

  return {
    ...TUNING,
    // Temporal refuses a tuner beside a number of slots.
    ...(!given.tuner && SLOTS),
    // The SDK stalls a local activity whose workflow has no room in the cache.
    ...(!given.tuner && given.maxCachedWorkflows === 0 && { maxConcurrentWorkflowTaskExecutions: 1 }),
    ...given,
    activities: { ...given.activities, ...own },
    sinks: { ...settings.sinks, ...given.sinks },
    interceptors: joined(settings.interceptors ?? {}, given.interceptors),
  };
}

/** The config's interceptors come before those of this one worker. */
function joined({ client, activity }: NonNullable<TemporalSettings['interceptors']>, own: WorkerInterceptors = {}) {
  const both = <T>(first?: T[], second?: T[]) => [...(first ?? []), ...(second ?? [])];
  const workflow = own.client?.workflow;
  return {
    ...own,
    activity: both(activity, own.activity),
    client: {
      ...own.client,
      // The SDK also takes an older form, which is not a list.
      workflow: workflow && !Array.isArray(workflow) ? workflow : both(client?.workflow, workflow),
      schedule: both(client?.schedule, own.client?.schedule),
    },
  };
}
