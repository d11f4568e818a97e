// What the HTTP server and its client share. Nothing here depends on Node.
import type { ErrorCode } from '../../agents/errors.ts';

/** Who an HTTP request comes from. */
export type Caller = {
  /** The user's id. A caller with the server's API key has none, and may do everything. */
  user?: string;
  /** The user's tenant. */
  tenant?: string;
  /** The user's roles. */
  roles?: string[];
  /** The ids of the agents that the user may start, if not all. */
  agents?: string[];
  /** Whether the caller may decide the approvals that ask for no role. */
  approver: boolean;
  /** Whether the caller sees all runs, sessions and memories in their tenant. */
  admin: boolean;
};

/** `retryAfter` is in milliseconds, and is set when a quota refuses a start. */
export type ErrorBody = { error: { code: ErrorCode; message: string; run?: string; retryAfter?: number } };

/** An idle event stream sends a comment this often, to show that the connection is alive. */
export const KEEP_ALIVE_MS = 15_000;

/**
 * Whether the caller has the API key, or is an admin outside any tenant. Only they work with evals, and see the server's
 * own addresses and files. A tenant's admin is a customer.
 */
export const isOperator = (caller?: Caller) => Boolean(caller?.admin) && caller?.tenant === undefined;
