// A stack of Perdure's own frames says nothing about a missing key, or a server that is down.
import { isMainThread } from 'node:worker_threads';
import { type ErrorCode, hasCode } from '../agents/errors.ts';
import { printable } from './terminal/text.ts';

const SETUP_ERRORS: ErrorCode[] = ['invalid_config', 'unavailable', 'model_error'];

/** Has a process that is about to die of such an error print the message alone. */
export function shortenUncaught(): void {
  // A thread's error belongs to its parent.
  if (!isMainThread) return;
  process.off('uncaughtExceptionMonitor', exitBriefly).on('uncaughtExceptionMonitor', exitBriefly);
}

function exitBriefly(error: Error): void {
  const isHandled = process.listenerCount('uncaughtException') > 0 || process.hasUncaughtExceptionCaptureCallback();
  if (isHandled || process.env.PERDURE_DEBUG || !SETUP_ERRORS.some((code) => hasCode(error, code))) return;
  // A monitor that comes after this one has to hear of it too.
  if (process.listeners('uncaughtExceptionMonitor').at(-1) !== exitBriefly) return;
  console.error(printable(error.message));
  process.exit(1);
}
