// Runs agents from the user's own Temporal workflows. This file is bundled into their sandbox, so apart from types it
// imports only Temporal's workflow API and constants.
import * as temporal from '@temporalio/workflow';
import type { AgentDefinition } from '../agents/agent.ts';
import type { RunArgs, RunResult, RunStatus, Signals } from '../core/run.ts';
import { type CallerActivities, TASK_QUEUE, WORKFLOW_TYPE } from '../workflows/contract.ts';
import type { ContextOption } from './backend.ts';
import type { InputOption } from './client.ts';

/** A little under the 2 MiB that Temporal carries by default. */
const MAX_ARGUMENT_BYTES = 2_000_000;

type OutputOf<A> = A extends AgentDefinition<infer Output, infer _Input, infer _Context> ? Output : never;

/** What a run of the agent `A` is started with. */
export type AgentArgs<A extends AgentDefinition = AgentDefinition> = Pick<
  RunArgs,
  'session' | 'user' | 'tenant' | 'by' | 'limits'
> &
  (A extends AgentDefinition<infer _Output, infer Input, infer Context>
    ? InputOption<Input> & ContextOption<Context>
    : never);

/** The options of `runAgent` and `startAgent`. */
export type RunAgentOptions<A extends AgentDefinition = AgentDefinition> = AgentArgs<A> & {
  /** The run's id. Starting it again with the same arguments gives the same run's result. Default: a random id. */
  id?: string;
  /** The task queue of Perdure's workers. Default `perdure`. */
  taskQueue?: string;
  /** Whether an open run is cancelled or goes on when the calling workflow closes. Default `REQUEST_CANCEL`. */
  parentClosePolicy?: 'REQUEST_CANCEL' | 'ABANDON';
};

/** The type of the workflow `agentRun` for the agent `A`, for a plain Temporal client's `start` and `execute`. */
export type AgentWorkflow<A extends AgentDefinition = AgentDefinition> = (
  args: AgentArgs<A> & { agent: string },
) => Promise<RunResult<OutputOf<A>>>;

/** A run that a workflow has started. */
export interface AgentHandle<Output = unknown> {
  /** The run's id, which is also its workflow's. */
  id: string;
  /** Waits for the run's end. A failure's `cause` is an `ApplicationFailure`, whose `type` is the failure code. */
  result(): Promise<RunResult<Output>>;
  /** Sends one of `signals`. */
  signal<Payload>(signal: temporal.SignalDefinition<[Payload]>, payload: NoInfer<Payload>): Promise<void>;
  /** The run's state, and what it waits for. A workflow cannot send a query, so this takes an activity. */
  status(): Promise<RunStatus>;
  /** Asks the run to stop. */
  cancel(): Promise<void>;
}

const signal = <Name extends keyof Signals>(name: Name) => temporal.defineSignal<[Signals[Name]]>(name);

/** A run's signals, for the handle of `startAgent` or of a Temporal client. */
export const signals = {
  approve: signal('approve'),
  reject: signal('reject'),
  respond: signal('respond'),
  message: signal('message'),
  provide: signal('provide'),
};

/** A run's `status` query, for the handle of a Temporal client. */
export const statusQuery = temporal.defineQuery<RunStatus>('status');

/** Runs an agent as a child workflow, and waits for its result. Write `runAgent<typeof theAgent>` for its types. */
export async function runAgent<A extends AgentDefinition = AgentDefinition>(
  agent: string,
  options: NoInfer<RunAgentOptions<A>>,
): Promise<RunResult<OutputOf<A>>> {
  return (await startAgent<A>(agent, options)).result();
}

/** Starts an agent as a child workflow, and resolves with a handle once Temporal has the run. */
export async function startAgent<A extends AgentDefinition = AgentDefinition>(
  agent: string,
  options: NoInfer<RunAgentOptions<A>>,
): Promise<AgentHandle<OutputOf<A>>> {
  const given: RunAgentOptions = { ...options };
  const { id = temporal.uuid4(), taskQueue = TASK_QUEUE, parentClosePolicy = 'REQUEST_CANCEL', ...rest } = given;
  const args = { ...rest, agent, input: rest.input ?? {} };
  check(id, args);

  const retry = { maximumInterval: '30s' } as const;
  const activities = temporal.proxyActivities<CallerActivities>({ taskQueue, startToCloseTimeout: '1m', retry });
  /** Resolves with nothing if a run with this id is open. */
  const start = () =>
    temporal
      .startChild<(args: unknown) => Promise<RunResult<OutputOf<A>>>>(WORKFLOW_TYPE, {
        workflowId: id,
        taskQueue,
        args: [args],
        parentClosePolicy,
        staticSummary: agent,
      })
      .catch((error: Error) =>
        error.name === 'WorkflowExecutionAlreadyStartedError' ? undefined : Promise.reject(error),
      );

  let child = await start();
  async function waitForResult() {
    // Only its parent can wait for a workflow. So once the open run has ended, it is started again: that runs nothing,
    // and gives the stored result.
    while (!child) child = await activities.runClosed(id).then(start);
    return child.result();
  }
  let result: ReturnType<typeof waitForResult> | undefined;
  const external = temporal.getExternalWorkflowHandle(id);
  return {
    id,
    result: () => (result ??= waitForResult()),
    signal: (definition, payload) => external.signal(definition, payload),
    status: () => activities.runStatus(id),
    cancel: () => external.cancel(),
  };
}

/** Temporal would answer these mistakes by stalling the calling workflow. */
function check(id: unknown, args: { agent: unknown }): void {
  const refuse = (message: string) => temporal.ApplicationFailure.nonRetryable(message, 'invalid_input');
  if (typeof args.agent !== 'string') throw refuse("Name the agent by its id: runAgent<typeof fraud>('fraud', …).");
  if (typeof id !== 'string' || !id.trim() || id.length > 200) throw refuse('id must be text of 1 to 200 characters.');
  if (id === temporal.workflowInfo().workflowId) throw refuse("id must differ from the calling workflow's own.");
  let text: string;
  try {
    text = JSON.stringify(args);
  } catch (error) {
    throw refuse(`The input is not JSON: ${String(error)}`);
  }
  const bytes = new TextEncoder().encode(text).length;
  if (bytes > MAX_ARGUMENT_BYTES)
    throw refuse(`The run's arguments are ${bytes} bytes, and a workflow can pass at most ${MAX_ARGUMENT_BYTES}.`);
}
