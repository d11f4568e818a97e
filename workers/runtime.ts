import { DefaultLogger, type LogEntry, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { messageOf } from '../agents/errors.ts';

/** Sets up Temporal's runtime for this process, unless the application has. */
export function installRuntime(): void {
  try {
    Runtime.install({
      logger: new DefaultLogger('WARN', write),
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
      },
      // Whoever starts a worker decides what a signal does.
      shutdownSignals: [],
    });
  } catch (error) {
    if (!(error instanceof Error && error.name === 'IllegalStateError')) throw error;
  }
}

function write({ message, meta = {} }: LogEntry): void {
  const { error, workflowId } = meta as { error?: Error & { nonRetryable?: boolean }; workflowId?: string };
  // How a run ended is in its result.
  if (message === 'Workflow failed' || error?.nonRetryable) return;
  const line = [workflowId, message, error && messageOf(error)].filter(Boolean).join(': ');
  process.stderr.write(`perdure: ${line.replace(/\p{Cc}+/gu, ' ')}\n`);
}
