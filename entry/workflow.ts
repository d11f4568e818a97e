export * from '../client/workflow.ts';
export type { Pending } from '../core/pending.ts';
export type { RunResult, RunStatus, Signals } from '../core/run.ts';
