// Runs an eval as a flow, on a worker and a task queue of its own. The flow has one step for each try. Cases and results
// are in the store's own tables and not in the flow's log, so that erasing a user can reach them.
import { isDeepStrictEqual } from 'node:util';
import { type AgentDefinition, modelsOf } from '../../agents/agent.ts';
import { type Config, defineConfig } from '../../agents/config.ts';
import { checkOptions, PerdureError } from '../../agents/errors.ts';
import { defineFlow } from '../../agents/flow.ts';
import { type ModelChoice, modelName } from '../../agents/model.ts';
import type { StandIns } from '../../agents/stand-ins.ts';
import { wireName } from '../../agents/tool.ts';
import type { DirectClient } from '../../client/direct/client.ts';
import { connectDirectly } from '../../client/direct/connect.ts';
import { start } from '../../client/direct/start.ts';
import { compare, regressionsIn } from '../../core/evals/compare.ts';
import { ROUNDING, totalsOf } from '../../core/evals/totals.ts';
import type { Baseline, Comparison, EvalPlan, EvalReport, EvalResult } from '../../core/evals/types.ts';
import { catalogOf, requireAgent } from '../../engine/catalog.ts';
import type { Engine } from '../../engine/engine.ts';
import { eraseRuns } from '../../engine/erase.ts';
import { checkName } from '../../engine/runs/checks.ts';
import type { RunRow } from '../../store/database.ts';
import { tryId } from '../../store/evals.ts';
import { shortDigest } from '../../util/hash.ts';
import { present } from '../../util/json.ts';
import { type Hosting, startWorker } from '../../workers/worker.ts';
import { TASK_QUEUE } from '../../workflows/contract.ts';
import { triesOf } from './cases.ts';
import { type Evaluation, evaluation } from './evaluation.ts';
import type { Setup } from './job.ts';
import { Judges } from './judges.ts';
import { catalogWith, checkToolNames, fingerprintOf, onModel } from './subject.ts';
import { runTry } from './try.ts';

/** How far an eval has come. */
export type EvalProgress = {
  /** The eval's id. */
  id: string;
  /** How many tries have a result. */
  finished: number;
  /** How many tries there are. */
  total: number;
  /** What the finished tries have cost, in US dollars. */
  cost: number;
};

/** The options of `evaluate()`. */
export interface EvaluateOptions {
  /** The eval's id. The same id resumes an eval whose process died, or gives the report of one that has ended. */
  id?: string;
  /** Tries the agent on this model in place of its own. Its subagents keep theirs. */
  model?: ModelChoice;
  /** Text that tells this version from others, such as a commit. */
  label?: string;
  /** An earlier report, or the id of a stored eval. The eval fails if it is worse by more than chance explains. */
  baseline?: Baseline | string;
  /** Called at the start, and after each try. */
  onProgress?(this: void, progress: EvalProgress): void;
}

/** What `evaluate()` returns. */
export type Evaluated = EvalReport & {
  /** Set if there was a baseline. */
  comparison?: Comparison;
};

const FLOW_ID = 'perdure-eval';
/** A step only waits for its runs, which have limits of their own. It is tried again if the store or Temporal was down. */
const STEP = { idempotent: true, timeout: '7d', retries: 20 };

export const newEvalId = () => `eval-${crypto.randomUUID().slice(0, 8)}`;

export async function evaluate(config: Config, defined: Evaluation, options: EvaluateOptions = {}, hosting?: Hosting) {
  checkOptions('evaluate()', options, 'id model label baseline onProgress');
  const { id = newEvalId(), model, label } = options;
  checkName('id', id, 150);
  if (label !== undefined) checkName('label', label);
  const { agent: given, scorers: named, tools, real } = evaluation(defined);
  const agent = typeof given === 'string' ? await requireAgent(catalogOf(defineConfig(config)), given) : given;
  const tested = model ? await onModel(agent, model) : agent;
  const scorers = Object.keys(named ?? {}).length > 0 ? named! : { completed: () => true };
  const standIns: StandIns = new Map(
    [...Object.entries(tools ?? {}), ...(real ?? []).map((name) => [name, 'real'] as const)].flatMap(
      ([name, standIn]) =>
        // A tool is called by its wire name, and a flow's step by its own.
        [name, wireName(name)].map((key) => [key, standIn] as const),
    ),
  );

  // A resumed eval's steps may run before `startWorker` has returned the client that they need, so they await this.
  const ready = Promise.withResolvers<(position: number, signal: AbortSignal) => Promise<void>>();
  const flow = defineFlow({
    id: FLOW_ID,
    async run(input, f) {
      const { total, concurrency } = input as { total: number; concurrency: number };
      const positions = Array.from({ length: total }, (_, index) => index + 1);
      const step = (position: number) =>
        f.step('try', async ({ signal }) => (await ready.promise)(position, signal), STEP);
      await f.map(positions, step, { concurrency, name: 'tries' });
      return 'Done.';
    },
  });
  const judges = new Judges();
  const ownSteps: StandIns = new Map([['try', 'real']]);
  const catalog = {
    ...catalogWith(config, [tested, judges.agent, flow]),
    standIns: (run: RunRow) => (run.eval !== id ? undefined : run.id === id ? ownSteps : standIns),
  };
  const taskQueue = `${config.taskQueue ?? TASK_QUEUE}-eval-${shortDigest(id)}`;
  // This worker must not deliver the project's notifications, prune its runs, or add to its metrics.
  const own = { ...config, taskQueue, on: undefined, retention: undefined, telemetry: undefined };

  // Mistakes are found before the worker starts. A worker would take up the steps of an eval that is being resumed.
  const reader = await connectDirectly(own);
  try {
    const baseline = typeof options.baseline === 'string' ? await reader.evals.get(options.baseline) : options.baseline;
    const plan = await prepare(
      { ...reader.backend.engine, catalog },
      tested,
      { ...defined, scorers },
      { id, label, root: config.root },
    );
    const results = await reader.backend.engine.store.evals.results(id);
    const progress = { id, finished: results.length, total: plan.cases * plan.repeat, cost: spentOn(results) };
    options.onProgress?.({ ...progress });

    const worker = await startWorker(own, { catalog }, hosting);
    const { client } = worker;
    const setup = {
      id,
      backend: client.backend,
      agent,
      scorers,
      standIns,
      judges,
      maxCost: defined.maxCost ?? undefined,
    };
    ready.resolve(stepFor(setup, progress, options));
    const running = runFlow(client, plan, defined.concurrency ?? 8);
    await Promise.race([running, worker.stopped.then(() => running)]).finally(() => worker.stop());
    return await conclude(reader, plan, defined, baseline);
  } finally {
    await reader.close();
  }
}

/** Stores the plan and the cases, unless the eval is being resumed. */
async function prepare(
  engine: Engine,
  tested: AgentDefinition,
  defined: Evaluation,
  { id, label, root }: { id: string; label?: string; root?: string },
) {
  const { name, threshold, repeat, scorers = {} } = defined;
  const least = (scorer: string) => (typeof threshold === 'number' ? threshold : (threshold?.[scorer] ?? 1));
  const [model] = modelsOf(tested).map(modelName);
  const wanted = {
    id,
    name: name ?? tested.id,
    agent: tested.id,
    ...present({ model, label }),
    fingerprint: fingerprintOf(tested),
    repeat: repeat ?? 1,
    thresholds: Object.fromEntries(Object.keys(scorers).map((scorer) => [scorer, least(scorer)])),
  };
  await checkToolNames(engine, tested, defined);
  const earlier = (await engine.store.evals.get(id))?.plan;
  if (earlier && isDeepStrictEqual(earlier, { ...earlier, ...wanted })) return earlier;
  if (earlier) {
    const what = 'another agent, model, label or repeat, or other instructions, scorers or thresholds';
    throw new PerdureError('conflict', `Eval ${id} was started with ${what}. Start a new eval instead.`);
  }
  if ((await engine.store.runs.get(id)) || (await engine.store.runs.wasDeleted(id)))
    throw new PerdureError('conflict', `The id ${id} has been used. Give the eval another.`);

  const tries = await triesOf(engine, tested, defined, root);
  const plan: EvalPlan = { ...wanted, cases: tries.length / wanted.repeat };
  await engine.store.evals.create(plan, tries);
  return plan;
}

const spentOn = (results: EvalResult[]) =>
  results.reduce((sum, { cost, judgeCost }) => sum + (cost ?? 0) + (judgeCost ?? 0), 0);

/** Returns what the flow's step does for one try. */
function stepFor(setup: Setup, progress: EvalProgress, { onProgress }: EvaluateOptions) {
  const { id, maxCost = Infinity } = setup;
  const { engine } = setup.backend;
  const { store } = engine;

  /** A try that is erased while it is under way may still start runs, such as a judge's, that quote its user. */
  async function cleanUpIfErased(position: number): Promise<void> {
    if (await store.evals.tryAt(id, position)) return;
    const left = await store.evals.runsOf('eval', [id], position);
    for (const target of left) await eraseRuns(engine, target, true);
    if (left.length > 0) await store.sql.scrub();
  }

  return async (position: number, signal: AbortSignal) => {
    const stored = await store.evals.tryAt(id, position);
    if (!stored) return cleanUpIfErased(position);
    if (stored.isFinished) return;
    // A try that was under way at a crash is finished even past the limit, so that its cost is counted.
    if (progress.cost >= maxCost && !(await store.runs.get(tryId(id, position)))) return;
    const result = await runTry({ ...setup, ...stored, position, signal });
    if (!(await store.evals.finishTry(id, position, result))) return cleanUpIfErased(position);
    progress.finished++;
    progress.cost += spentOn([result]);
    onProgress?.({ ...progress });
  };
}

async function runFlow(client: DirectClient, { id, cases, repeat }: EvalPlan, concurrency: number): Promise<void> {
  const { engine } = client.backend;
  if ((await engine.store.evals.get(id))?.totals) return;
  // An eval that is resumed keeps its concurrency.
  if (!(await engine.store.runs.get(id)))
    await start(engine, FLOW_ID, { id, input: { total: cases * repeat, concurrency }, eval: { id } });
  const run = await client.get(id);
  // A step whose process was killed again and again waits for a person. Whoever resumes the eval wants it run.
  for await (const event of run.events({ deltas: false }))
    if (event.type === 'approval_requested') await run.approve(event.approval.id);
  await run.result();
}

/** Stores the totals and the verdict, and returns the report. */
async function conclude(
  client: DirectClient,
  plan: EvalPlan,
  { maxCost }: Evaluation,
  baseline?: Baseline,
): Promise<Evaluated> {
  const { evals } = client.backend.engine.store;
  const results = await evals.results(plan.id);
  // If an eval that has ended is read again, its stored totals stand. Erasure may have taken some of its results since.
  const stored = (await evals.get(plan.id))?.totals;
  const totals = stored ?? totalsOf(plan, results);
  if (!stored && maxCost && results.length < plan.cases * plan.repeat && spentOn(results) >= maxCost - ROUNDING)
    totals.problems.unshift(`It reached its cost limit of $${maxCost}.`);
  const comparison = baseline && compare(baseline, { ...plan, results });
  if (comparison) totals.problems = [...new Set([...totals.problems, ...regressionsIn(comparison)])];
  if (!stored) await evals.finish(plan.id, totals);
  const state = totals.problems.length > 0 ? 'failed' : 'passed';
  return { ...(await client.evals.get(plan.id)), ...totals, state, ...present({ comparison }) };
}
