// What the workflow takes and gives, and what it asks of its activities.
import type { Attachment, Budget, Call, Fact, Pending, Sender, Source, TimedFact } from './events.ts';
import type { Json } from './json.ts';
import type { LimitOptions, Limits } from './limits.ts';
import type { Usage } from './usage.ts';

export const WORKFLOW_TYPE = 'agentRun';
export const TASK_QUEUE = 'perdure';
export const SEARCH_ATTRIBUTES = { agent: 'PerdureAgent', state: 'PerdureState' } as const;

export type RunArgs = {
  agent: string;
  input?: Json;
  session?: string;
  user?: string;
  /** Who started it, where that is not its user. */
  by?: string;
  limits?: LimitOptions;
  files?: Attachment[];
  /** The store that the client wrote to. A worker with another one refuses the run. */
  store?: string;
  fork?: { run: string; step: number; model?: string };
  /** The failed run that this one goes on from. */
  retry?: { run: string };
  /** Set for a subagent. `caps` can only lower its own limits. */
  parent?: { run: string; call: string; caps: Budget & Pick<Limits, 'depth' | 'wait'> };
};

export type RunResult<Output = Json> = {
  output: Output;
  steps: number;
  usage: Usage;
  sources?: Source[];
  /** Messages that came too late for the model to see. */
  unread?: Json[];
  /** Set where `lastAnswer` made the model answer early. */
  stopped?: 'step_limit';
};

export const RUN_STATES = ['queued', 'running', 'waiting', 'completed', 'failed', 'cancelled', 'terminated'] as const;
export type RunState = (typeof RUN_STATES)[number];

/** The states of a run that has not ended. */
export const OPEN: RunState[] = ['queued', 'running', 'waiting'];
export type RunStatus = { state: RunState; steps: number; usage: Usage; pending: Pending[] };

export type Signals = {
  approve: Sender & { id: string; input?: Json };
  /** A call may be approved and then ask a question, under one id. Only `kind: 'response'` declines that question. */
  reject: Sender & { id: string; reason?: string; kind?: 'approval' | 'response' };
  respond: Sender & { id: string; output: Json };
  message: Sender & { text: Json };
  provide: Sender & { key: string; value: Json };
};

/** Events for the store, to follow the event `after`. Appending them again changes nothing. */
export type Batch = {
  /** The store's id. After a slash comes the run's format, so that a worker which is too old leaves it alone. */
  store: string;
  after: string | null;
  events: TimedFact[];
  /** The run's working time so far, and its limit. A run under the rules of format 1 sends none. */
  time?: { worked: number; limit: number };
};

/** `head` is the id of the batch's last event. `undone` is what was spent on steps that a reset undid. */
export type Stored = { head: string | null; undone?: Usage };

/** `facts` are what the activity has to add. */
export type Done = Stored & { facts: Fact[] };

export type Opening =
  | {
      state: 'open' | 'queued';
      store: string;
      head: string | null;
      facts: Fact[];
      /** For a queued run, how many places it is behind the run that holds its session. */
      place?: number;
      /** For an open run, the one that is next in its session. */
      next?: string;
    }
  | { state: 'done'; result: RunResult };

/** A call as its activity gets it. */
export type ToolCall = Pick<Call, 'id' | 'name' | 'input' | 'parsed' | 'doubt' | 'askedAt'> & { granted?: boolean };

/** What the schema makes of an approver's edit, where that is something else. If it is `surprising`, they did not see it. */
export type Edit = { parsed: Json; surprising: boolean };

/** What the store knows of a subagent that has ended. `effects` names what it did, if calling it again could repeat that. */
export type SubagentEnd = { usage: Usage; worked: number; effects?: string };

export interface Activities {
  /** Checks the start and pins the definition, or says that the session is taken. */
  open(args: RunArgs, execution: string, scheduled?: boolean): Promise<Opening>;
  /** `next` is the run whose turn it is now that this one has ended. */
  record(batch: Batch): Promise<Done & { next?: string }>;
  turn(batch: Batch): Promise<Done>;
  model(batch: Batch): Promise<Done>;
  observe(batch: Batch): Promise<Done>;
  /** Finds out how long the activities and subagents that are under way have worked. */
  checkTime(batch: Batch): Promise<Done>;
  tool(batch: Batch, call: ToolCall): Promise<Done>;
  /** Appends nothing. The batch is there for the tool to read memory from. */
  quickTool(batch: Batch, call: ToolCall): Promise<Fact[]>;
  /** Decides what became of a call whose activity gave no result. */
  settle(batch: Batch, call: ToolCall): Promise<Done>;
  /** Gives nothing for a subagent that never reached the store. */
  settleSubagent(batch: Batch, child: string): Promise<SubagentEnd | undefined>;
  /** The result with references in place of all its content. */
  keepResult(batch: Batch, result: RunResult): Promise<RunResult>;
  /** Whether edited input is valid for the call, or for the run where `call` is its gate. */
  checkEdit(batch: Batch, input: Json, call: ToolCall, isGate: boolean): Promise<boolean | Edit>;
  /** The signals that Temporal took for these waits before their deadlines, each with its time. */
  decisionsInTime(batch: Batch, waits: Overdue[]): Promise<{ name: string; payload: Json; at: number }[]>;
}

export type Overdue = Pick<Pending, 'id' | 'keys'> & { since: number; deadline: number };
