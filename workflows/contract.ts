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
  reject: Sender & { id: string; reason?: string };
  respond: Sender & { id: string; output: Json };
  message: Sender & { text: Json };
  provide: Sender & { key: string; value: Json };
};

/** Events for the store, to follow the event `after`. Appending them again changes nothing. */
export type Batch = { store: string; after: string | null; events: TimedFact[] };

/** `head` is the id of the batch's last event, and `facts` are what the activity has to add. */
export type Done = { head: string | null; facts: Fact[] };

export type Opening =
  | { state: 'open' | 'queued'; store: string; head: string | null; facts: Fact[] }
  | { state: 'done'; result: RunResult };

export interface Activities {
  /** Checks the start and pins the definition, or says that the session is taken. */
  open(args: RunArgs, execution: string): Promise<Opening>;
  /** `next` is the run whose turn it is now that this one has ended. */
  record(batch: Batch): Promise<Done & { next?: string }>;
  turn(batch: Batch): Promise<Done>;
  model(batch: Batch): Promise<Done>;
  observe(batch: Batch): Promise<Done>;
  tool(batch: Batch, call: Call): Promise<Done>;
  /** Appends nothing. The batch is there for the tool to read memory from. */
  quickTool(batch: Batch, call: Call): Promise<Fact[]>;
  /** Decides what became of a call whose activity gave no result. */
  settle(batch: Batch, call: Call): Promise<Done>;
  /** Whether edited input is valid for the call, or for the run where there is no call. */
  checkEdit(batch: Batch, input: Json, call?: Call): Promise<boolean>;
}
