// A run's state, which `evolve.ts` folds from its events. It holds what `decide` needs and no transcript, so it does
// not grow with the run.
import type { Json } from '../util/json.ts';
import type { Call, FlowEnd, Progress } from './call-types.ts';
import type { Attachment, Source } from './content.ts';
import type { Traits } from './definition.ts';
import { FORMAT, type Sender } from './events.ts';
import type { Failure } from './failure.ts';
import { type Budget, DEFAULT_LIMITS, type Limits } from './limits.ts';
import type { Pending, Report } from './pending.ts';
import type { RunState } from './run.ts';
import { NO_USAGE, type Usage } from './usage.ts';

export type OpenCall = Call & {
  granted?: boolean;
  waiting?: Pending;
  /** A person has been asked about this call before, so the next request needs an id of its own. */
  asked?: boolean;
  /** Why a person is asked again. */
  reason?: string;
  /** Set if an earlier call of the same reply failed, so that this one is skipped. It is the name of that call's tool. */
  behind?: string;
  running?: boolean;
  /** For a subagent: its run's id, the parent's working time when it started, its budget, and its latest report. */
  child?: string;
  workedBefore?: number;
  budget?: Budget;
  report?: Report;
};

export type FlowState = {
  /** How many results the log has, counting the start and an interruption, and how many the function has seen. */
  results: number;
  seen: number;
  /** For each key, how many values have been provided and not yet taken. */
  provided: Record<string, number>;
  progress?: Progress[];
  /** How the code differs from the log, while the run waits for that to be mended. */
  diverged?: string;
  /** Why the flow was told to stop. */
  stop?: Failure;
  /** Set once the function has been interrupted. Its clean-up may not wait past this time. */
  cleanUpBy?: number;
  /** The function has made calls since then. */
  cleanedUp?: boolean;
  end?: FlowEnd;
};

export type State = {
  /** The format of this object. */
  v: number;
  /** The format whose rules the run follows. `upgraded` is set if it began under an older format. */
  rules: number;
  upgraded?: boolean;
  isRetry?: boolean;
  run: string;
  path: string[];
  /** After a hand-off, the ids of the agents from the first to the one that has the run now. */
  holders?: string[];
  limits: Limits;
  /** After a hand-off, the run's limits before its holder lowered them. */
  runLimits?: Limits;
  traits: Traits;
  phase: 'queued' | 'turn' | 'ready' | 'model' | 'calls' | 'observe' | 'flow';
  flow?: FlowState;
  /**
   * The approval that the whole run waits for, as if it were a call. `late` is set if it is for messages sent after the
   * start.
   */
  gate?: OpenCall & { late?: boolean; files?: Attachment[] };
  calls: OpenCall[];
  steps: number;
  /** The turn's own limit, and the step that reaches it. */
  turnLimit?: { steps: number; last: number };
  toolCalls: number;
  usage: Usage;
  /** What was spent on steps that a Temporal reset has undone. It still counts against the limits. */
  undone?: Usage;
  /**
   * The provider's failures in this step: how many, the number and error of the last request, and when to try again.
   */
  outage?: { failures: number; attempt: number; error: string; retryAt: number };
  /** The number of unusable replies in a row, and what was wrong with the last. */
  faults?: Failure & { count: number };
  /** Only under format 1: the tools that had a call with an unknown outcome. Later formats keep doubts in the store. */
  doubtful: string[];
  /** Messages that the model has yet to see. */
  unread: Json[];
  /** Messages that were sent to the model in the step under way, and that it has not answered yet. */
  unanswered?: Json[];
  held?: Json[];
  offered?: ({ key: string; value: Json } & Sender)[];
  /** The names of those who have sent the run a message, an answer or a value. They count as requesters. */
  senders?: string[];
  sources: Source[];
  answer?: { output: Json };
  /** Working time up to `at`, the time of the last event. */
  worked: number;
  at: number;
  /** The earliest that the run can have used up its time. Unset while it does no work. */
  checkAt?: number;
  version: number;
  stop?: Failure;
  ended?: Exclude<RunState, 'queued' | 'running' | 'waiting'>;
};

export function initialState(run: string): State {
  return {
    v: FORMAT,
    rules: 1,
    run,
    path: [],
    limits: DEFAULT_LIMITS,
    traits: {},
    phase: 'queued',
    calls: [],
    steps: 0,
    toolCalls: 0,
    usage: NO_USAGE,
    doubtful: [],
    unread: [],
    sources: [],
    worked: 0,
    at: 0,
    version: 0,
  };
}
