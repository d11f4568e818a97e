// What the workflow asks of its activities. Names and shapes here are in stored histories, so they cannot change
// freely.
import type { Rule } from '../core/approval.ts';
import type { Call, FlowCall } from '../core/call-types.ts';
import type { Inherited } from '../core/definition.ts';
import type { EarlyResults } from '../core/early.ts';
import type { NewEvent, Of, StampedEvent } from '../core/events.ts';
import type { Failure } from '../core/failure.ts';
import type { Pending } from '../core/pending.ts';
import type { RunArgs, RunResult, RunStatus, Signals, SubagentEnd } from '../core/run.ts';
import type { Usage } from '../core/usage.ts';
import type { Json } from '../util/json.ts';

export const WORKFLOW_TYPE = 'agentRun';
export const TASK_QUEUE = 'perdure';
/** The type of the failure for a completed run whose answer does not fit in a payload. */
export const ANSWER_TOO_LARGE = 'answer_too_large';
export const SEARCH_ATTRIBUTES = { agent: 'PerdureAgent', state: 'PerdureState' } as const;

/** Events for the store, to follow the event `after`. Appending them again changes nothing. */
export type Batch = {
  /**
   * The store's id, then a slash and the run's format. A worker with another store or an older format refuses the
   * batch.
   */
  store: string;
  after: string | null;
  events: StampedEvent[];
  /** The run's working time so far, and its limit. A run under the rules of format 1 sends none. */
  time?: { worked: number; limit: number };
  /** The run's agent may be one that only the function of a flow above it knows. */
  belowFlow?: boolean;
};

/**
 * What an append gives back. `head` is the id of the batch's last event, and `undone` what a reset's abandoned steps
 * spent.
 */
export type Stored = { head: string | null; undone?: Usage };

/**
 * `facts` are the new events that the activity's work led to. Stored histories fix the name. `early` has the results of
 * the calls that ran inside a `model` activity.
 */
export type ActivityResult = Stored & { facts: NewEvent[]; early?: EarlyResults };

export type Opening =
  | {
      state: 'open' | 'queued';
      store: string;
      head: string | null;
      facts: NewEvent[];
      /** For a queued run, how many places it is behind the run that holds its session. */
      place?: number;
      /** For an open run, the one that is next in its session. */
      next?: string;
    }
  | { state: 'done'; result: RunResult };

/** A call as its activity gets it. */
export type ActivityCall = Pick<Call, 'id' | 'name' | 'input' | 'parsed' | 'doubt' | 'askedAt' | 'rule'> & {
  granted?: boolean;
  /**
   * For a flow's call. If it `isAlone`, its activity may also hand the result to the flow's function. `diverged` is set
   * if the log already says that the code differs.
   */
  ofFlow?: Pick<FlowCall, 'key'> & { isAlone?: boolean; diverged?: boolean };
};

/** How a flow's subagent ended: with a `result` or a `failure`. */
export type Collected = Stored & { result?: RunResult; failure?: Failure; end?: SubagentEnd };

/**
 * What the schema made of an approver's edit, if it changed it. `surprising` is set if the approver has not seen the
 * change.
 */
export type Edit = {
  parsed: Json;
  surprising: boolean;
  /** Set if the edit falls under a stricter rule than the request did. It then counts as surprising too. */
  rule?: Rule;
};

export type Finished = Of<NewEvent, 'tool_finished'>;

/** `value` is what a person wrote. `call` is the call that it answers or edits. */
export type SignalToCheck = {
  name: keyof Signals;
  value: Json;
  call?: Pick<Call, 'id' | 'name'>;
  inherited: Inherited;
  holders?: string[];
};

/** Has the `value` as the guards left it, or else why they `blocked` it. */
export type CheckedSignal = { verdicts: Of<NewEvent, 'guard_checked'>[]; value?: Json; blocked?: string };

/** The workflow that runs one of the user's own workflows or activities for a tool call. */
export const TOOL_CALL = 'toolCall';
export const toolCallId = (call: string) => `${call}.tool`;

/** Times are in milliseconds. */
export type ToolCallArgs = {
  run: string;
  call: string;
  /** Set if a flow makes a call again. It is the first call's id, which the user's workflow or activity gets again. */
  key?: string;
  via: 'workflow' | 'activity';
  type: string;
  taskQueue: string;
  input: Json;
  timeout?: number;
  heartbeatTimeout?: number;
  retries: number;
};

/** What `perdure/workflow` calls from the user's workflows. */
export interface CallerActivities {
  runStatus(id: string): Promise<RunStatus>;
  /** Returns once the workflow with this id has closed. */
  runClosed(id: string): Promise<void>;
}

export interface Activities extends CallerActivities {
  /** Checks the arguments and makes the run's first events, or says that an earlier run still has the session. */
  open(args: RunArgs, execution: string, scheduled?: boolean): Promise<Opening>;
  /** Only appends the batch. If the run has ended, `next` is the next run of its session, to be woken. */
  record(batch: Batch): Promise<ActivityResult & { next?: string }>;
  turn(batch: Batch): Promise<ActivityResult>;
  model(batch: Batch): Promise<ActivityResult>;
  observe(batch: Batch): Promise<ActivityResult>;
  /** Hands a flow's function the results that it has not seen, and returns the calls that it asks for next. */
  flow(batch: Batch): Promise<ActivityResult>;
  /** Does the same as a local activity, and so appends nothing. */
  quickFlow(batch: Batch): Promise<NewEvent[]>;
  /** Pins the agent that takes over the conversation. */
  handOff(batch: Batch): Promise<ActivityResult>;
  /** Finds out how long the activities and subagents that are under way have worked. */
  checkTime(batch: Batch): Promise<ActivityResult>;
  tool(batch: Batch, call: ActivityCall): Promise<ActivityResult>;
  /** Runs a quick tool. It appends nothing, and reads the batch only for the run's memory. */
  quickTool(batch: Batch, call: ActivityCall): Promise<NewEvent[]>;
  /** Starts or checks a call of the user's own workflow or activity. There are no `facts` while it runs. */
  externalTool(batch: Batch, call: ActivityCall, isEnding: boolean): Promise<ActivityResult>;
  stopExternalTool(batch: Batch, call: ActivityCall): Promise<ActivityResult>;
  /** Replaces a result's references with their values. Fails if Temporal could not carry it then. */
  wholeResult(result: RunResult): Promise<RunResult>;
  /** Decides what became of a call whose activity gave no result. */
  settle(batch: Batch, call: ActivityCall): Promise<ActivityResult>;
  /** Reads what a subagent that has ended did and spent. Undefined if it never reached the store. */
  settleSubagent(batch: Batch, child: string): Promise<SubagentEnd | undefined>;
  /** Reads how a flow's subagent ended. */
  collectSubagent(batch: Batch, child: string): Promise<Collected>;
  /** Which of these workflows have closed. */
  closedAmong(children: string[]): Promise<string[]>;
  /** Moves a result's content to the store, and gives the result with references. */
  keepResult(batch: Batch, result: RunResult): Promise<RunResult>;
  /** Whether edited input is valid for the call, or for the run where `call` is its gate. */
  checkEdit(batch: Batch, input: Json, call: ActivityCall, isGate: boolean): Promise<boolean | Edit>;
  /** Runs the guards on what a person has sent. */
  checkSignal(batch: Batch, sent: SignalToCheck): Promise<CheckedSignal>;
  /** Runs the parent's guards on a subagent's result. */
  checkResult(batch: Batch, result: Finished): Promise<ActivityResult>;
  /** Finds the signals for these waits that Temporal received before their deadlines. */
  decisionsInTime(batch: Batch, waits: Overdue[]): Promise<{ name: string; payload: Json; at: number }[]>;
}

export type Overdue = Pick<Pending, 'id' | 'keys'> & { since: number; deadline: number };
