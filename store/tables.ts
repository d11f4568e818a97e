// The store's tables as types. The tables themselves are created in `migrations/`. Times are milliseconds since 1970.
import type { Generated } from 'kysely';
import type { NotificationType } from '../agents/notifications.ts';
import type { FailureCode } from '../core/failure.ts';
import type { Pending } from '../core/pending.ts';
import type { RunState } from '../core/run.ts';
import type { Encoded } from './encryption/codec.ts';

export interface Tables {
  /**
   * Small named values about the whole store.
   * - `key`: the value's name, such as `version`.
   * - `value`: its text.
   */
  meta: { key: string; value: string };
  /** One row for each session. */
  sessions: {
    /** The name that the caller gave the session, after its tenant if it has one. See `sessionKey`. */
    id: string;
    /** The customer that the session belongs to. */
    tenant: string | null;
    /** The only user who may use the session, if it has one. */
    user: string | null;
    /** Random, so that a session which is deleted and made again shares nothing with the old one. */
    scope: string;
    /** How many runs have joined. `SessionRow` calls this `runs`. */
    turns: number;
    /** The number of runs at the last `clear`. The model no longer sees those runs. */
    cleared: number;
    /** The id of the eval whose runs the session holds. No other run may join it. */
    eval: string | null;
    /** When the session was created. */
    created_at: number;
    /** When a run last joined. */
    updated_at: number;
  };
  /** One row for each run, subagents included. It holds the run's current state, and is updated with each append. */
  runs: {
    /** The run's id, which is also its Temporal workflow id. */
    id: string;
    /** The id of the run at the top of its tree of subagents. A root run has its own id here. */
    root: string;
    /** The id of the run that started this subagent. Null for a root run. */
    parent: string | null;
    /** The agent's id. */
    agent: string;
    /** The user that the run acts for. */
    user: string | null;
    /** The customer that the run belongs to. */
    tenant: string | null;
    /** The `context` that it was started with. It is kept out of the log, which the run's user can read. */
    context: Encoded | null;
    /** The session's key. `sessionOf` gives its name. */
    session: string | null;
    /** A root run's position in its session, from 1. `RunRow` calls this `position`. */
    turn: number | null;
    /** The scope that owns its blobs: its session's, or else its root run's. */
    scope: string;
    /** A hash of the arguments that it was started with, to recognise a repeated start. */
    fingerprint: string;
    /** A short preview of its input, for lists. */
    title: Encoded;
    /** A root run's input while it is queued. Null once its first event holds the input. */
    input: Encoded | null;
    /** A `Source`: the run that it forks or retries, and who started it. Empty for a fork made by release 0.1.0. */
    source: Encoded | null;
    /** A `Subscription` as JSON, if its project has handlers in `on`. */
    subscription: string | null;
    /** The id of the eval that it is part of. Its tools then have no effect, and lists and figures leave it out. */
    eval: string | null;
    /** The position of its row in `eval_tries`. */
    eval_try: number | null;
    /** In a backtest, the id of the stored run that it was made from. */
    eval_source: string | null;
    /** A `SavedCase`, if someone has saved the run as a case for evals. */
    saved_case: Encoded | null;
    /** 1 once Temporal has accepted a request to cancel it. */
    cancelled: 0 | 1;
    /** 1 once it has had feedback. Other runs need no look-up in `feedback`. */
    rated: 0 | 1;
    /** Whether it is queued, running or waiting, or how it ended. */
    status: RunState;
    /** The status that it had when the next four columns were set. If `status` differs, `recount` has to set them. */
    counted: RunState | '';
    /** Its failure code, if it failed or was terminated. */
    failure: FailureCode | null;
    /** The US dollars that it and its subagents have spent. Null if a model has no price. */
    cost: number | null;
    /** The tokens that it and its subagents have used. */
    tokens: number;
    /** The milliseconds from `created_at` to its answer, if it completed. */
    took: number | null;
    /** 1 while it has been told to stop and has not ended yet. */
    stopping: 0 | 1;
    /** How many approvals and answers it and its subagents wait for. */
    pending: number;
    /** The `State` that results from all its events so far. */
    state: Encoded;
    /** The id of its first event. Null until it starts. */
    first: string | null;
    /** The id of its latest event. */
    head: string | null;
    /** The id of the oldest event that its model sees. Null means the whole conversation. */
    since: string | null;
    /** On a root run, the last `events.seq` given out in its tree. */
    seq: number;
    /** The id of its first Temporal execution. */
    origin: string;
    /** The id of the Temporal execution that appended last. */
    writer: string;
    /** The ids of the latest executions that may no longer append, separated by spaces. */
    retired: string;
    /** When it was queued. */
    created_at: number;
    /** When it last appended an event. */
    updated_at: number;
  };
  /**
   * The log.
   * - `root`: the id of the root run.
   * - `seq`: the event's order among those of the root run and its subagents, from 1. Events that a fork copied are
   *   negative.
   * - `id`: a hash, made by `link`.
   * - `parent`: the id of the previous event in the conversation.
   * - `run`: the id of the run that the event belongs to.
   * - `data`: the event.
   */
  events: { root: string; seq: number; id: string; parent: string | null; run: string; data: Encoded };
  /**
   * Large values, which events only refer to.
   * - `scope`: the scope that owns the value.
   * - `id`: a hash of the value.
   * - `data`: the value.
   * - `created_at`: when it was saved.
   */
  blobs: { scope: string; id: string; data: Encoded; created_at: number };
  /** One row for each tool call that has been started, so that a retry does not run the call twice. */
  claims: {
    /** The call's id. */
    call: string;
    /** The id of the root run. */
    root: string;
    /** The events that report the call's result. Null while there is no result. */
    outcome: Encoded | null;
    /** A result that arrived after the call already had an outcome. */
    late: Encoded | null;
    /** How often the call has been started. */
    starts: Generated<number>;
  };
  /**
   * The tools that need a person's approval before they run again, because an earlier call may have taken effect.
   * - `scope`: the scope in which that holds.
   * - `tool`: the tool's name.
   * - `data`: a `Doubt`.
   */
  doubts: { scope: string; tool: string; data: Encoded };
  /** The approvals and questions that runs have put to people. */
  requests: {
    /** The request's id. A call's approval and its question share one id, so `kind` is part of the key. */
    id: string;
    /** What is asked for. */
    kind: Pending['kind'];
    /** The id of the root run. */
    root: string;
    /** The id of the run that asks. */
    run: string;
    /** The run's tenant. */
    tenant: string | null;
    /** A hash of the name of the person who decided. */
    decider: string | null;
    /** When the request was made, or when it ended. */
    updated_at: number;
    /** A `SentDecision`, until a worker has carried the decision out. */
    sent: Encoded | null;
    /** A `RequestData`. */
    data: Encoded;
  };
  /** The tool errors and the requests for approval in the log, for the statistics. */
  incidents: {
    /** The id of the root run. */
    root: string;
    /** What happened. */
    kind: 'tool_error' | 'approval';
    /** The id of the call, or of the request. */
    id: string;
    /** The root run's agent. */
    agent: string;
    /** The root run's tenant. */
    tenant: string | null;
    /** The root run's `eval`. */
    eval: string | null;
    /** The root run's `created_at`. */
    started_at: number;
    /** For a tool error, the tool's name. */
    tool: string | null;
    /** The time of the error or the request. */
    at: number;
    /** For an approval, the milliseconds until it was decided or expired. */
    waited: number | null;
  };
  /** What people thought of runs. Each person has at most one row for a run. */
  feedback: {
    /** The id of the root run. */
    root: string;
    /** Who gave it, or `''` for nobody. */
    user: string;
    /** The run's tenant. */
    tenant: string | null;
    /** From 0 to 1. */
    score: number;
    /** What they wrote. */
    comment: Encoded | null;
    /** When it was given or last changed. */
    created_at: number;
  };
  /** The notifications that no handler in the config's `on` has accepted yet. */
  notifications: {
    /** A hash of the event that caused it. Handlers get this id. */
    id: string;
    /** The task queue whose workers deliver it. */
    queue: string;
    /** The handler's name. */
    type: NotificationType;
    /** The id of the root run. */
    root: string;
    /** The id of the run that it is about. */
    run: string;
    /** Its `NotificationData`, and the event's time. */
    data: Encoded;
    /** When it was queued. */
    created_at: number;
    /** When a worker may take it: after a pause between attempts, or another worker's lease. Null once given up. */
    due_at: number | null;
    /** How often it has been taken. */
    attempts: number;
    /** Why the last attempt failed. */
    error: Encoded | null;
  };
  /**
   * The messages that were sent to a run with an id, to recognise repeats.
   * - `id`: a hash of the run's id and the id that the sender gave.
   * - `root`: the id of the root run.
   * - `seq`: the root run's `seq` at the time of sending. The message's event comes later.
   * - `execution`: the Temporal execution that the message is sent to.
   * - `data`: a hash of the text.
   */
  messages: { id: string; root: string; seq: number; execution: string; data: Encoded };
  /**
   * What is remembered about users.
   * - `user`, `tenant`: whose memory it is.
   * - `id`: the memory's id.
   * - `data`: its text.
   * - `created_at`: when it was added.
   * - `updated_at`: when it was last changed.
   */
  memories: { user: string; tenant: string | null; id: string; data: Encoded; created_at: number; updated_at: number };
  /**
   * The tool calls that have changed a user's memories, so that a repeated call changes nothing.
   * - `run`: the run's id.
   * - `call`: the call's id.
   */
  memory_writes: { run: string; call: string };
  /**
   * What a user or a tenant has used in the current period. Erasure leaves these rows.
   * - `owner`: a hash of the user or tenant.
   * - `period`: the period's length.
   * - `ends_at`: when the period ends.
   * - `runs`, `tokens`, `cost`: what has been used.
   */
  quota_counts: { owner: string; period: number; ends_at: number; runs: number; tokens: number; cost: number };
  /**
   * The starts that have been counted, so that none counts twice. A row is needed until its run leaves the queue.
   * - `owner`: as in `quota_counts`.
   * - `run`: the run's id.
   * - `created_at`: when it was counted.
   */
  quota_starts: { owner: string; run: string; created_at: number };
  /**
   * The model calls that are under way and count against a quota.
   * - `owner`: as in `quota_counts`.
   * - `id`: a random id of the call.
   * - `expires_at`: when the row stops counting, unless its worker renews it.
   * - `tokens`, `cost`: the most that the call is expected to use.
   */
  quota_reservations: { owner: string; id: string; expires_at: number; tokens: number; cost: number };
  /**
   * One row for each time that an evaluation was run.
   * - `id`: its id, which is also that of its flow's run.
   * - `name`: the evaluation's name.
   * - `has_tenants`: 1 if any of its cases has a tenant.
   * - `created_at`: when it started.
   * - `plan`: an `EvalPlan`.
   * - `totals`: its `EvalTotals`, once it has ended.
   */
  evals: { id: string; name: string; has_tenants: 0 | 1; created_at: number; plan: Encoded; totals: Encoded | null };
  /** One row for each repeat of each case of an eval. */
  eval_tries: {
    /** The eval's id. */
    eval: string;
    /** The try's position in the eval, from 1. */
    position: number;
    /** The case's user. */
    user: string | null;
    /** The case's tenant. */
    tenant: string | null;
    /** In a backtest, the id of the stored run. */
    source: string | null;
    /** The id of the try's first run. */
    root: string;
    /** A `Try`. */
    data: Encoded;
    /** Its `EvalResult`, once it has one. */
    result: Encoded | null;
  };
  /**
   * The Temporal namespaces that this store's workers have served.
   * - `id`: the namespace's UUID.
   * - `first_used`: when its first worker started.
   * - `last_used`: when a worker last reported that it serves the namespace.
   */
  namespaces: { id: string; first_used: number; last_used: number };
  /**
   * Cached views of the log.
   * - `key`: the view's name.
   * - `scope`: the scope that it is deleted with.
   * - `data`: the view.
   */
  snapshots: { key: string; scope: string; data: Encoded };
  /**
   * Markers of what has been deleted.
   * - `run`: a hash of a deleted run's id, or of a deleted session's scope.
   * - `created_at`: when it was deleted.
   */
  tombstones: { run: string; created_at: number };
}

/** Tables whose rows need not survive a crash. */
export interface LiveTables {
  /**
   * Streamed text and tool progress, on their way to readers.
   * - `id`: the delta's order.
   * - `root`: the id of the root run.
   * - `source`: the step or the tool call that it comes from.
   * - `data`: a `Delta`.
   * - `created_at`: when it was written.
   */
  deltas: { id: Generated<number>; root: string; source: string; data: Encoded; created_at: number };
  /**
   * The leases of workers on tool calls.
   * - `id`: a random id of the worker.
   * - `calls`: the ids of the calls that it is running, separated by spaces.
   * - `seen_at`: when it last renewed this row, by the database's clock.
   */
  workers: { id: string; calls: string; seen_at: number };
}
