import { Runtime } from '@temporalio/worker';
import type { Environment } from '../activities/environment.ts';
import { logging } from '../activities/telemetry/logs.ts';
import { counting } from '../activities/telemetry/metrics.ts';
import type { Tracing } from '../activities/telemetry/tracing.ts';
import { WatchedLog } from '../activities/telemetry/watch.ts';
import type { Telemetry } from '../agents/config.ts';
import { PerdureError } from '../agents/errors.ts';
import { notice } from './runtime.ts';

const PEERS = ['api', 'sdk-trace', 'resources', 'exporter-trace-otlp-http'].map((name) => `@opentelemetry/${name}`);

/** Makes `env` report what the settings ask for. */
export async function instrument(env: Environment, { traces, content, metricsPort, jsonLogs }: Telemetry) {
  const tracing = traces ? await loadTracing(env, content ?? false) : undefined;
  const watchers = [
    tracing?.watch,
    metricsPort && counting(Runtime.instance().metricMeter),
    jsonLogs && logging(notice),
  ];
  const wanted = watchers.filter((watcher) => typeof watcher === 'function');
  if (wanted.length > 0) env.store = { ...env.store, log: new WatchedLog(env.store, wanted) };
  if (tracing) env.callModel = tracing.models(env.callModel);
  return tracing;
}

async function loadTracing(env: Environment, content: boolean): Promise<Tracing> {
  const loaded = await import('../activities/telemetry/tracing.ts').catch((error: NodeJS.ErrnoException) => {
    if (!error.code?.endsWith('MODULE_NOT_FOUND')) throw error;
    throw new PerdureError('invalid_config', `telemetry.traces needs OpenTelemetry: npm install ${PEERS.join(' ')}`);
  });
  return new loaded.Tracing(env, content);
}
