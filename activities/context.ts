import { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { AgentDefinition } from '../agents/agent.ts';
import type { CallInfo } from '../agents/call.ts';
import { hasCode, PerdureError } from '../agents/errors.ts';
import type { RunInfo } from '../agents/tool.ts';
import type { Call } from '../core/call-types.ts';
import type { Conversation } from '../core/conversation/fold.ts';
import type { Traits } from '../core/definition.ts';
import { FORMAT, type NewEvent } from '../core/events.ts';
import type { State } from '../core/state.ts';
import { Conversations } from '../engine/conversation/cache.ts';
import { recall } from '../engine/conversation/recall.ts';
import type { Engine } from '../engine/engine.ts';
import { Flows, type Point } from '../engine/flow/cache.ts';
import { actingFor } from '../engine/handoffs.ts';
import { infoOf } from '../engine/runs/info.ts';
import { withoutContext } from '../engine/secrets.ts';
import { hasLaterExecution } from '../engine/temporal/workflow.ts';
import { type AgentTool, toolsOf } from '../engine/toolset.ts';
import { Stash } from '../store/blobs.ts';
import type { RunRow } from '../store/database.ts';
import { link } from '../store/log/events.ts';
import type { Appended, Writer } from '../store/log/index.ts';
import { retryStore } from '../store/retry.ts';
import { messageOf } from '../util/errors.ts';
import type { Json } from '../util/json.ts';
import type { ActivityResult, Batch } from '../workflows/contract.ts';
import { WorkClock } from './clock.ts';
import type { Middleware } from './middleware.ts';
import { Resolver, Unresolved } from './resolve.ts';
import { Stops } from './stops.ts';

/** What all the activities of one worker share. */
export interface WorkerContext extends Pick<Engine, 'store' | 'catalog' | 'quotas'> {
  /** Where the config's relative paths start. */
  root?: string;
  /** Added to each run that this worker opens. */
  traits: Pick<Traits, 'indexed' | 'discreet' | 'unattended'>;
  middleware: Middleware[];
  conversations: Conversations;
  clock: WorkClock;
  flows: Flows;
  stops: Stops;
  resolver: Resolver;
  /** The tool calls that are running here, by id. A retry of one's activity joins it instead of starting again. */
  running: Map<string, Promise<NewEvent[]>>;
  /**
   * The tools that seem to have blocked this worker's thread. They do not start early for a while, since a model's
   * activity that misses its heartbeats is paid for again.
   */
  blockers: LRUCache<string, true>;
  /** Calls that were running in several crashes restart one at a time. `last` settles when the latest has ended. */
  suspects: { last?: Promise<unknown> };
}

/** What one activity works with: its worker, and the run that it is part of. */
export interface RunContext {
  worker: WorkerContext;
  run: RunRow;
  /** Its `model` and `tools` functions have been called for this run. */
  agent: AgentDefinition;
  /** What the agent's hooks and tools are told about the run. */
  info: RunInfo;
  /** Folds the log on first use. */
  conversation: () => Promise<Conversation>;
  /** Large values that the activity's events refer to. The activity saves them before it returns. */
  stash: Stash;
}

export function createWorkerContext(
  given: Pick<WorkerContext, 'store' | 'catalog' | 'root' | 'quotas'> &
    Partial<Pick<WorkerContext, 'traits' | 'middleware'>>,
): WorkerContext {
  const { store, catalog, root, quotas, traits = {}, middleware = [] } = given;
  const clock = new WorkClock();
  const own = {
    clock,
    conversations: new Conversations(store),
    flows: new Flows(store),
    stops: new Stops(store, clock),
    resolver: new Resolver(),
    blockers: new LRUCache<string, true>({ max: 1000, ttl: 600_000 }),
  };
  return { store, catalog, root, quotas, traits, middleware, ...own, running: new Map(), suspects: {} };
}

/**
 * Identifies the current activity's run to the log. `needs` is a batch's `store`: if it names another store or a newer
 * format, this throws, and Temporal retries the activity on another worker.
 */
export function writerFor({ store }: WorkerContext, needs = store.id): Writer {
  const activity = Context.current();
  const { workflowId, runId } = activity.info.workflowExecution!;
  const isReplaced = () => hasLaterExecution(activity.client, workflowId, runId);
  const [wanted, format] = needs.split('/');
  if (Number(format) > FORMAT) throw new PerdureError('unavailable', `Run ${workflowId} needs a newer Perdure.`);
  if (wanted === store.id) return { run: workflowId, execution: runId, isReplaced };
  const advice = 'Give clients and workers the same PERDURE_STORE.';
  throw new PerdureError('unavailable', `Run ${workflowId} is in store ${wanted}, not in ${store.id}. ${advice}`);
}

export async function append(worker: WorkerContext, batch: Batch): Promise<Appended> {
  const appended = await worker.store.log.append(writerFor(worker, batch.store), batch);
  worker.conversations.note(appended.run, appended.added);
  return appended;
}

/**
 * Appends the batch, does an activity's work on the run as it then is, and saves what the work stashed. If the agent's
 * `model` or `tools` function fails, `ifUnresolved` gives the events instead. Without it, Temporal retries the activity.
 */
export async function afterAppend(
  worker: WorkerContext,
  batch: Batch,
  work: (context: RunContext, head: string | null, state: State) => Promise<NewEvent[]>,
  ifUnresolved?: (run: RunRow, error: Unresolved) => NewEvent[],
): Promise<ActivityResult> {
  const { stored, run, state } = await append(worker, batch);
  let context: RunContext;
  try {
    context = await contextOf(worker, run, { after: stored.head, events: [] }, state);
  } catch (error) {
    if (error instanceof Unresolved && ifUnresolved) return { ...stored, facts: ifUnresolved(run, error) };
    throw error;
  }
  const events = await work(context, stored.head, state).catch((error: unknown) => {
    throw hasCode(error, 'hook_error')
      ? new PerdureError('hook_error', withoutContext(context, messageOf(error)))
      : error;
  });
  // The work may have been paid for, so it is worth waiting for a store that is down.
  await retryStore(() => worker.store.blobs.save(run.scope, context.stash));
  return { ...stored, facts: events };
}

/** The context of the current activity's run, as if the batch had been appended. */
export async function loadRun(worker: WorkerContext, batch: Batch): Promise<RunContext> {
  const { run: id } = writerFor(worker, batch.store);
  const run = await worker.store.runs.get(id);
  if (!run) throw new PerdureError('store_behind', `The store lacks run ${id}.`);
  return contextOf(worker, run, batch);
}

async function contextOf(
  worker: WorkerContext,
  run: RunRow,
  { after, events }: Omit<Batch, 'store'>,
  state = worker.store.runs.stateOf(run),
): Promise<RunContext> {
  worker.catalog.checkRun?.(run);
  let loading: Promise<Conversation> | undefined;
  const conversation = () => (loading ??= worker.conversations.at(run, after, events));

  // After a reset in Temporal, the row may have a holder that these events do not lead to. So the conversation decides.
  const holders = state.holders && (await conversation()).holders;
  const id = holders?.at(-1) ?? run.agent;
  let agent = await worker.catalog.find(id).catch(() => undefined);
  if (!agent || agent.source !== undefined) agent = await findAgent(worker, id, (await conversation()).base.source);
  if (holders) agent = await actingFor(worker.catalog, await findAgent(worker, run.agent), holders, agent);
  return { ...(await bind(worker, run, agent)), conversation };
}

async function findAgent({ catalog }: WorkerContext, id: string, source?: Json): Promise<AgentDefinition> {
  const agent = await catalog.find(id, source);
  // This error is retried: another worker may have the agent, or the next deploy may.
  if (!agent) throw new PerdureError('unavailable', `This worker has no agent "${id}".`);
  return agent;
}

/** The same context, with the last of `holders` as its agent. */
export async function heldBy<Context extends RunContext>(context: Context, holders: string[]): Promise<Context> {
  const { worker, run, stash } = context;
  const [named, holder] = [await findAgent(worker, run.agent), await findAgent(worker, holders.at(-1)!)];
  return { ...context, ...(await bind(worker, run, await actingFor(worker.catalog, named, holders, holder))), stash };
}

/** Puts an agent and one of its runs together. Every `RunContext` is made from this. */
export async function bind(
  worker: WorkerContext,
  run: RunRow,
  agent: AgentDefinition,
): Promise<Omit<RunContext, 'conversation'>> {
  const info = await infoOf(worker.store, run, agent);
  return { worker, run, agent: await worker.resolver.resolve(agent, info), info, stash: worker.store.blobs.stash() };
}

export function callInfoOf({ worker, run, conversation }: RunContext, id: string): CallInfo {
  return { id, root: worker.root ?? '.', conversation: async () => recall(worker.store, run, await conversation()) };
}

/**
 * The call's tool, if the agent still has it. In a flow, the tool comes from the flow's function, so this throws
 * `Diverged` if the code no longer agrees with the log.
 */
export async function toolFor(
  { worker, run, agent }: RunContext,
  batch: Batch,
  call: Pick<Call, 'id' | 'name'>,
): Promise<AgentTool | undefined> {
  if (!agent.flow) return (await toolsOf(worker, agent, run)).get(call.name);
  const request = await worker.flows.requestOf(run, agent, pointOf(worker, batch), call.id);
  return request && 'tool' in request ? request.tool : undefined;
}

/**
 * After a reset in Temporal, the store learns what was undone from the first new event, and only then raises its doubts.
 * Until then, an activity must not ask for calls.
 */
export function awaitsRewind({ worker, run }: RunContext, { after, events }: Omit<Batch, 'store'>): boolean {
  if (run.writer === writerFor(worker).execution || run.head === after) return false;
  return !link(run.id, after, events).some(({ id }) => id === run.head);
}

/** The point in the current run's log that is reached once the batch is appended. */
export function pointOf(worker: WorkerContext, { after, events }: Batch): Point {
  return { after, events, execution: writerFor(worker).execution };
}
