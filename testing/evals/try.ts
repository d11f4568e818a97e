// One try of one case: its runs, the answers to what they wait for, and its scores. Each run's id comes from the try's
// position. So after a crash this finds the runs that exist, and starts none of them again.
import { isDeepStrictEqual } from 'node:util';
import { type AgentDefinition, modelsOf } from '../../agents/agent.ts';
import { PerdureError } from '../../agents/errors.ts';
import type { StartOptions } from '../../client/backend.ts';
import { start } from '../../client/direct/start.ts';
import { Run } from '../../client/run.ts';
import { sumOfCosts } from '../../core/evals/totals.ts';
import type { Changes, EvalCall, EvalResult, Recorded } from '../../core/evals/types.ts';
import { pendingIn } from '../../core/events.ts';
import type { EvalMark } from '../../core/run.ts';
import { callsOf, outputOf } from '../../engine/evals/calls.ts';
import type { RunRow } from '../../store/database.ts';
import { tryId } from '../../store/evals.ts';
import { shortDigest } from '../../util/hash.ts';
import { type Json, present } from '../../util/json.ts';
import { answer } from './answer.ts';
import type { Job } from './job.ts';
import { type Judgement, materialOf } from './judges.ts';
import { failedScore, scoreWith } from './score.ts';
import { areSameCalls, type Scored } from './scorers.ts';

/** A flow has no limits by default, and one that polls until a placeholder changes would never end. */
const FLOW_CALLS = 1000;

type Ended = { row?: RunRow; output?: Json; failure?: string };

export async function runTry(job: Job): Promise<EvalResult> {
  const { case: tried, backend, signal } = job;
  const { store } = backend.engine;
  const turns = tried.turns ?? [tried.input!];
  const ends = await runTurns(job, turns);
  const rows = ends.flatMap(({ row }) => row ?? []);
  const { output, failure } = ends.at(-1)!;
  const calls: EvalCall[] = [];
  for (const row of rows) calls.push(...(await callsOf(store, row)));
  const costOf = (runs: RunRow[]) => sumOfCosts(runs.map((row) => store.runs.stateOf(row).usage.cost));
  const facts = {
    input: turns.at(-1)!,
    expected: tried.expected,
    output,
    steps: rows.reduce((sum, row) => sum + store.runs.stateOf(row).steps, 0),
    cost: costOf(rows),
  };

  const scored = { ...facts, outputs: ends.map((end) => end.output), calls, case: tried };
  const judgements = new Map<string, RunRow>();
  const scores = await Promise.all(
    Object.entries(job.scorers).map(async ([name, scorer]) => {
      if (failure !== undefined) return [name, failedScore(failure)] as const;
      return [
        name,
        await scoreWith(scorer, { ...scored, judge: judgeFor(job, name, scored, judgements) }, signal),
      ] as const;
    }),
  );
  return {
    case: tried.id,
    repeat: job.repeat,
    ...facts,
    runs: rows.map(({ id }) => id),
    ...present({ source: tried.source, failure }),
    calls: calls.map(({ output: _, files: _files, memory: _memory, ...call }) => call),
    judgeCost: costOf([...judgements.values()]),
    scores: Object.fromEntries(scores),
    ...(tried.recorded && { changes: changesFrom(tried.recorded, calls, output) }),
  };
}

/** Stops at the first turn that fails. */
async function runTurns(job: Job, turns: Json[]): Promise<Ended[]> {
  const { source, context } = job.case;
  const first = tryId(job.id, job.position);
  // Hooks and tools may read the session's name, so a stored run that had a session gets one again.
  const hadSession = source !== undefined && (await job.backend.engine.store.runs.get(source))?.session;
  const session = turns.length > 1 || hadSession ? first : undefined;
  const ends: Ended[] = [];
  for (const [index, input] of turns.entries()) {
    const id = index === 0 ? first : `${first}-turn-${index + 1}`;
    const asSource = index === 0 && source !== undefined;
    ends.push(await finish(job, job.agent, { id, input: input as StartOptions['input'], session, context }, asSource));
    if (ends.at(-1)!.failure !== undefined) break;
  }
  return ends;
}

/**
 * Starts a run of the try, or finds it, and answers its requests until it ends. Throws only if the eval has to stop, or
 * its step has to be retried. With `asSource`, the run gets the conversation and files of the case's stored run.
 */
async function finish(
  job: Job,
  agent: AgentDefinition,
  options: StartOptions & { id: string },
  asSource = false,
): Promise<Ended> {
  const { backend, maxCost, signal } = job;
  const { user, tenant, source } = job.case;
  const { engine } = backend;
  const mark: EvalMark = { id: job.id, try: job.position, source, asSource };
  const limits = {
    ...(maxCost && { cost: Math.min(maxCost, agent.limits?.cost ?? Infinity) }),
    ...(agent.flow && { toolCalls: agent.limits?.toolCalls ?? FLOW_CALLS }),
  };
  const run = new Run(backend, options.id);
  let [hasStarted, failure] = [false, undefined as string | undefined];
  try {
    // An eval may be resumed with another `maxCost`, and starting a run again with other limits would be a conflict.
    if ((await engine.store.runs.get(run.id))?.eval !== job.id)
      await start(engine, agent.id, { ...options, user, tenant, limits, eval: mark });
    hasStarted = true;
    for await (const event of run.events({ deltas: false, signal })) {
      const pending = pendingIn(event);
      if (pending) await answer(job, pending);
    }
    await run.result({ signal });
  } catch (error) {
    const isFinal = error instanceof PerdureError && error.code !== 'unavailable';
    if (hasStarted && (isFinal || signal.aborted)) await cancel(run);
    if (!isFinal || signal.aborted) throw error;
    failure = `${error.code}: ${error.message}`;
  }
  const row = hasStarted ? await engine.store.runs.get(run.id) : undefined;
  return { row, failure, output: row && failure === undefined ? await outputOf(engine.store, row) : undefined };
}

/** Waits for the end too, so that all that the run has cost is counted. The run may have ended, or been erased. */
async function cancel(run: Run): Promise<void> {
  await run
    .cancel()
    .then(() => run.result())
    .catch(() => {});
}

/** The runs of the judgements are added to `rows`. */
function judgeFor(job: Job, scorer: string, scored: Omit<Scored, 'judge'>, rows: Map<string, RunRow>): Scored['judge'] {
  const { judges, agent } = job;
  let count = 0;
  return async (criterion, options) => {
    const model = options?.model ?? ownModels(agent);
    if (!model)
      throw new Error(`"${agent.id}" names no model that could judge. Give one: judge(criterion, { model }).`);
    const id = `${tryId(job.id, job.position)}-judge-${shortDigest(JSON.stringify([scorer, criterion, ++count]))}`;
    judges.modelOf(id).resolve(model);
    const { row, output, failure } = await finish(job, judges.agent, {
      id,
      input: materialOf(scored),
      context: { criterion },
    });
    if (row) rows.set(id, row);
    if (failure !== undefined) throw new Error(`its judge ended with ${failure}`);
    const { pass, reason } = output as Judgement;
    return { score: Number(pass), reason };
  };
}

function changesFrom(recorded: Recorded, calls: EvalCall[], output: Json | undefined): Changes {
  return {
    ...(!areSameCalls(calls, recorded.calls) && { calls: recorded.calls.map(({ name, input }) => ({ name, input })) }),
    ...(!isDeepStrictEqual(output, recorded.output) && { output: recorded.output ?? null }),
    cost: recorded.cost,
  };
}

/** The agent's model with its fallbacks, without the settings that are about its own tools. */
function ownModels(agent: AgentDefinition) {
  const models = modelsOf(agent);
  return models.length > 0
    ? models.map((model) => ({ ...model, hostedTools: undefined, toolChoice: undefined }))
    : undefined;
}
