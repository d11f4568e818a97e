// What users write an eval with. Nothing here loads Temporal.
import { z } from 'zod';
import type { AgentDefinition } from '../../agents/agent.ts';
import { checkOptions } from '../../agents/errors.ts';
import type { ToolContext } from '../../agents/tool.ts';
import { aFunction, optionsSchema, text, validate, wholeNumber } from '../../agents/validate.ts';
import type { EvalCase } from '../../core/evals/types.ts';
import { UPDATE_TOOL } from '../../integrations/toolkits/user-memory.ts';
import type { RunFilter } from '../../store/runs.ts';
import type { Scorer } from './scorers.ts';

/** Which stored runs `fromRuns()` takes. Forks, retries and runs that have not ended are left out. */
export type RunCaseFilter = Pick<RunFilter, 'since' | 'until' | 'state' | 'user' | 'tenant' | 'feedback' | 'saved'> & {
  /** The id of the agent whose runs are taken. Default: the agent under test. */
  agent?: string;
  /** The most runs to take, newest first. Default 100, or all with `saved`. */
  limit?: number;
};

/** Cases that are read from the store when the eval starts. `fromRuns()` returns this. */
export type RunCases = { fromRuns: RunCaseFilter };

// Declared as a method, so that a stand-in may name the type of its tool's input.
/** Gives a tool's result in an eval. It gets what the tool's `run` would, and may throw. */
export type StandIn = { run(input: unknown, context: ToolContext): unknown }['run'];

/** The options of `evaluation()`. `Input` is what the agent takes, and `Given` is what the cases give it. */
export interface Evaluation<Output = unknown, Input = unknown, Expected = unknown, Given = Input> {
  /** The agent or flow under test, or its id in the config. */
  agent: AgentDefinition<Output, Input> | string;
  /** Evals of one name make a series. Default: the file's name under `perdure eval`, or else the agent's id. */
  name?: string;
  /** A list, a CSV or JSONL file, or `fromRuns()`. A relative path starts at the config's folder. */
  cases: EvalCase<Given, Expected>[] | string | URL | RunCases;
  /** The checks on each result, by name. Default: only that the run completes. */
  scorers?: Record<string, Scorer<NoInfer<Output>, NoInfer<Given>, NoInfer<Expected>>>;
  /** Stand-ins for tools, and for a flow's steps, by name. */
  tools?: Record<string, StandIn>;
  /** The tools that really run although they are not `readOnly`. Add `onStep` to have that hook called. */
  real?: string[];
  /** The lowest mean score that passes, for all scorers or for each. Default 1, so any failed check fails the eval. */
  threshold?: number | Record<string, number>;
  /** How often each case is tried. Default 1. */
  repeat?: number;
  /** How many tries are under way at once. Default 8. */
  concurrency?: number;
  /** No try starts once the runs and judges have cost this many US dollars, and the eval then fails. */
  maxCost?: number;
}

/** The most tries of one eval, which is its cases times its `repeat`. */
export const MAX_TRIES = 20_000;

const share = z.number('must be a number from 0 to 1').min(0).max(1);
const functions = z.record(z.string(), aFunction, 'must be an object of functions');
const OPTIONS = optionsSchema(
  {
    name: text.regex(/^[^\p{Cc}]{1,100}$/u, 'must be 1 to 100 characters, on one line'),
    scorers: functions,
    tools: functions,
    real: z.array(text, 'must be a list of names'),
    threshold: z.union([share, z.record(z.string(), share)], 'must be a number from 0 to 1, or one for each scorer'),
    repeat: wholeNumber(1, 1000),
    concurrency: wholeNumber(1, 200),
    maxCost: z.number('must be a number of US dollars above 0').positive(),
  },
  'agent cases',
);

/** Defines an eval. Export it as the default of a file `NAME.eval.ts` for `perdure eval`, or pass it to `evaluate`. */
export function evaluation<
  Output = string,
  Input = unknown,
  Expected = Output,
  Given extends Input = (string extends Input ? string : unknown) & Input,
>(options: Evaluation<Output, Input, Expected, Given>): Evaluation {
  validate('The evaluation', options, OPTIONS);
  const { agent, cases, scorers, tools, real, threshold } = options;
  const refuse = (problem: string) => new TypeError(`The evaluation ${problem}`);
  if (typeof agent !== 'string' && typeof agent?.id !== 'string') throw refuse('needs an agent, or the id of one.');
  if (!(Array.isArray(cases) || typeof cases === 'string' || cases instanceof URL || cases?.fromRuns))
    throw refuse("needs cases: a list, a file's path, or fromRuns().");
  for (const name of typeof threshold === 'object' ? Object.keys(threshold ?? {}) : [])
    if (!Object.hasOwn(scorers ?? {}, name)) throw refuse(`has a threshold for "${name}", and no such scorer.`);
  for (const name of real ?? []) {
    if (name === UPDATE_TOOL) throw refuse(`cannot name ${name} as real, since it would change users' memories.`);
    if (Object.hasOwn(tools ?? {}, name)) throw refuse(`names "${name}" as real, and has a stand-in for it.`);
  }
  return options as Evaluation;
}

/** Makes cases of stored runs, for a backtest. Each has its run's conversation, user, context and tool results. */
export function fromRuns(filter: RunCaseFilter = {}): RunCases {
  checkOptions('fromRuns()', filter, 'agent since until state user tenant feedback saved limit');
  validate('The limit of fromRuns()', filter.limit, wholeNumber(1, MAX_TRIES).optional());
  return { fromRuns: filter };
}
