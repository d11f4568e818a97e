// The types that every client takes and returns. `perdure`, `perdure/client` and `perdure/remote` all export them.
export type { ModelRequest } from '../agents/adapter.ts';
export type { ErrorCode } from '../agents/errors.ts';
export type { Failure, Outcome, Pending, RunEvent, Simulated, Source } from '../core/events.ts';
export type { Feedback, FeedbackKind, FeedbackOptions } from '../core/feedback.ts';
export type { LimitOptions, Limits } from '../core/limits.ts';
export type { FileData, Message, ToolCall, ToolResult, ToolSchema } from '../core/messages.ts';
export type { RunResult, RunState, Step } from '../core/run.ts';
export type { Figures, Period, Stats, StatsFilter, Timing } from '../core/stats.ts';
export type { Usage } from '../core/usage.ts';
export type { Duration } from '../util/duration.ts';
export type { Json, JsonObject } from '../util/json.ts';
export type { Moment } from '../util/time.ts';
export type * from './backend.ts';
export type { Client } from './client.ts';
export type { Run } from './run.ts';
export type * from './summaries.ts';
