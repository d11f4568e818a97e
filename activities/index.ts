// The activities that a worker registers, and how their errors become Temporal's failures.
import { ApplicationFailure } from '@temporalio/activity';
import { PerdureError } from '../agents/errors.ts';
import type { NewEvent } from '../core/events.ts';
import { OPEN, type RunArgs } from '../core/run.ts';
import { catalogsBelowFlows } from '../engine/flow/catalog.ts';
import { redact, safeMessage } from '../engine/secrets.ts';
import { withCauses } from '../util/errors.ts';
import type { Activities, ActivityResult, Batch } from '../workflows/contract.ts';
import type { KnowledgeActivities, LoadArgs } from '../workflows/knowledge.ts';
import { attempt } from './attempt.ts';
import { runClosed, runStatus, wholeResult } from './callers.ts';
import { append, type WorkerContext, writerFor } from './context.ts';
import { decisionsInTime } from './decisions.ts';
import { checkEdit } from './edit.ts';
import { advanceFlow, quickFlow } from './flow/index.ts';
import { closedAmong, collectSubagent } from './flow/subagents.ts';
import { checkResult } from './guards/result.ts';
import { checkSignal } from './guards/signal.ts';
import { handOff } from './handoff.ts';
import { model } from './model/index.ts';
import { observe } from './observe.ts';
import { open } from './open/index.ts';
import { keepResult } from './result.ts';
import { settle, settleSubagent } from './settle.ts';
import { checkTime } from './time.ts';
import { externalTool, stopExternalTool } from './tool/external.ts';
import { quickTool, tool } from './tool/index.ts';
import { turn } from './turn.ts';

export function createActivities(worker: WorkerContext): Activities & KnowledgeActivities {
  const catalogBelow = catalogsBelowFlows(worker.store, worker.flows, worker.catalog);
  /**
   * The worker, with a catalog that also has the agents of any flow above the run. `first` is the activity's first
   * argument, which is a batch or the run's arguments.
   */
  function seenBy(first: unknown): WorkerContext {
    const { belowFlow, parent } = (first ?? {}) as Partial<Batch & RunArgs>;
    if (!belowFlow && !parent?.flow) return worker;
    return { ...worker, catalog: catalogBelow(writerFor(worker).run, parent?.run) };
  }
  const plain =
    <Args extends unknown[], Result>(activity: (worker: WorkerContext, ...args: Args) => Promise<Result>) =>
    (...args: Args) => {
      const own = seenBy(args[0]);
      return activity(own, ...args).catch(async (error: unknown) => Promise.reject(await failureFor(own, error)));
    };
  const withHeartbeat: typeof plain = (activity) =>
    plain((own, ...args) => attempt(own, undefined, () => activity(own, ...args)));
  /** Wraps work that counts against `limits.time`. Its last event reports the run's working time. */
  const timed = <Args extends unknown[], Result extends ActivityResult | NewEvent[]>(
    activity: (worker: WorkerContext, batch: Batch, ...args: Args) => Promise<Result>,
  ) =>
    plain((own, batch: Batch, ...args: Args) =>
      attempt(own, batch.time, async (tried) => {
        const result = await activity(own, batch, ...args);
        const events: NewEvent[] = Array.isArray(result) ? result : result.facts;
        if (batch.time && events.length > 0) events.push({ worked: tried.worked, ...events.pop()! });
        return result;
      }),
    );
  const loading = () => import('./knowledge.ts');

  return {
    open: plain(open),
    record: plain(record),
    settle: plain(settle),
    settleSubagent: plain(settleSubagent),
    collectSubagent: withHeartbeat(collectSubagent),
    closedAmong: withHeartbeat(closedAmong),
    keepResult: plain(keepResult),
    checkEdit: plain(checkEdit),
    checkSignal: withHeartbeat(checkSignal),
    checkResult: timed(checkResult),
    checkTime: plain(checkTime),
    decisionsInTime: plain(decisionsInTime),
    turn: timed(turn),
    model: timed(model),
    flow: timed(advanceFlow),
    quickFlow: timed(quickFlow),
    observe: timed(observe),
    handOff: timed(handOff),
    tool: timed(tool),
    quickTool: timed(quickTool),
    externalTool: timed(externalTool),
    stopExternalTool: plain(stopExternalTool),
    wholeResult: plain(wholeResult),
    runStatus: plain(runStatus),
    runClosed: plain(runClosed),
    planLoad: withHeartbeat(async (_, args: LoadArgs) => (await loading()).planLoad(worker, args)),
    loadBatch: withHeartbeat(async (_, args: LoadArgs) => (await loading()).loadBatch(worker, args)),
    finishLoad: withHeartbeat(async (_, args: LoadArgs) => (await loading()).finishLoad(worker, args)),
  };
}

/** A `PerdureError` fails the run with its code. Any other error is taken to be temporary, and Temporal retries. */
async function failureFor({ catalog }: WorkerContext, error: unknown): Promise<ApplicationFailure> {
  if (error instanceof ApplicationFailure) return error;
  const type = error instanceof PerdureError ? error.code : 'unavailable';
  const agents = await catalog.list().catch(() => []);
  const message = safeMessage(agents.reduce((text, agent) => redact(text, agent), withCauses(error)));
  return ApplicationFailure.create({ message, type, nonRetryable: type !== 'unavailable' });
}

async function record(worker: WorkerContext, batch: Batch) {
  const { stored, run } = await append(worker, batch);
  const done = { ...stored, facts: [] };
  if (OPEN.includes(run.status)) return done;
  worker.flows.forget(run.id);
  // A session's next run will need the cached conversation. Outside a session it is no longer needed.
  if (run.position) return { ...done, next: await worker.store.sessions.next(run) };
  worker.conversations.forget(run);
  return done;
}
