// What an eval is given, and what it finds.
import type { Json, JsonObject } from '../../util/json.ts';
import type { Outcome, Simulated } from '../call-types.ts';
import type { Attachment } from '../content.ts';

/** A tool call in a run or in one of its subagents, with its result. */
export type EvalCall = {
  /** The name that the model called the tool by. */
  name: string;
  /** The model's arguments. */
  input: Json;
  /** How the call ended. It is `not_started` for a call that was invalid or blocked. */
  outcome: Outcome;
  /** The result, or the error. */
  output: Json;
  /** What gave the result, if the tool did not really run. */
  simulated?: Simulated;
  /** Set if the call is a flow's `f.step`. */
  step?: boolean;
  /** The images and PDFs in the result. */
  files?: Attachment[];
  /** The keys of the run's memory that the call set. */
  memory?: JsonObject;
};

/** What a stored run did. */
export type Recorded = {
  /** Its answer, if it completed. */
  output?: Json;
  /** Its calls, in the order that the model asked for them. */
  calls: EvalCall[];
  /** US dollars, or null if a price was unknown. */
  cost: number | null;
};

/** One input to try an agent on. */
export type EvalCase<Input = Json, Expected = Json> = {
  /** Pairs the case with itself in another eval. Default: a hash of the rest of the case. */
  id?: string;
  /** The run's input. */
  input?: Input;
  /** In place of `input`, the inputs of several runs in one conversation. The last answer is scored. */
  turns?: Input[];
  /** Any value, for the scorers. */
  expected?: Expected;
  /** The user that the runs act for. */
  user?: string;
  /** The customer that the runs belong to. */
  tenant?: string;
  /** The runs' context. */
  context?: JsonObject;
  /** Decides all approvals, or those of each tool. Default: true, but false for a tool that is named as `real`. */
  approve?: boolean | Record<string, boolean>;
  /** The answers to questions, by the tool's name or the question's text, and the values of keys that are waited for. */
  answers?: JsonObject;
  /** Anything else that the scorers need. */
  metadata?: JsonObject;
  /** The id of the stored run that the case was made from. The agent gets that run's conversation and files. */
  source?: string;
  /** What that run did. A call with the same name and arguments gets the recorded result. */
  recorded?: Recorded;
};

/** What one scorer made of one result. */
export type Score = {
  /** From 0 to 1, and only 1 is a pass. Null if the scorer does not apply to the case. */
  score: number | null;
  /** The scorer's explanation. */
  reason?: string;
  /** Set if the scorer or the run failed. The score is then 0. */
  error?: string;
  /** A model gave this score. */
  modelLabelled?: boolean;
};

/** How a backtest's run differs from the stored run. */
export type Changes = {
  /** Set if the calls, their arguments or their order differ. It has the stored run's calls. */
  calls?: Pick<EvalCall, 'name' | 'input'>[];
  /** Set if the answer differs. It has the stored run's answer, or null if that run had none. */
  output?: Json;
  /** What the stored run cost. */
  cost: number | null;
};

/** One try of one case. */
export type EvalResult = {
  /** The case's id. */
  case: string;
  /** Which try this is, from 1. */
  repeat: number;
  /** The case's input, or its last turn. */
  input: Json;
  /** The case's expected value. */
  expected?: Json;
  /** The ids of its runs, one for each turn. */
  runs: string[];
  /** In a backtest, the id of the stored run. */
  source?: string;
  /** The last run's answer. */
  output?: Json;
  /** Why there is no answer. */
  failure?: string;
  /** The calls of all its runs. Their results are in the runs' logs. */
  calls: Pick<EvalCall, 'name' | 'input' | 'outcome' | 'simulated' | 'step'>[];
  /** How many model calls its runs made, without their subagents'. */
  steps: number;
  /** What its runs cost in US dollars, or null if a price is unknown. */
  cost: number | null;
  /** What its judges cost. */
  judgeCost: number | null;
  /** The scores, by the scorer's name. */
  scores: Record<string, Score>;
  /** Set in a backtest. */
  changes?: Changes;
};

/** One scorer's scores over a whole eval. */
export type ScorerTotals = {
  /** The mean score, or null if it scored nothing. */
  mean: number | null;
  /** The lowest mean that passes. */
  threshold: number;
  /** How many results scored 1. */
  passed: number;
  /** How many scored less, errors included. */
  failed: number;
  /** How many times the scorer or the run failed. */
  errors: number;
  /** A model gave some of the scores. */
  modelLabelled?: boolean;
};

/** What an eval's results add up to. It holds nothing that a user or a model wrote, so erasure leaves it. */
export type EvalTotals = {
  /** How many tries have a result. */
  finished: number;
  /** How many of those have no answer. */
  failures: number;
  /** What the runs and the judges cost in US dollars, or null if a price is unknown. */
  cost: number | null;
  /** The totals of each scorer, by its name. */
  scores: Record<string, ScorerTotals>;
  /**
   * For each tool, how many calls got a stand-in, a recorded result or a placeholder. A flow's steps with no stand-in
   * count together as `(step)`, since a step's name may hold the run's data.
   */
  simulated: Record<string, Partial<Record<Simulated, number>>>;
  /** In a backtest, how many results have other calls and another answer, and what the stored runs cost. */
  changes?: { calls: number; output: number; cost: number | null };
  /** Why the eval does not pass. Empty if it does. */
  problems: string[];
};

/** What an eval was started with. */
export type EvalPlan = {
  /** The eval's id, which is also the id of the flow's run that carries it out. */
  id: string;
  /** The name of the `evaluation()`. Evals of one name make a series. */
  name: string;
  /** The id of the agent under test. */
  agent: string;
  /** The name of the agent's model, unless a function chooses it. */
  model?: string;
  /** Text that tells this version from others, such as a commit. */
  label?: string;
  /** A hash of the instructions of the agent and its subagents. An eval is resumed only if they are unchanged. */
  fingerprint: string;
  /** How many cases there are. */
  cases: number;
  /** How often each case is tried. */
  repeat: number;
  /** For each scorer, the lowest mean that passes. */
  thresholds: Record<string, number>;
};

/** One run of an `evaluation()`, as `client.evals.list()` returns it. */
export type EvalSummary = EvalPlan &
  EvalTotals & {
    /** `running` includes an eval whose process died, since it can be resumed. `stopped`: it was cancelled, or broke. */
    state: 'running' | 'passed' | 'failed' | 'stopped';
    /** When it started, in milliseconds since 1970. */
    createdAt: number;
    /** Pass as `before` to list the evals after this one. */
    cursor: string;
  };

/** An eval with its results, in the order of the cases. Results whose runs have been erased are left out. */
export type EvalReport = EvalSummary & {
  /** One for each try that has finished. */
  results: EvalResult[];
};

/** The part of an eval that a comparison needs. A saved baseline holds only this. */
export type Baseline = Pick<EvalPlan, 'id' | 'name' | 'model' | 'label'> & {
  /** The scores and the cost of each try. */
  results: (Pick<EvalResult, 'case' | 'scores' | 'cost'> & Partial<Pick<EvalResult, 'runs'>>)[];
};

/** How one figure differs between two evals, over the cases that both have. */
export type PairedDifference = {
  /** How many cases have the figure in both evals. */
  cases: number;
  /** The mean over those cases in the baseline. */
  baseline: number;
  /** The mean in the other eval. */
  current: number;
  /** `current - baseline`. */
  difference: number;
  /** The 95% interval of the difference. Null with a single case. */
  interval: [low: number, high: number] | null;
};

/** A case whose mean score differs between two evals. */
export type CaseChange = {
  /** The case's id. */
  case: string;
  /** The scorer's name. */
  scorer: string;
  /** The case's mean score in the baseline. */
  baseline: number;
  /** Its mean score in the other eval. */
  current: number;
};

/** Two evals side by side. */
export type Comparison = {
  /** The eval that is compared against. */
  baseline: Omit<Baseline, 'results'>;
  /** The eval under test. */
  current: Omit<Baseline, 'results'>;
  /** How many cases both have, and how many only one has. */
  cases: { paired: number; onlyBaseline: number; onlyCurrent: number };
  /** Each scorer that both have. `worse` and `better` mean that chance does not explain the difference. */
  scores: Record<string, PairedDifference & { verdict: 'worse' | 'better' | 'unclear' }>;
  /** The cost of a case in US dollars, if it is known. */
  cost?: PairedDifference;
  /** The cases that got worse, the worst first. */
  worse: CaseChange[];
  /** The cases that got better, the best first. */
  better: CaseChange[];
};
