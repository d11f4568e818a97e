// The activities behind a tool that is one of the user's own workflows or activities. See `workflows/external.ts`.
import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo, getClient } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { targetOf, type Tool } from '../../agents/tool.ts';
import { notStarted } from '../../core/calls.ts';
import type { NewEvent } from '../../core/events.ts';
import { giveUp, IN_DOUBT } from '../../engine/runs/outcome.ts';
import { safeMessage } from '../../engine/secrets.ts';
import { whyTooLarge } from '../../engine/temporal/size.ts';
import { stopToolCall } from '../../engine/temporal/tool-calls.ts';
import { describeWorkflow } from '../../engine/temporal/workflow.ts';
import { INLINE } from '../../store/blobs.ts';
import type { Claim } from '../../store/calls/claims.ts';
import { milliseconds } from '../../util/duration.ts';
import { toJson } from '../../util/json.ts';
import { readFailure } from '../../workflows/call-failure.ts';
import {
  type ActivityCall,
  type ActivityResult,
  type Batch,
  TOOL_CALL,
  type ToolCallArgs,
  toolCallId,
} from '../../workflows/contract.ts';
import { untilStopped } from '../attempt.ts';
import { append, loadRun, type WorkerContext } from '../context.ts';
import { through } from '../middleware.ts';
import { afterGuards, report, runOrSimulate } from './execute.ts';
import { type Execution, noEffects } from './execution.ts';
import { withClaim } from './index.ts';
import { prepare, type Prepared } from './prepare.ts';
import { simulate } from './simulate.ts';

type Ended = Pick<Execution, 'outcome' | 'value'>;

/** `toolCall` signals just before it closes. After that signal, one attempt waits this long for it to close. */
const CLOSING_MS = 5000;

const asExecution = (ended: Ended): Execution => ({
  ...ended,
  effects: { ...noEffects(), usedKey: true },
});

/**
 * Starts the call if nobody has. Gives its result if it has ended, and no events otherwise. Safe to repeat. `isEnding`
 * says that `toolCall` has signalled its end, and is worth waiting for.
 */
export async function externalTool(
  worker: WorkerContext,
  batch: Batch,
  call: ActivityCall,
  isEnding: boolean,
): Promise<ActivityResult> {
  async function work(job: Prepared, claim: Claim): Promise<NewEvent[]> {
    if (Array.isArray(claim)) return claim;
    const ended = await startOrCheck(job, isEnding);
    return ended ? close(job, ended) : [];
  }
  return withClaim(worker, batch, call, work, targetOf);
}

/** Cancels the call, for a run that is stopping. It does not wait for the user's workflow to clean up. */
export async function stopExternalTool(
  worker: WorkerContext,
  batch: Batch,
  call: ActivityCall,
): Promise<ActivityResult> {
  const { store } = worker;
  const { stored, run } = await append(worker, batch);
  const claim = await store.sql.write((tx) => store.claims.claim(tx, run, call.id, [notStarted(call)]));
  if (Array.isArray(claim)) return { ...stored, facts: claim };

  const hadEnded = !(await stopToolCall(getClient(), call.id));
  // A run has to be able to stop even if its agent is gone, so a failure here only leaves the outcome unknown.
  const facts = hadEnded && (await keepResult(worker, batch, call).catch(() => undefined));
  return {
    ...stored,
    facts: facts || (await giveUp(store, run, call, 'The run stopped, and the call was cancelled.')),
  };
}

async function keepResult(worker: WorkerContext, batch: Batch, call: ActivityCall): Promise<NewEvent[]> {
  const job = await prepare(await loadRun(worker, batch), batch, call, targetOf);
  return close(job, asExecution(await endOf(job)));
}

async function startOrCheck(job: Prepared, isEnding: boolean): Promise<Execution | undefined> {
  const { worker, run, call } = job;
  const { sql, claims } = worker.store;
  const id = toolCallId(call.id);
  // The start of `toolCall` has a claim of its own, which is closed once Temporal has the workflow. Temporal refuses a
  // second start only while it keeps the workflow's history, but this claim lasts. Erasure also finds the workflow by it.
  const start = await sql.write((tx) => claims.claim(tx, run, id));
  let described = start === 'won' ? undefined : await describeWorkflow(getClient(), id);
  if (!Array.isArray(start)) {
    const instead = described ? undefined : await begin(job);
    if (instead) return instead;
    await claims.close(run, id, []);
    await undoLateStart(job);
    if (!described) return undefined;
  }

  for (const until = Date.now() + CLOSING_MS; described && !described.closeTime; await sleep(25)) {
    if (!isEnding) return undefined;
    if (Date.now() >= until)
      throw ApplicationFailure.create({ message: `${id} has yet to close.`, category: 'BENIGN' });
    described = await describeWorkflow(getClient(), id);
  }
  return asExecution(described ? await endOf(job) : inDoubt(job, 'Temporal no longer has the call.'));
}

/** If the run was stopped or erased just before `toolCall` started, whoever did that found no workflow to stop. */
async function undoLateStart({ worker, call }: Prepared): Promise<void> {
  const claim = await worker.store.claims.find(call.id);
  if (claim && !claim.outcome) return;
  const client = getClient();
  const request = { namespace: client.options.namespace, workflowExecution: { workflowId: toolCallId(call.id) } };
  // The client's own signal aborts when the activity is cancelled, which is likely by now.
  await client.withAbortSignal(new AbortController().signal, async () => {
    await stopToolCall(client, call.id);
    if (!claim) await client.workflowService.deleteWorkflowExecution(request);
  });
}

/** Starts the call. Resolves with an outcome only if it cannot start, or if an eval or a middleware answers in its place. */
async function begin(job: Prepared): Promise<Execution | undefined> {
  const { worker, run, agent, call, ready } = job;
  if (!ready.tool) return asExecution({ outcome: 'error', value: ready.problem });
  const layers = worker.middleware.map((layer) => layer.tool);
  const toolRun = { run, agent, call, tool: ready.tool, input: ready.value, unchecked: job.guards.length > 0 };
  let hasStarted = false;
  const ran = await through(layers, toolRun, async ({ tool, input }) => {
    if (await simulate(job, call, tool))
      return untilStopped(job, (stopped) => runOrSimulate({ ...job, stopped }, tool, input));
    const workflowId = toolCallId(call.id);
    const args = { run: run.id, call: call.id, key: job.key, input: toJson(input), ...settingsOf(tool) };
    const tooLarge = await whyTooLarge(getClient(), workflowId, args);
    if (tooLarge) return asExecution({ outcome: 'error', value: `This call was not run. Its input ${tooLarge}.` });
    await getClient()
      .workflow.start(TOOL_CALL, {
        workflowId,
        taskQueue: activityInfo().taskQueue,
        args: [args],
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        staticSummary: call.name,
      })
      .catch((error: Error) => error.name === 'WorkflowExecutionAlreadyStartedError' || Promise.reject(error));
    hasStarted = true;
    return asExecution({ outcome: 'ok', value: `The ${args.via} was started.` });
  });
  return hasStarted ? undefined : ran;
}

function settingsOf(tool: Tool): Omit<ToolCallArgs, 'run' | 'call' | 'key' | 'input'> {
  const { type, taskQueue } = targetOf(tool)!;
  const [timeout, heartbeatTimeout] = [tool.timeout, tool.activity?.heartbeatTimeout].map((given) =>
    given === undefined ? undefined : milliseconds(given, 'timeout'),
  );
  const via = tool.workflow ? 'workflow' : 'activity';
  return { via, type, taskQueue, timeout, heartbeatTimeout, retries: tool.retries ?? 0 };
}

/** What became of a call whose workflow has closed. */
async function endOf(job: Prepared): Promise<Ended> {
  try {
    return { outcome: 'ok', value: await getClient().workflow.getHandle(toolCallId(job.call.id)).result() };
  } catch (error) {
    if (!(error instanceof Error) || error.name !== 'WorkflowFailedError') throw error;
    const { kind, message } = readFailure(error);
    if (kind === 'unstarted')
      return { outcome: 'error', value: 'This call was not run, because no worker took it in time.' };
    const told = safeMessage(message, job.agent);
    return kind === 'failed' ? { outcome: 'error', value: told } : inDoubt(job, `The call did not finish (${told}).`);
  }
}

function inDoubt({ ready }: Prepared, why: string): Ended {
  return ready.tool?.readOnly ? { outcome: 'error', value: why } : { outcome: 'unknown', value: `${why} ${IN_DOUBT}` };
}

function close(prepared: Prepared, ran: Execution): Promise<NewEvent[]> {
  return untilStopped(prepared, async (stopped) => {
    const job = { ...prepared, stopped };
    const { events, stash } = await report(job, await afterGuards(job, ran), INLINE.internal);
    return job.worker.store.claims.close(job.run, job.call.id, events, stash);
  });
}
