/** Why a run did not complete. */
export type FailureCode =
  | 'step_limit'
  | 'tool_call_limit'
  | 'time_limit'
  | 'budget_limit'
  | 'quota_exceeded'
  | 'model_error'
  | 'model_refused'
  | 'invalid_input'
  | 'invalid_output'
  | 'rejected'
  | 'blocked'
  | 'hook_error'
  | 'flow_error'
  | 'conflict'
  | 'store_behind'
  | 'cancelled'
  | 'terminated'
  | 'internal_error';

/** Why a run did not complete. */
export type Failure = { code: FailureCode; message: string };

export const CANCELLED: Failure = { code: 'cancelled', message: 'The run was cancelled.' };

/**
 * Whether a reply with this fault ends the run at once, instead of being asked for again. It stays out of the
 * conversation.
 */
export function isFinal({ code }: Failure): boolean {
  return code === 'model_refused' || code === 'hook_error';
}
