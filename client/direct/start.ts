import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { type AgentDefinition, everyModelOf } from '../../agents/agent.ts';
import { contextAsJson, readContext } from '../../agents/context.ts';
import { withCode, hasCode, PerdureError } from '../../agents/errors.ts';
import { modelName, toModel } from '../../agents/model.ts';
import { preview } from '../../core/ref.ts';
import type { RunArgs } from '../../core/run.ts';
import { requireAgent } from '../../engine/catalog.ts';
import type { Engine } from '../../engine/engine.ts';
import { possibleHolders } from '../../engine/handoffs.ts';
import { countStart } from '../../engine/quotas.ts';
import { checkName, conflict, readArgs, readInput } from '../../engine/runs/checks.ts';
import { attachAll } from '../../integrations/documents/attachments.ts';
import { INLINE, type Stash } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import { evalMarkOf } from '../../store/runs.ts';
import { toJson } from '../../util/json.ts';
import { escapeMarkdown } from '../../util/text.ts';
import { WORKFLOW_TYPE } from '../../workflows/contract.ts';
import type { ForkOptions, StartOptions } from '../backend.ts';
import { noChatWith } from '../refusals.ts';
import { arrivalOf } from './arrival.ts';
import { findRun, isFlow } from './find.ts';
import { mayGuardInput, uncheckedStart } from './unchecked.ts';

export async function start(
  engine: Engine,
  agent: string,
  options: StartOptions & Pick<RunArgs, 'eval'>,
): Promise<string> {
  const { id, input: given = {}, files: blobs = [], ...rest } = options;
  const isBlank = blobs.length > 0 && typeof given === 'string' && given.trim() === '';
  const input = await withCode('invalid_input', 'The input is not JSON', () => toJson(isBlank ? {} : given));
  const args = readArgs({ ...rest, agent, context: contextAsJson(rest.context) });
  // A client with no agents in its config leaves these checks to the worker.
  const knowsAgents = (await engine.catalog.find(agent)) ?? (await engine.catalog.list()).length > 0;
  const known = knowsAgents ? await requireAgent(engine.catalog, agent) : undefined;
  if (known?.flow && args.chat) throw noChatWith(agent);
  await readInput(known, input);
  await readContext(known, args.context);

  const stash = engine.store.blobs.stash();
  const files = await attachAll(blobs, stash);
  const kept = stash.keep(input, INLINE.public, 'The input');
  return launch(engine, id, { ...args, input: kept, ...(files.length > 0 && { files }) }, stash);
}

export async function fork(engine: Engine, from: string, options: ForkOptions) {
  const { id, step, message, model, limits, by } = options;
  const source = await findRun(engine, from);
  if (await isFlow(engine, source))
    throw new PerdureError('invalid_input', `Run ${from} is a flow, and has no conversation to fork.`);
  const { steps } = engine.store.runs.stateOf(source);
  if (step !== undefined && !(Number.isInteger(step) && step >= 0 && step <= steps)) {
    throw new PerdureError('invalid_input', `Run ${from} can be forked at steps 0 to ${steps}, not at ${step}.`);
  }
  if (message !== undefined) await readInput(undefined, message);
  const agent = await engine.catalog.find(source.agent);
  if (agent && model !== undefined) checkForkModel(await possibleHolders(engine.catalog, agent), model);
  await readContext(agent, engine.store.runs.contextOf(source));
  const stash = engine.store.blobs.stash();
  const input = message === undefined ? undefined : stash.keep(message, INLINE.public, 'The message');
  const args = {
    agent: source.agent,
    user: source.user,
    tenant: source.tenant,
    by,
    input,
    limits,
    eval: evalMarkOf(source),
  };
  const forkAt = (at: number) => launch(engine, id, readArgs({ ...args, fork: { run: from, step: at, model } }), stash);
  return forkAt(step ?? steps).catch(async (error: unknown) => {
    if (id === undefined || step !== undefined || !hasCode(error, 'conflict')) throw error;
    // This may be a repeat of a fork of "all steps", made when the run had fewer.
    const earlier = await findRun(engine, id).catch(() => undefined);
    const { fork: first } = earlier ? await engine.store.runs.sourceOf(earlier) : {};
    if (!first) throw error;
    return forkAt(first.step);
  });
}

/** `agents` are those that may have the run at the step that it is forked from. */
export function checkForkModel(agents: AgentDefinition[], model: string): void {
  // Only the worker knows which models a function gives.
  if (agents.some((agent) => typeof agent.model === 'function')) return;
  const own = [...new Set(agents.flatMap(everyModelOf).map(modelName))];
  try {
    if (!own.includes(model)) toModel(model);
  } catch {
    const choices = `Use one of the agent's (${own.join(', ')}), or openai/ID or anthropic/ID.`;
    throw new PerdureError('invalid_input', `There is no model "${model}". ${choices}`);
  }
}

export async function launch(
  engine: Engine,
  wanted: string | undefined,
  plain: RunArgs,
  given: Stash,
): Promise<string> {
  const { store } = engine;
  const id = wanted ?? crypto.randomUUID();
  const isGuarded = plain.input !== undefined && (await mayGuardInput(engine, plain));
  const { args, stash } = isGuarded ? uncheckedStart(engine, id, plain, given) : { args: plain, stash: given };
  // An earlier start may have come from a client that knew more, or less, about the agent's guards.
  const isSame = (test: (args: RunArgs) => boolean) =>
    test(args) || test(isGuarded ? plain : uncheckedStart(engine, id, plain, given).args);
  if (wanted !== undefined) {
    checkName('A run id', id);
    // The store remembers a run for longer than Temporal does.
    const stored = await store.runs.get(id);
    if (stored) return isSame((one) => isRepeatOf(engine, stored, one)) ? id : Promise.reject(conflict(id));
    await store.runs.refuseIfDeleted(id);
  }
  const accounts = await countStart(engine, id, args);
  let execution: string | undefined;
  try {
    await store.blobs.save(await store.runs.scopeFor(id, args), stash);
    execution = (await startWorkflow(engine, id, args)) ?? (await startedBefore(engine, id, isSame));
  } catch (error) {
    // After a conflict, the count is that of the start which took the id.
    if (accounts.length > 0 && !hasCode(error, 'conflict'))
      await store.quotas.uncountStart(accounts, id).catch(() => {});
    throw error;
  }
  // The worker also adds the run to the store. Doing it here fixes the order of a session's runs, and makes the run
  // visible with no worker up. A failure is ignored: the run has started, and the caller needs its id.
  if (execution) await store.runs.enqueue(id, execution, args).catch(() => {});
  return id;
}

/** A signed-in user does not choose their context. It may change between two tries, such as when a token is renewed. */
function isRepeatOf({ store: { runs }, signedIn }: Engine, stored: RunRow, args: RunArgs): boolean {
  return runs.wasStartedWith(stored, signedIn && args.context ? { ...args, context: runs.contextOf(stored) } : args);
}

/** Resolves with the execution, or with nothing if the id is taken. */
async function startWorkflow(engine: Engine, id: string, args: RunArgs): Promise<string | undefined> {
  const isSealed = engine.dataConverter !== undefined;
  try {
    const { firstExecutionRunId } = await engine.temporal.workflow.start(WORKFLOW_TYPE, {
      workflowId: id,
      taskQueue: engine.taskQueue,
      args: [{ ...args, store: engine.store.id }],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      requestEagerStart: engine.eagerStart,
      staticSummary: isSealed ? args.agent : `${args.agent} ${escapeMarkdown(preview(args.input ?? ''))}`,
    });
    return firstExecutionRunId;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
    throw error;
  }
}

/**
 * For an id that Temporal already has. Throws `conflict` unless it was started with the same arguments. Resolves with
 * its execution if it was started for this store.
 */
async function startedBefore(engine: Engine, id: string, isSame: (test: (args: RunArgs) => boolean) => boolean) {
  const { runs, id: store } = engine.store;
  const { execution, args: first } = await arrivalOf(engine, id);
  if (first?.store !== undefined && first.store !== store) {
    throw new PerdureError('conflict', `Run ${id} exists in Temporal, and belongs to another store. Use another id.`);
  }
  if (!first || !isSame((args) => runs.fingerprintOf(first) === runs.fingerprintOf(args))) throw conflict(id);
  return first.store === store ? execution : undefined;
}
