import { ApplicationFailure } from '@temporalio/activity';
import { PerdureError } from '../agents/errors.ts';
import { type Activities, type Batch, type Done, OPEN } from '../workflows/contract.ts';
import type { Fact } from '../workflows/events.ts';
import type { KnowledgeActivities, LoadArgs } from '../workflows/knowledge.ts';
import { attempt } from './attempt.ts';
import { WorkClock } from './clock.ts';
import { Conversations } from './conversation/cache.ts';
import { type Environment, writerFor } from './environment.ts';
import type { LoadEnvironment } from './knowledge/load.ts';
import { Stops } from './lifeline.ts';
import { callModel } from './models/index.ts';
import { decisionsInTime } from './runs/decisions.ts';
import { open } from './runs/open.ts';
import { keepResult } from './runs/result.ts';
import { settleSubagent } from './runs/seal.ts';
import { checkTime } from './runs/time.ts';
import { turn } from './runs/turn.ts';
import { safeMessage, scrub, withCauses } from './secrets.ts';
import { model } from './steps/model.ts';
import { observe } from './steps/observe.ts';
import { quickTool, settle, tool } from './tools/call.ts';
import { checkEdit } from './tools/edit.ts';

export function createEnvironment(
  given: Pick<LoadEnvironment, 'store' | 'catalog' | 'traits' | 'root'>,
): LoadEnvironment {
  const { store } = given;
  const clock = new WorkClock();
  const calls = { running: new Map(), suspects: Promise.resolve() };
  return {
    ...given,
    ...calls,
    callModel,
    clock,
    conversations: new Conversations(store),
    stops: new Stops(store, clock),
  };
}

export function createActivities(env: LoadEnvironment): Activities & KnowledgeActivities {
  const plain =
    <Args extends unknown[], Result>(activity: (env: Environment, ...args: Args) => Promise<Result>) =>
    (...args: Args) =>
      activity(env, ...args).catch(async (error: unknown) => Promise.reject(await failureFor(env, error)));
  const withHeartbeat: typeof plain = (activity) =>
    plain((_, ...args) => attempt(env, undefined, () => activity(env, ...args)));
  /** For work that counts against the run's time. Its last fact says how much there has been. */
  const timed = <Args extends unknown[], Result extends Done | Fact[]>(
    activity: (env: Environment, batch: Batch, ...args: Args) => Promise<Result>,
  ) =>
    plain((_, batch: Batch, ...args: Args) =>
      attempt(env, batch.time, async (own) => {
        const result = await activity(env, batch, ...args);
        const facts: Fact[] = Array.isArray(result) ? result : result.facts;
        if (batch.time && facts.length > 0) facts.push({ worked: own.worked, ...facts.pop()! });
        return result;
      }),
    );
  const loading = () => import('./knowledge/load.ts');

  return {
    open: plain(open),
    record: plain(record),
    settle: plain(settle),
    settleSubagent: plain(settleSubagent),
    keepResult: plain(keepResult),
    checkEdit: plain(checkEdit),
    checkTime: plain(checkTime),
    decisionsInTime: plain(decisionsInTime),
    turn: timed(turn),
    model: timed(model),
    observe: timed(observe),
    tool: timed(tool),
    quickTool: timed(quickTool),
    planLoad: withHeartbeat(async (_, args: LoadArgs) => (await loading()).planLoad(env, args)),
    loadBatch: withHeartbeat(async (_, args: LoadArgs) => (await loading()).loadBatch(env, args)),
    finishLoad: withHeartbeat(async (_, args: LoadArgs) => (await loading()).finishLoad(env, args)),
  };
}

/** An error with a code ends the run. Any other is taken for trouble that passes, such as a store that is down. */
async function failureFor({ catalog }: Environment, error: unknown): Promise<ApplicationFailure> {
  if (error instanceof ApplicationFailure) return error;
  const type = error instanceof PerdureError ? error.code : 'unavailable';
  const agents = await catalog.list().catch(() => []);
  const message = safeMessage(agents.reduce((text, agent) => scrub(text, agent), withCauses(error)));
  return ApplicationFailure.create({ message, type, nonRetryable: type !== 'unavailable' });
}

async function record(env: Environment, batch: Batch) {
  const { stored, run } = await env.store.log.append(writerFor(env, batch.store), batch);
  const done = { ...stored, facts: [] };
  if (OPEN.includes(run.status)) return done;
  // A session goes on with its next run. Any other conversation is over.
  if (run.session && run.turn) return { ...done, next: (await env.store.sessions.current(run.session))?.id };
  env.conversations.forget(run);
  return done;
}
