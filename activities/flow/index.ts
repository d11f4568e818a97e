// The `flow` activity: hands a flow's function the results that it has not seen, and logs what it asks for next.
import { PerdureError } from '../../agents/errors.ts';
import { check } from '../../agents/schema.ts';
import type { FlowEnd } from '../../core/call-types.ts';
import type { NewEvent } from '../../core/events.ts';
import type { State } from '../../core/state.ts';
import { type Advance, Diverged, type Ending } from '../../engine/flow/instance.ts';
import { redactJson, safeMessage, withoutContext } from '../../engine/secrets.ts';
import { INLINE } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import { toJson } from '../../util/json.ts';
import type { ActivityResult, Batch } from '../../workflows/contract.ts';
import {
  afterAppend,
  append,
  awaitsRewind,
  loadRun,
  pointOf,
  type RunContext,
  type WorkerContext,
} from '../context.ts';
import { exactly } from '../tool/exact.ts';
import { callsFor } from './calls.ts';

export function advanceFlow(worker: WorkerContext, batch: Batch): Promise<ActivityResult> {
  return afterAppend(worker, batch, async (context) => {
    try {
      return await nextOf(context, batch);
    } catch (error) {
      return divergence(context, error, worker.store.runs.stateOf(context.run).flow?.diverged !== undefined);
    }
  }).catch(async (error: unknown) => {
    const { stored, run, state } = await append(worker, batch);
    if (!(await mustSkipCleanUp(worker, run, state))) throw error;
    return { ...stored, facts: [{ type: 'flow_diverged', message: `This worker has no flow "${run.agent}".` }] };
  });
}

/**
 * A flow has to be able to stop without its code. The code is out of reach if it comes from a flow above that has diverged.
 * If it is only missing here, other workers get the time of a clean-up to take the activity.
 */
async function mustSkipCleanUp({ catalog }: WorkerContext, run: RunRow, { flow }: State): Promise<boolean> {
  if (!flow?.cleanUpBy) return false;
  const isLate = Date.now() >= flow.cleanUpBy;
  return catalog.find(run.agent).then(
    (found) => !found && isLate,
    (error: unknown) => error instanceof Diverged || (error instanceof PerdureError && isLate),
  );
}

export async function quickFlow(worker: WorkerContext, batch: Batch): Promise<NewEvent[]> {
  const context = await loadRun(worker, batch);
  // The regular activity takes over, and appends.
  if (awaitsRewind(context, batch)) throw new PerdureError('conflict', 'The run was reset.');
  const events = await nextOf(context, batch);
  await worker.store.blobs.save(context.run.scope, context.stash);
  return events;
}

async function nextOf(context: RunContext, batch: Batch): Promise<NewEvent[]> {
  const { worker, run, agent } = context;
  return eventsFor(context, batch, await worker.flows.use(run, agent, pointOf(worker, batch), (own) => own.advance));
}

/**
 * The event that says how the code differs. Once the log has one, this throws instead, and Temporal retries the activity
 * until a worker's code agrees.
 */
export function divergence(context: RunContext, error: unknown, isLogged = false): NewEvent[] {
  if (!(error instanceof Diverged)) throw error;
  const message = withoutContext(context, safeMessage(error, context.agent));
  if (isLogged) throw new Diverged(message);
  return [{ type: 'flow_diverged', message }];
}

/**
 * What follows from the result of a flow's only open call, so that a step needs no second activity. If anything goes
 * wrong here, the `flow` activity does this work instead.
 */
export async function advanceAfter(context: RunContext, batch: Batch, events: NewEvent[]): Promise<NewEvent[]> {
  const { worker, run, agent, stash } = context;
  const result = events.find((event) => event.type === 'tool_finished');
  if (!result) return [];
  try {
    const output = await worker.store.blobs.load(run.scope, result.output);
    const advance = await worker.flows.use(run, agent, pointOf(worker, batch), async (own) => {
      return (await own.finishAhead({ ...result, output })) && own.advance;
    });
    const next = advance ? await eventsFor(context, batch, advance) : [];
    await worker.store.blobs.save(run.scope, stash);
    return next;
  } catch {
    return [];
  }
}

async function eventsFor(context: RunContext, batch: Batch, advance: Advance): Promise<NewEvent[]> {
  const { asked, progress, ending } = advance;
  const { calls, verdicts } = await callsFor(
    context,
    awaitsRewind(context, batch) ? { ...advance, asked: [] } : advance,
  );
  // If calls were left out, the last result counts as unseen, so that the workflow asks the function again.
  const isWhole = calls.length === asked.length;
  const seen = isWhole ? advance.seen : advance.seen - 1;
  const end = isWhole && ending && (await endOf(context, ending));
  return [
    ...verdicts,
    { type: 'flow_advanced', seen, calls, ...(progress.length > 0 && { progress }), ...(end && { end }) },
  ];
}

export async function endOf(context: RunContext, ending: Ending): Promise<FlowEnd> {
  const { agent, stash } = context;
  const messageOf = (error: unknown) => withoutContext(context, safeMessage(error, agent));
  if ('error' in ending) return { failure: { code: ending.code, message: messageOf(ending.error) }, redo: ending.redo };
  try {
    const checked = agent.output ? await check(agent.output, ending.value) : { value: await exactly(ending.value) };
    if (checked.problem !== undefined) throw new Error(`The result does not fit its schema: ${checked.problem}.`);
    return { output: stash.keep(redactJson(toJson(checked.value), agent), INLINE.public, 'The result') };
  } catch (error) {
    return { failure: { code: 'invalid_output', message: messageOf(error) }, redo: [] };
  }
}
