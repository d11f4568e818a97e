// Reads how a run was started from Temporal's history. It is for runs that the store lacks, because their client died
// between starting the workflow and adding the run to the store.
import type { RunArgs } from '../../core/run.ts';
import type { Engine } from '../../engine/engine.ts';
import { readArgs } from '../../engine/runs/checks.ts';
import { ignoreNotFound } from '../../engine/temporal/listings.ts';
import { contextOf, firstValueIn } from '../../engine/temporal/workflow.ts';
import { WORKFLOW_TYPE } from '../../workflows/contract.ts';

/** Enough to hold a first workflow task that was lost, and the one that follows it. */
const FIRST_EVENTS = 20;

export type Arrival = {
  /** The id of the workflow's first execution. */
  execution: string;
  /** Unset if the workflow is not an agent's run, or its arguments are not valid. */
  args?: RunArgs;
  /** A worker has finished at least one of its workflow tasks. */
  taken: boolean;
};

/** How the workflow with this id began. */
export async function arrivalOf(engine: Engine, id: string): Promise<Arrival> {
  const { temporal, namespace } = engine;
  async function firstEvents(runId?: string) {
    const request = { namespace, execution: { workflowId: id, runId }, maximumPageSize: FIRST_EVENTS };
    return (await temporal.workflowService.getWorkflowExecutionHistory(request)).history?.events ?? [];
  }
  const latest = await firstEvents();
  const { firstExecutionRunId, continuedExecutionRunId } = latest[0]?.workflowExecutionStartedEventAttributes ?? {};
  const execution = firstExecutionRunId ?? '';
  // A run drops its input when it continues as new, so the input is read from the first execution.
  const events = (continuedExecutionRunId && (await firstEvents(execution).catch(ignoreNotFound))) || latest;
  const start = events[0]?.workflowExecutionStartedEventAttributes;
  const taken = events.some((event) => event.workflowTaskCompletedEventAttributes);
  const given =
    start?.workflowType?.name === WORKFLOW_TYPE && (await firstValueIn(temporal, contextOf(temporal, id), start.input));
  try {
    return { execution, taken, args: readArgs(given) };
  } catch {
    return { execution, taken };
  }
}
