import { activityInfo } from '@temporalio/activity';
import type { AgentDefinition } from '../agents/agent.ts';
import { PerdureError } from '../agents/errors.ts';
import type { RunInfo } from '../agents/tool.ts';
import type { RunRow } from '../store/database.ts';
import type { Store } from '../store/index.ts';
import type { Writer } from '../store/log.ts';
import type { Batch, Stored } from '../workflows/contract.ts';
import { type Fact, FORMAT, type Traits } from '../workflows/events.ts';
import type { Catalog } from './catalog.ts';
import type { WorkClock } from './clock.ts';
import type { Conversations } from './conversation/cache.ts';
import type { Conversation } from './conversation/fold.ts';
import type { Stops } from './lifeline.ts';
import type { callModel } from './models/index.ts';

/** What the activities of one worker share. */
export interface Environment {
  store: Store;
  catalog: Catalog;
  traits: Pick<Traits, 'indexed' | 'discreet' | 'unattended'>;
  callModel: typeof callModel;
  conversations: Conversations;
  clock: WorkClock;
  stops: Stops;
  /** Calls that this worker is running, for a retry that arrives while they still are. */
  running: Map<string, Promise<Fact[]>>;
  /** The last in the line of calls that have been in several crashes, and so run one at a time. */
  suspects: Promise<unknown>;
}

/** A run, as an activity of it finds it. */
export interface Scene {
  run: RunRow;
  agent: AgentDefinition;
  conversation: () => Promise<Conversation>;
}

/** The run of the current activity. One of another store, or of a newer format, is left for a worker that has that. */
export function writerFor({ store }: Environment, needs = store.id): Writer {
  const { workflowId, runId } = activityInfo().workflowExecution!;
  const [wanted, format] = needs.split('/');
  if (Number(format) > FORMAT) throw new PerdureError('unavailable', `Run ${workflowId} needs a newer Perdure.`);
  if (wanted === store.id) return { run: workflowId, execution: runId };
  const advice = 'Give clients and workers the same PERDURE_STORE.';
  throw new PerdureError('unavailable', `Run ${workflowId} is in store ${wanted}, not in ${store.id}. ${advice}`);
}

/** Appends the batch, and returns the run as it is at the batch's end. */
export async function arrive(env: Environment, batch: Batch): Promise<Scene & { stored: Stored }> {
  const { stored, run } = await env.store.log.append(writerFor(env, batch.store), batch);
  return { stored, ...(await sceneOf(env, run, { after: stored.head, events: [] })) };
}

/** The run as it is at the end of a batch, which is not appended. */
export async function peek(env: Environment, batch: Batch): Promise<Scene> {
  const { run: id } = writerFor(env, batch.store);
  const run = await env.store.runs.get(id);
  if (!run) throw new PerdureError('store_behind', `The store lacks run ${id}.`);
  return sceneOf(env, run, batch);
}

async function sceneOf(env: Environment, run: RunRow, { after, events }: Omit<Batch, 'store'>): Promise<Scene> {
  env.catalog.checkRun?.(run);
  let loading: Promise<Conversation> | undefined;
  const conversation = () => (loading ??= env.conversations.at(run, after, events));

  let agent = await env.catalog.find(run.agent).catch(() => undefined);
  if (!agent || agent.source !== undefined)
    agent = await env.catalog.find(run.agent, (await conversation()).base.source);
  // Another worker may have it, or this one after its next deploy.
  if (!agent) throw new PerdureError('unavailable', `This worker has no agent "${run.agent}".`);
  return { run, agent, conversation };
}

export function infoOf({ id, user, session }: RunRow): RunInfo {
  return { run: id, ...(user !== null && { user }), ...(session !== null && { session }) };
}
