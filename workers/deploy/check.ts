// Checks that the code in this process could continue every open run and schedule on its task queue.
import { Resolver } from '../../activities/resolve.ts';
import type { AgentDefinition } from '../../agents/agent.ts';
import { readContext } from '../../agents/context.ts';
import { hasCode } from '../../agents/errors.ts';
import { describeSchedules } from '../../client/direct/schedules.ts';
import type { Definition } from '../../core/definition.ts';
import { isRef } from '../../core/ref.ts';
import { OPEN, type RunArgs } from '../../core/run.ts';
import { isUnchecked } from '../../core/unchecked.ts';
import { Conversations } from '../../engine/conversation/cache.ts';
import type { Engine } from '../../engine/engine.ts';
import { Flows } from '../../engine/flow/cache.ts';
import { catalogsBelowFlows } from '../../engine/flow/catalog.ts';
import { Diverged } from '../../engine/flow/instance.ts';
import { withFrontEnd } from '../../engine/front-end.ts';
import { holderOf } from '../../engine/handoffs.ts';
import { readInput } from '../../engine/runs/checks.ts';
import { infoOf } from '../../engine/runs/info.ts';
import { argsIn, historyOf } from '../../engine/temporal/history.ts';
import { runningIds } from '../../engine/temporal/listings.ts';
import { describeWorkflow } from '../../engine/temporal/workflow.ts';
import { checkInput, toolsOf } from '../../engine/toolset.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { messageOf } from '../../util/errors.ts';
import type { Json } from '../../util/json.ts';
import { WORKFLOW_TYPE } from '../../workflows/contract.ts';
import { replayHistories } from '../histories.ts';
import { closeToolkits } from '../toolkits.ts';

/** A run or schedule that this code could not continue, and the reason. */
export type Obstacle = ({ run: string } | { schedule: string }) & { why: string };

export async function checkLive(engine: Engine): Promise<{ checked: number; obstacles: Obstacle[] }> {
  const { store, catalog } = engine;
  const obstacles: Obstacle[] = [];
  const resolver = new Resolver();
  const flows = new Flows(store);
  const catalogBelow = catalogsBelowFlows(store, flows, catalog);
  let checked = 0;

  async function obstaclesToRun(id: string, args: RunArgs): Promise<string[]> {
    const own = args.parent?.flow ? { ...engine, catalog: catalogBelow(id, args.parent.run) } : engine;
    try {
      return await obstaclesTo(own, resolver, flows, args, await store.runs.get(id));
    } catch (error) {
      if (!args.parent?.flow || !hasCode(error, 'unavailable')) throw error;
      // The flow above this run is named itself, and need not be again for each of its subagents.
      return error instanceof Diverged ? [] : [messageOf(error)];
    }
  }

  // One at a time, since all histories together might not fit in memory.
  async function* histories() {
    for (const id of await liveIds(engine)) {
      const described = await describeWorkflow(engine.temporal, id);
      if (described?.taskQueue !== engine.taskQueue || described.closeTime) continue;
      const history = await historyOf(engine, id);
      if (!history) continue;
      checked++;
      const args = described.type === WORKFLOW_TYPE ? argsIn(history) : undefined;
      const reasons = args ? await obstaclesToRun(id, args) : [];
      obstacles.push(...reasons.map((why) => ({ run: id, why })));
      // A history with no completed workflow task has nothing to replay.
      if (history.events?.some((event) => event.workflowTaskCompletedEventAttributes))
        yield { workflowId: id, history };
    }
  }
  const broken = await replayHistories(histories(), engine.workflowModules).finally(() =>
    Promise.all([closeToolkits(catalog), resolver.close()]),
  );
  obstacles.push(...broken.map(({ run, why }) => ({ run, why: `Its history does not replay. ${why}` })));

  for (const { scheduleId, action } of await describeSchedules(engine)) {
    const reasons = await obstaclesTo(engine, resolver, flows, (action.args?.[0] ?? {}) as RunArgs);
    obstacles.push(...reasons.map((why) => ({ schedule: scheduleId, why })));
  }
  return { checked, obstacles };
}

/** Asks both Temporal, whose list lags behind, and the store, which is current but has only the runs of agents. */
async function liveIds(engine: Engine): Promise<Set<string>> {
  return new Set([...(await runningIds(engine)), ...(await engine.store.runs.open())]);
}

/**
 * The reasons why this code could not continue a run. `run` is undefined for a schedule or a run that has not begun.
 */
async function obstaclesTo(
  engine: Engine,
  resolver: Resolver,
  flows: Flows,
  args: RunArgs,
  run?: RunRow,
): Promise<string[]> {
  const { store, catalog } = engine;
  if (args.store && args.store !== store.id) return [`It is in store ${args.store}, and PERDURE_STORE is ${store.id}.`];
  if (run && !OPEN.includes(run.status)) return [];

  // An agent from a prompt file is rebuilt from the source that its run recorded.
  const holder = run ? holderOf(store, run) : args.agent;
  const agent = await catalog.find(holder, run && (await pinnedBy(store, run))?.source);
  if (!agent) return [`The agent "${holder}" is gone.`];
  if (run?.first && Boolean(agent.flow) !== Boolean(store.runs.stateOf(run).flow))
    return [`"${holder}" was ${agent.flow ? 'an agent, and is now a flow' : 'a flow, and is now an agent'}.`];
  if (holder !== args.agent && !(await catalog.find(args.agent))) return [`The agent "${args.agent}" is gone.`];
  const { above = [], before = [] } = (run && store.runs.stateOf(run).traits.guards) ?? {};
  for (const id of [...above, ...before]) {
    if (!(await catalog.find(id))) return [`It has the guards of the agent "${id}", which is gone.`];
  }
  const input = await inputToCheck(engine, agent, args, run);
  const refusal = input !== undefined && (await readInput(agent, input).then(() => '', messageOf));
  if (refusal) return [refusal];
  // A run that has begun goes on with a context that no longer fits.
  const context = run ? store.runs.contextOf(run) : args.context;
  const misfit = !run?.first && !args.retry && (await readContext(agent, context).then(() => '', messageOf));
  if (misfit) return [misfit];
  const resolved = run ? await resolver.resolve(agent, await infoOf(store, run, agent)).catch(messageOf) : agent;
  if (typeof resolved === 'string') return [resolved];

  if (run?.first && agent.flow) return obstaclesToFlow(store, flows, run, agent);

  const calls = run ? store.runs.stateOf(run).calls.filter((call) => !call.problem) : [];
  if (!run || calls.length === 0) return [];

  const { base } = await new Conversations(store).at(run, run.head);
  const tools = withFrontEnd(await toolsOf(engine, resolved, run), base);
  const reasons = [];
  for (const { name, via, input: given } of calls) {
    const tool = tools.get(name);
    const problem = tool && (await checkInput(tool, await store.blobs.load(run.scope, given))).problem;
    if (!tool) reasons.push(`It waits on the ${via === 'agent' ? 'subagent' : 'tool'} "${name}", which is gone.`);
    else if (problem) reasons.push(`Its open call of "${name}" no longer fits the tool: ${problem}`);
  }
  return reasons;
}

/** Runs the flow's function on the recorded results, as a worker would to take the run over. No step runs. */
async function obstaclesToFlow(store: Store, flows: Flows, run: RunRow, flow: AgentDefinition): Promise<string[]> {
  const open = store.runs.stateOf(run).calls.filter((call) => !call.problem);
  const reasons = [];
  try {
    const point = { after: run.head, events: [] };
    const requests = await flows.use(run, flow, point, (own) => open.map(({ id }) => own.requestOf(id)));
    for (const [index, { name, input }] of open.entries()) {
      const request = requests[index];
      if (request?.kind !== 'tool') continue;
      const { problem } = await checkInput(request.tool, await store.blobs.load(run.scope, input));
      if (problem) reasons.push(`Its open call of "${name}" no longer fits the tool: ${problem}`);
    }
  } catch (error) {
    if (!(error instanceof Diverged)) throw error;
    reasons.push(error.message);
  }
  return reasons;
}

/** The definition of the agent that has the run now. */
async function pinnedBy(store: Store, run: RunRow): Promise<Definition | undefined> {
  if (store.runs.stateOf(run).holders) return (await new Conversations(store).at(run, run.head)).base;
  return (await store.log.started(run))?.definition;
}

/** The run's input, if it will still be validated. That happens at the start of a run and before each turn. */
async function inputToCheck(engine: Engine, agent: AgentDefinition, args: RunArgs, run?: RunRow) {
  const { store } = engine;
  if (run?.first) {
    const hasTurnAhead = agent.turns !== undefined || store.runs.stateOf(run).gate !== undefined;
    return hasTurnAhead ? (await new Conversations(store).at(run, run.head)).input : undefined;
  }
  // A subagent's input is checked as a call of its parent, and a fork reuses the input of its source run.
  if (args.parent || args.fork) return undefined;
  const given: Json = args.input ?? null;
  // The schema will be given what the guards make of this.
  if (isUnchecked(given)) return undefined;
  if (run) return store.blobs.load(run.scope, given);
  return isRef(given) ? undefined : given;
}
