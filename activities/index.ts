import { ApplicationFailure } from '@temporalio/activity';
import { messageOf, PerdureError } from '../agents/errors.ts';
import { type Activities, type Batch, OPEN } from '../workflows/contract.ts';
import type { Call } from '../workflows/events.ts';
import { isObject, type Json } from '../workflows/json.ts';
import type { KnowledgeActivities, LoadArgs } from '../workflows/knowledge.ts';
import { Conversations } from './conversation/cache.ts';
import { type Environment, peek, writerFor } from './environment.ts';
import type { LoadEnvironment } from './knowledge/load.ts';
import { beating, Stops } from './lifeline.ts';
import { callModel } from './models/index.ts';
import { open } from './runs/open.ts';
import { readInput } from './runs/start.ts';
import { turn } from './runs/turn.ts';
import { safeMessage, scrub } from './secrets.ts';
import { model } from './steps/model.ts';
import { observe } from './steps/observe.ts';
import { quickTool, settle, tool } from './tools/call.ts';
import { checkInput, equipmentOf } from './tools/equipment.ts';

export function createEnvironment(
  given: Pick<LoadEnvironment, 'store' | 'catalog' | 'traits' | 'root'>,
): LoadEnvironment {
  const { store } = given;
  return { ...given, callModel, conversations: new Conversations(store), stops: new Stops(store), running: new Map() };
}

export function createActivities(env: LoadEnvironment): Activities & KnowledgeActivities {
  const plain =
    <Args extends unknown[], Result>(activity: (env: Environment, ...args: Args) => Promise<Result>) =>
    (...args: Args) =>
      activity(env, ...args).catch(async (error: unknown) => Promise.reject(await failureFor(env, error)));
  const withHeartbeat: typeof plain = (activity) => plain((_, ...args) => beating(() => activity(env, ...args)));
  const loading = () => import('./knowledge/load.ts');

  return {
    open: plain(open),
    record: plain(record),
    settle: plain(settle),
    quickTool: plain(quickTool),
    checkEdit: plain(checkEdit),
    turn: withHeartbeat(turn),
    model: withHeartbeat(model),
    observe: withHeartbeat(observe),
    tool: withHeartbeat(tool),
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
  const message = safeMessage(agents.reduce((text, agent) => scrub(text, agent), messageOf(error)));
  return ApplicationFailure.create({ message, type, nonRetryable: type !== 'unavailable' });
}

async function record(env: Environment, batch: Batch) {
  const { head, run } = await env.store.log.append(writerFor(env, batch.store), batch);
  if (OPEN.includes(run.status)) return { head, facts: [] };
  // A session goes on with its next run. Any other conversation is over.
  if (run.session && run.turn) return { head, facts: [], next: (await env.store.sessions.current(run.session))?.id };
  env.conversations.forget(run);
  return { head, facts: [] };
}

async function checkEdit(env: Environment, batch: Batch, edit: Json, call?: Call): Promise<boolean> {
  const { agent, run } = await peek(env, batch);
  const input = await env.store.blobs.load(run.scope, edit).catch((error: unknown) => {
    return error instanceof PerdureError && error.code !== 'unavailable' ? null : Promise.reject(error);
  });
  if (!call) return readInput(agent, input).then(Boolean, () => false);
  const edited = (await equipmentOf(env, agent, run)).get(call.name);
  return isObject(input) && (!edited || (await checkInput(edited, input)).problem === undefined);
}
