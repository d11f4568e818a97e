import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Config } from '../agents/config.ts';
import type { DirectClient } from '../client/direct/client.ts';
import type { Recording } from '../client/direct/recording.ts';
import type { EvalCase } from '../core/evals/types.ts';
import type { Evaluated, EvaluateOptions } from '../testing/evals/evaluate.ts';
import type { Evaluation } from '../testing/evals/evaluation.ts';
import type { Replayed, ReplayOptions } from '../testing/replay/index.ts';

export { compare as compareEvals } from '../core/evals/compare.ts';
export type * from '../core/evals/types.ts';
export type { EvalProgress } from '../testing/evals/evaluate.ts';
export { evaluation, fromRuns, type RunCaseFilter, type RunCases, type StandIn } from '../testing/evals/evaluation.ts';
export { called, calledInOrder, judge, maxCost, maxSteps, notCalled, sameCalls } from '../testing/evals/scorers.ts';
export type { CallMatch, JudgeOptions, Scored, Scorer, ScorerResult } from '../testing/evals/scorers.ts';
export type { Evaluated, EvaluateOptions, Evaluation };
export type { Difference, Ignorable } from '../testing/replay/difference.ts';
export type { DirectClient, Recording, Replayed, ReplayOptions };
export type { ModelRequest } from '../agents/adapter.ts';
export { type ScriptedModel, scriptedModel, type ScriptedReply } from '../testing/scripted.ts';

/** A client with a worker, a Temporal server and a store of its own. Closing it stops them, and deletes their files. */
export async function testClient(config: Config): Promise<DirectClient> {
  const { startWorker } = await import('../workers/worker.ts');
  const folder = await mkdtemp(join(tmpdir(), 'perdure-'));
  const own = {
    ...config,
    stateFolder: folder,
    store: join(folder, 'store.db'),
    temporal: { ...config.temporal, embedded: true },
  };
  const { client } = await startWorker(own);
  const stop = client.close.bind(client);
  client.close = () => stop().finally(() => rm(folder, { recursive: true, force: true }));
  return client;
}

/** Runs an eval on a worker of its own, stores its results, and returns its report. Check the report's `state`. */
export async function evaluate(config: Config, defined: Evaluation, options?: EvaluateOptions): Promise<Evaluated> {
  return (await import('../testing/evals/evaluate.ts')).evaluate(config, defined, options);
}

/** Makes a case of a stored run, as `fromRuns()` does. It is plain JSON, and includes the run's context. */
export async function caseOf(client: DirectClient, id: string): Promise<EvalCase> {
  const { engine } = client.backend;
  const run = await (await import('../client/direct/find.ts')).findRun(engine, id);
  return (await import('../engine/evals/calls.ts')).caseOfRun(engine.store, run);
}

/** Records a run and its subagents for `replay`, in the format that `perdure export` writes. */
export async function exportRun(client: DirectClient, id: string): Promise<Recording> {
  return (await import('../client/direct/export.ts')).exportRun(client.backend.engine, id);
}

/**
 * Checks a recording, or a file with one, against the config's agents, with no model call or side effect.
 * Throws at the first difference, which is the error's `cause`.
 */
export async function replay(
  config: Config,
  source: string | URL | Recording,
  options?: ReplayOptions,
): Promise<Replayed> {
  return (await import('../testing/replay/index.ts')).assertReplays(config, source, options);
}
