// What the failure of one of the user's own workflows or activities says about its effect.
import { causesOf, LOST } from '../util/errors.ts';

/**
 * `unstarted`: no worker took the activity. `failed`: the user's code threw an error of its own. `unanswered`: it was cut
 * off, or a request that it sent got no answer, so it may have taken effect.
 */
type CallFailure = { kind: 'unstarted' | 'failed' | 'unanswered'; message: string };

/** An activity uses this file too, so Temporal's failures are told apart by their names and not by their classes. */
type Failure = Error & { type?: string | null; timeoutType?: string };

/** These errors only say which workflow or activity failed. */
const WRAPPERS = ['WorkflowFailedError', 'ChildWorkflowFailure', 'ActivityFailure'];

const UNANSWERED_TYPES = [
  'OutcomeUnknown',
  // Temporal's SDKs fail an activity with these when they interrupt it, or cannot send its result.
  'WorkerShutdown',
  'ActivityPause',
  'ActivityReset',
  'CancelledFailure',
  'PayloadsTooLarge',
  // The classes that `fetch` throws for a broken connection, and for an abort or a timeout.
  'SocketError',
  'DOMException',
];

/** A failure does not keep the `code` of a Node error, so a broken connection is told by its message. */
const BROKEN_CONNECTION = /\b(read|write) E(CONNRESET|CONNABORTED|PIPE|TIMEDOUT)\b|socket hang up/;

export function readFailure(error: Failure): CallFailure {
  const chain: Failure[] = causesOf(error).filter((cause) => cause instanceof Error);
  const causes = chain.filter(({ name }) => !WRAPPERS.includes(name));
  const [first = error] = causes;
  const { message } = first;
  // A workflow may have had other effects before the activity that no worker took.
  const isWorkflow = chain.some(({ name }) => name === 'ChildWorkflowFailure');
  if (!isWorkflow && first.timeoutType === 'SCHEDULE_TO_START') return { kind: 'unstarted', message };
  return { kind: causes.length > 0 && causes.every(isOwnError) ? 'failed' : 'unanswered', message };
}

function isOwnError(cause: Failure): boolean {
  if (cause.name !== 'ApplicationFailure') return false;
  const type = cause.type ?? '';
  return !UNANSWERED_TYPES.includes(type) && !LOST.test(type) && !BROKEN_CONNECTION.test(cause.message);
}
