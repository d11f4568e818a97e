// The scorers that come with Perdure. A user's own scorer is any function of the same shape.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { checkOptions } from '../../agents/errors.ts';
import { checkModel, type ModelChoice } from '../../agents/model.ts';
import { wireName } from '../../agents/tool.ts';
import { validate } from '../../agents/validate.ts';
import type { EvalCall, EvalCase } from '../../core/evals/types.ts';
import { preview } from '../../core/ref.ts';
import { isObject, type Json, type JsonObject } from '../../util/json.ts';

/** What a scorer is given. It is called only for a try whose runs all completed. */
export interface Scored<Output = unknown, Input = unknown, Expected = unknown> {
  /** The case's input, or its last turn. */
  input: Input;
  /** The agent's last answer. */
  output: Output;
  /** The case's expected value. It is undefined if the case has none. */
  expected: Expected;
  /** The answer to each turn. */
  outputs: Output[];
  /** The tool calls of all turns and subagents, in the order that the models asked for them. */
  calls: EvalCall[];
  /** How many model calls the runs made, without their subagents'. */
  steps: number;
  /** What the runs cost in US dollars, or null if a price is unknown. */
  cost: number | null;
  /** The whole case. */
  case: EvalCase;
  /** Asks a model whether the result meets a criterion. The scorer's score is then marked as model-labelled. */
  judge(this: void, criterion: string, options?: JudgeOptions): Promise<{ score: number; reason: string }>;
}

/** What a scorer returns: a pass or a failure, a score from 0 to 1, or null if it does not apply to the case. */
export type ScorerResult = boolean | number | null | { score: boolean | number | null; reason?: string };

/** Checks one result. If it throws, the check fails. */
export type Scorer<Output = unknown, Input = unknown, Expected = unknown> = (
  scored: Scored<Output, Input, Expected>,
) => ScorerResult | Promise<ScorerResult>;

/** The options of `judge()`. */
export interface JudgeOptions {
  /** The model that judges. Default: the agent's own, even when the eval tries the agent on another. */
  model?: ModelChoice;
}

/** Some of a call's arguments, which it must have with these values, or a test of its arguments. */
export type CallMatch = JsonObject | ((input: JsonObject, scored: Scored) => boolean);

/** The tools that a scorer names, so that a misspelt name is refused before a check can pass by it. */
export const toolsNamedBy = (scorer: Scorer) => (scorer as { tools?: string[] }).tools ?? [];

function aboutTools(what: string, names: string[], scorer: Scorer): Scorer {
  validate(what, names, z.array(z.string("must be a tool's name")).min(1, "needs a tool's name"));
  return Object.assign(scorer, { tools: names });
}

function contains(whole: Json | undefined, part: Json): boolean {
  if (!isObject(whole) || !isObject(part)) return isDeepStrictEqual(whole, part);
  return Object.entries(part).every(([key, value]) => contains(whole[key], value));
}

const isOf = (tool: string, { name }: EvalCall) => name === tool || name === wireName(tool);

function matching(scored: Scored, tool: string, match: CallMatch = {}): EvalCall[] {
  const fits = (input: Json) =>
    typeof match === 'function' ? match(input as JsonObject, scored) : contains(input, match);
  return scored.calls.filter((call) => isOf(tool, call) && fits(call.input));
}

/** A call that was invalid, or was skipped, does not count as made. */
const wasMade = ({ outcome }: EvalCall) => outcome !== 'not_started';

export function listCalls(calls: Pick<EvalCall, 'name' | 'input'>[]): string {
  return preview(calls.map(({ name, input }) => `${name} ${preview(input)}`).join(', ') || 'nothing', 500);
}

const unless = (passes: boolean, reason: string) => passes || { score: 0, reason };

/** Passes if the model made a valid call of the tool, with arguments that fit `match` if that is given. */
export function called(tool: string, match?: CallMatch): Scorer {
  return aboutTools('called()', [tool], (scored) =>
    unless(matching(scored, tool, match).some(wasMade), `It called ${listCalls(scored.calls.filter(wasMade))}.`),
  );
}

/** Passes unless the model asked for the tool, with arguments that fit `match` if that is given. */
export function notCalled(tool: string, match?: CallMatch): Scorer {
  return aboutTools('notCalled()', [tool], (scored) => {
    const found = matching(scored, tool, match);
    return unless(found.length === 0, `It called ${listCalls(found)}.`);
  });
}

/** Passes if the tools were called in this order. Other calls may come between them. */
export function calledInOrder(...tools: string[]): Scorer {
  return aboutTools('calledInOrder()', tools, ({ calls }) => {
    const made = calls.filter(wasMade);
    const found = made.reduce(
      (count, call) => (count < tools.length && isOf(tools[count]!, call) ? count + 1 : count),
      0,
    );
    return unless(found === tools.length, `It called ${listCalls(made)}.`);
  });
}

export function areSameCalls(these: EvalCall[], those: EvalCall[]): boolean {
  const asked = (calls: EvalCall[]) => calls.map(({ name, input }) => [name, input]);
  return isDeepStrictEqual(asked(these), asked(those));
}

/** In a backtest, passes if the agent made the stored run's calls, with the same arguments and in the same order. */
export function sameCalls(): Scorer {
  return ({ calls, case: { recorded } }) =>
    recorded
      ? unless(areSameCalls(calls, recorded.calls), `It called ${listCalls(calls)}, not ${listCalls(recorded.calls)}.`)
      : null;
}

const LIMIT = z.number('needs a number from 0').min(0);

/** Passes if the try took at most this many steps. */
export function maxSteps(most: number): Scorer {
  validate('maxSteps()', most, LIMIT);
  return ({ steps }) => unless(steps <= most, `It took ${steps} steps.`);
}

/** Passes if the try cost at most this many US dollars. It fails if a model has no known price. */
export function maxCost(dollars: number): Scorer {
  validate('maxCost()', dollars, LIMIT);
  return ({ cost }) => {
    if (cost === null) throw new Error('The cost is unknown. Give the model a price: { input, output }.');
    return unless(cost <= dollars, `It cost $${Number(cost.toPrecision(3))}.`);
  };
}

/** Passes if a model finds that the result meets the criterion. The model sees the case, the calls and the answers. */
export function judge(criterion: string, options: JudgeOptions = {}): Scorer {
  validate('judge()', criterion, z.string('needs a criterion, as text').trim().min(1));
  checkOptions('judge()', options, 'model');
  if (options.model) checkModel(options.model);
  return (scored) => scored.judge(criterion, options);
}
