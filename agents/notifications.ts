// The types of the config's `on`: what a project can be notified of, and what its handlers receive.
import type { Failure } from '../core/failure.ts';
import type { Pending } from '../core/pending.ts';
import type { Usage } from '../core/usage.ts';
import type { Json } from '../util/json.ts';
import type { AnyContext, RunInfo } from './tool.ts';

/** How an approval or a question ended. */
type Closing<Outcome> = {
  /** `replaced`: another request about the same call took its place. `cancelled`: the run stopped. */
  outcome: Outcome | 'rejected' | 'expired' | 'replaced' | 'cancelled';
  /** Who ended the wait. */
  by?: string;
  /** Why it was rejected. */
  reason?: string;
};

/** What each type of notification holds. */
export interface NotificationData {
  /** A run waits for an approval. */
  approval_requested: { approval: Pending };
  /** A run no longer waits for an approval. `edit` is the input that the approver gave in place of the model's. */
  approval_closed: { approval: Pending; edit?: Json } & Closing<'approved'>;
  /** A run waits for the answer to a question, or for a memory key. `request.kind` says which. */
  response_requested: { request: Pending };
  /** A run no longer waits for an answer or a memory key. */
  response_closed: { request: Pending } & Closing<'answered'>;
  /** A tool call started, and nobody can tell whether it took effect. `message` is what the model was told. */
  outcome_unknown: { call: string; tool: string; input: Json; message: Json };
  /** A flow waits because its code no longer agrees with its log. `message` says which call differs. */
  flow_diverged: { message: string };
  /** A run or a subagent has ended. */
  run_ended: { steps: number; usage: Usage } & (
    | { state: 'completed'; output: Json }
    | { state: 'failed' | 'cancelled' | 'terminated'; failure: Failure }
  );
}

export const NOTIFICATION_TYPES = [
  'approval_requested',
  'approval_closed',
  'response_requested',
  'response_closed',
  'outcome_unknown',
  'flow_diverged',
  'run_ended',
] as const satisfies (keyof NotificationData)[];

/** The name of a handler in the config's `on`. */
export type NotificationType = keyof NotificationData;

/** The first argument of a handler in `on`. Without a type argument, it is any notification: switch on `type`. */
export type Notification<Type extends NotificationType = NotificationType> = {
  [Each in Type]: NotificationData[Each] & {
    /** What happened. The other fields depend on it. */
    type: Each;
    /** The same at every delivery of this notification, and for no other. Use it to recognise a repeat. */
    id: string;
    /** When it happened, in milliseconds since 1970. */
    at: number;
    /** The dashboard's page for the request, or else for the run. It starts with the config's `dashboardUrl`. */
    link: string;
  };
}[Type];

/** The second argument of a handler in `on`: the run or subagent that the notification is about. */
export interface NotificationContext extends RunInfo {
  /** The `context` that the run was started with, before the agent's schema has parsed it. Default `{}`. */
  context: AnyContext;
  /** The id of the agent that the run was started with. */
  agent: string;
  /** The id of the top-level run. Pass it to `client.get` to decide a request. */
  root: string;
  /** For a subagent, the id of the run that started it. */
  parent?: string;
  /** Aborts when the handler has taken a minute, or its worker stops. The notification is then delivered again. */
  signal: AbortSignal;
}

/** Runs on a worker, at least once for each notification. If it throws, it is called again later. */
export type NotificationHandler<Type extends NotificationType = NotificationType> = (
  event: Notification<Type>,
  run: NotificationContext,
) => unknown;

/** The config's `on`. */
export type NotificationHandlers = { [Type in NotificationType]?: NotificationHandler<Type> };

/** How long a handler may take. */
export const HANDLER_MS = 60_000;

export const typesIn = (on?: NotificationHandlers) => NOTIFICATION_TYPES.filter((type) => on?.[type]);
