// How the workflow calls its activities.
import {
  type ActivityOptions,
  ApplicationFailure,
  patched,
  proxyActivities,
  proxyLocalActivities,
  type RetryPolicy,
  rootCause,
  TemporalFailure,
} from '@temporalio/workflow';
import type { Failure, FailureCode } from '../core/failure.ts';
import { isDue } from '../core/flow.ts';
import type { OpenCall, State } from '../core/state.ts';
import type { Activities, ActivityCall } from './contract.ts';

// Retries have no limit, because a worker or the store may be down for any time. Models and tools do their own
// retrying.
const retry: RetryPolicy = { initialInterval: 1000, maximumInterval: 10_000 };

/**
 * False only while the workflow replays a history of format 1. The call leaves a marker in the history, which also
 * stops workers of that release from taking the run.
 */
export const followsCurrentRules = () => patched('format-2');

/** For work that may take all of the run's `time`. A dead worker is noticed by its missing heartbeat. */
export function longActivities(summary: string, time: number, more?: ActivityOptions): Activities {
  const options: ActivityOptions = {
    startToCloseTimeout: time + 60_000,
    heartbeatTimeout: 8000,
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
  };
  return proxyActivities<Activities>({ ...options, ...more, summary, retry });
}

/** For one write to the store. */
export function shortActivities(summary: string): Activities {
  return proxyActivities<Activities>({ summary, retry, startToCloseTimeout: 10_000 });
}

/**
 * Local activities must not append to the log: they run again if Temporal rejects the workflow task that they ran in.
 */
export function localActivities(summary: string, maximumAttempts?: number): Activities {
  return proxyLocalActivities<Activities>({
    summary,
    // Each retry adds to the history, so the pauses grow long during an outage.
    retry: { initialInterval: 1000, backoffCoefficient: 1.25, maximumInterval: 600_000, maximumAttempts },
    // Each local activity has a shorter timeout of its own.
    startToCloseTimeout: '20 minutes',
    localRetryThreshold: 1000,
  });
}

/** What the activity of an open call is told about it. Only one that `carries` the outbox knows all of a flow's results. */
export function activityCall(state: State, open: OpenCall, carries = false): ActivityCall {
  const { id, name, input, parsed, doubt, granted } = open;
  const call: ActivityCall = { id, name, input, parsed, doubt, granted };
  if (state.flow) {
    const isAlone = carries && state.calls.length === 1 && !isDue(state) && !state.flow.end;
    call.ofFlow = { key: open.flow?.key, isAlone, diverged: state.flow.diverged !== undefined };
  }
  return call;
}

/** An error that did not come from Temporal is a bug here, and has to fail the workflow task. */
export function rethrowBugs(error: unknown): asserts error is TemporalFailure {
  if (!(error instanceof TemporalFailure)) throw error;
}

/** Why an activity or a child workflow failed. */
export function failureOf(error: unknown): Failure {
  rethrowBugs(error);
  const cause = error instanceof ApplicationFailure ? error : error.cause;
  const code = cause instanceof ApplicationFailure && cause.nonRetryable ? cause.type : undefined;
  return { code: (code as FailureCode | undefined) ?? 'internal_error', message: rootCause(error) ?? error.message };
}

export function fail({ code, message }: Failure, ...details: unknown[]): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, code, ...details);
}
