import type { CommandUnknownOpts } from 'commander';

type Entry = [summary: string, load: () => Promise<{ default: CommandUnknownOpts }>];

/**
 * Every command, with its line in the help. A command's file is loaded only when it is used, which keeps `--help`
 * quick.
 */
export const COMMANDS: Record<string, Entry> = {
  init: ['Make a small working project', () => import('./commands/init.ts')],
  dev: ['Start the server, a worker and the dashboard', () => import('./commands/dev.ts')],
  run: ['Run an agent or a prompt file', () => import('./commands/run.ts')],
  chat: ['Chat with an agent', () => import('./commands/chat.ts')],
  check: ['Find mistakes in the config and the prompt files, and try the models', () => import('./commands/check.ts')],
  runs: ['List runs', () => import('./commands/runs.ts')],
  stats: ['Show runs, failures, cost and times, over time and by agent', () => import('./commands/stats.ts')],
  show: ['Show a run', () => import('./commands/show.ts')],
  approve: ['Let a waiting call run', () => import('./commands/approve.ts')],
  reject: ['Refuse a waiting call', () => import('./commands/reject.ts')],
  respond: ['Answer a tool that the caller runs', () => import('./commands/respond.ts')],
  message: ['Say something to a running agent', () => import('./commands/message.ts')],
  provide: ["Set a key of a run's memory", () => import('./commands/provide.ts')],
  feedback: ['Say how good a run was', () => import('./commands/feedback.ts')],
  cancel: ['Cancel a run', () => import('./commands/cancel.ts')],
  fork: ['Start a new run from a step of an old one', () => import('./commands/fork.ts')],
  delete: ['Erase a run and its subagents', () => import('./commands/delete.ts')],
  forget: ["Erase all of a user's data", () => import('./commands/forget.ts')],
  retry: ['Continue failed runs from where they failed', () => import('./commands/retry.ts')],
  sessions: ['List, show, clear and delete sessions', () => import('./commands/sessions.ts')],
  quotas: ["Show what is used and left of a user's or a tenant's quotas", () => import('./commands/quotas.ts')],
  knowledge: ['Load and search knowledge', () => import('./commands/knowledge.ts')],
  schedule: ['Run an agent on a schedule', () => import('./commands/schedule.ts')],
  notifications: ['Show undelivered notifications, and retry them', () => import('./commands/notifications.ts')],
  worker: ['Start a worker', () => import('./commands/worker.ts')],
  serve: ['Serve the HTTP API and the dashboard', () => import('./commands/serve.ts')],
  export: ['Save a run as one file', () => import('./commands/export.ts')],
  replay: ['Check saved runs against the current code', () => import('./commands/replay.ts')],
  eval: ['Run evals and backtests, and compare them with a baseline', () => import('./commands/eval.ts')],
  evals: ['List, show, compare and delete evals, and save runs as cases', () => import('./commands/evals.ts')],
  build: ['Write a deployable worker', () => import('./commands/build.ts')],
  deploy: ['Check live runs against a build, and make it current', () => import('./commands/deploy.ts')],
  prune: ['Delete runs that are past their retention', () => import('./commands/prune.ts')],
  rekey: ['Encrypt the whole store with the first key', () => import('./commands/rekey.ts')],
};
