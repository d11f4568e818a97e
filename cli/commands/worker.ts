import { constants } from 'node:os';
import type { Engine } from '../../client/direct/engine.ts';
import { type Phase, serveHealth } from '../../workers/health.ts';
import { installRuntime, notice } from '../../workers/runtime.ts';
import { startWorker } from '../../workers/worker.ts';
import { command, UsageError } from '../command.ts';

export default command({
  options: {
    'health-port': { type: 'string', value: 'PORT', help: 'Serve /live and /ready' },
    'metrics-port': { type: 'string', value: 'PORT', help: 'Serve /metrics for Prometheus' },
  },
  async run({ flags, config }) {
    const healthPort = portOf(flags['health-port'], '--health-port');
    const metricsPort = portOf(flags['metrics-port'], '--metrics-port');
    const own = await config();
    const telemetry = { ...own.telemetry, ...(metricsPort && { metricsPort }), ...(flags.json && { jsonLogs: true }) };
    installRuntime(telemetry);

    let phase: Phase = 'starting';
    const health = healthPort === undefined ? undefined : await serveHealth(healthPort, () => phase);
    try {
      const worker = await startWorker({ ...own, telemetry });
      const { engine } = worker.client.backend;
      phase = engine;
      onStopSignal(() => {
        phase = 'stopping';
        notice('Stopping when the tools under way have finished. Signal again to stop at once.');
        worker.stop().catch(() => 'reported below');
      });
      await announce(engine, health?.port);
      await worker.stopped;
      notice('Stopped.');
    } finally {
      health?.close();
    }
    // A pool or a timer that a tool left open must not keep a stopped worker alive.
    setTimeout(() => process.exit(), 1000).unref();
  },
});

function portOf(text: string | undefined, flag: string): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new UsageError(`${flag} takes a port number, not "${text}".`);
}

function onStopSignal(stop: () => void): void {
  let isStopping = false;
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.on(signal, () => {
      if (isStopping) process.exit(128 + constants.signals[signal]);
      isStopping = true;
      stop();
    });
  }
}

async function announce({ connection, namespace, taskQueue, store, catalog }: Engine, healthPort?: number) {
  const server = `${connection.address}${connection.tls ? ' over TLS' : ''}`;
  const agents = (await catalog.list()).map(({ id }) => id).join(', ') || 'none';
  notice(
    `Connected to ${server}, namespace ${namespace}, task queue ${taskQueue}, ${store.sql.kind} store ${store.id}.`,
  );
  if (healthPort) notice(`Health checks are on port ${healthPort}.`);
  notice(`Ready. Agents: ${agents}.`);
}
