import { z } from 'zod';
import type { Definition } from '../core/definition.ts';
import type { LimitOptions } from '../core/limits.ts';
import type { Step } from '../core/run.ts';
import { messageOf } from '../util/errors.ts';
import type { Json } from '../util/json.ts';
import { type AiSdkTool, asTool } from './ai-sdk-tool.ts';
import { checkApproval } from './approval.ts';
import { checkContextSchema } from './context.ts';
import { listedTools, tool } from './define-tool.ts';
import { type Guard, guard } from './guard.ts';
import type { Knowledge } from './knowledge.ts';
import { readLimits } from './limits.ts';
import { checkModel, DEFAULT_MODEL, type Model, type ModelChoice, modelName, SAMPLING, toModel } from './model.ts';
import type { Schema } from './schema.ts';
import type { AnyContext, Approval, RunInfo, Tool, ToolContext, Toolkit } from './tool.ts';
import { isPlaceholder, placeholderFor } from './tools-function.ts';
import type { UserMemoryOptions } from './user-memory.ts';
import { list, optionsSchema, validate, wholeNumber } from './validate.ts';

/** One of an agent's `turns`: a message to the model, with its own tool loop. Unset fields come from the agent. */
export interface Turn {
  /** The user message. */
  prompt: string;
  /** Messages to put before the prompt. */
  examples?: { role: 'user' | 'assistant'; text: string }[];
  /** The turn does not see the conversation, and is not added to it. Default false. */
  isolated?: boolean;
  /** Replaces the agent's instructions. The instructions of its toolkits stay. */
  instructions?: string;
  /** Replaces the agent's model and its fallbacks. */
  model?: ModelChoice;
  /** Sets `temperature`, `topP` and `maxTokens` for this turn. */
  settings?: Definition['settings'];
  /** The names of the agent's tools and subagents that this turn may use. Default: all. */
  tools?: string[];
  /** A schema for this turn's answer, which is then a parsed value instead of text. */
  output?: Schema;
  /** The most model calls in this turn. Reaching it fails the run with `step_limit`. `limits.steps` also applies. */
  maxSteps?: number;
}

/** What a function in `turns` receives. */
export type TurnContext<Input, Context = AnyContext> = RunInfo<Context> & {
  /** The run's input. */
  input: Input;
  /** The answers of the turns so far, in order. */
  answers: Json[];
  /** When the run started. */
  startedAt: Date;
};

// Declared as a method, so that a list can hold agents with different inputs.
type Hook<Context, Result> = { call(context: Context): Result | Promise<Result> }['call'];

/** `run` is a property here, so that TypeScript refuses a tool that needs more than the agent's context has. */
type Tools<Context> = (
  | (Tool<unknown, Context> & { run?: (input: never, context: ToolContext<Context>) => unknown })
  | Toolkit
  | AiSdkTool
)[];

/** The options of `agent()`. */
export interface AgentOptions<Input = unknown, Context = AnyContext> {
  /** The name that clients start the agent by. Default: `name` in lower case with dashes, or `agent`. */
  id?: string;
  /** A name to show to people. */
  name?: string;
  /** What the agent does. For a subagent, this tells the parent's model when to call it. */
  description?: string;
  /**
   * A schema for a run's `context`: values for hooks and tools, which the model and the user never see. A start whose
   * context does not fit is refused. Without one, the context is any JSON object.
   */
  context?: Schema;
  /**
   * A model, or a list of models in fallback order. Default `openai/gpt-6-luna`. A function is called for each model
   * call and tool call, so cache what is slow to get. If it throws, the run waits and calls it again.
   */
  model?: ModelChoice | ModelChoice[] | Hook<RunInfo<Context>, ModelChoice | ModelChoice[]>;
  /** The system prompt, as text or lines. A function is called when a run starts, and the run keeps its result. */
  instructions?: string | string[] | Hook<RunInfo<Context> & { input: Input }, string | string[]>;
  /**
   * The tools, toolkits and MCP servers that the model can call. A function is called as often as one for `model`. The
   * model is offered the tools that it returned when the run started.
   */
  tools?: Tools<Context> | Hook<RunInfo<Context>, Tools<Context>>;
  /**
   * The model searches for its tools, and is not sent them all. Default: true for more than 100 tools, or more than
   * 80,000 characters of definitions.
   */
  toolSearch?: boolean;
  /** Subagents and flows, or their ids in the config. The model calls them like tools. */
  agents?: (AgentDefinition | string)[];
  /**
   * Agents, or their ids in the config, that the model can hand the conversation to, with the tool `transfer_to_ID`. That
   * agent then answers, and has the session's later runs until it hands on.
   */
  handoffs?: (AgentDefinition | string)[];
  /** A schema for a run's input. Without one, the input is any text or JSON object. */
  input?: Schema;
  /** A schema for the answer. Without one, the answer is text. */
  output?: Schema;
  /**
   * Makes the run wait for a person's approval before it starts. A function is called with the input to decide. Default
   * false.
   */
  approval?: Approval<Input, Context>;
  /** Checks on input, replies, tool calls and results, in order. They also apply to the agent's subagents. */
  guards?: Guard<Context>[];
  /** Runs all tool calls of one reply together, even those that are not idempotent. Default false. */
  parallel?: boolean;
  /** How many earlier runs of the session the model sees. Default: all. */
  history?: boolean | number;
  /** Documents that the model can search, each through a tool named `search_NAME`. */
  knowledge?: Knowledge | Knowledge[];
  /** Lets the agent remember facts about each user across sessions. Runs then need a `user`. Default false. */
  userMemory?: boolean | UserMemoryOptions;
  /**
   * Called on the worker after each step, and again if the worker dies meanwhile. Its result is awaited and ignored. If
   * it throws, the run fails with `hook_error`.
   */
  onStep?(step: Step, run: RunInfo<Context>): unknown;
  /** Limits on each run. Default: 40 steps and 15 minutes of working time. */
  limits?: LimitOptions;
  /** Makes the model answer on the last step that `limits.steps` allows, so the run does not fail. Default false. */
  lastAnswer?: boolean;
  /** Tells the model the date and time at the start of each run. Default false. */
  addDate?: boolean;
  /** Asks for answers in Markdown. Default false. */
  markdown?: boolean;
  /**
   * Messages that a run sends to the model one after another. A function in the list is called when its turn comes. A
   * function in place of the list is called for each next turn, and ends the run by returning undefined.
   */
  turns?:
    | (string | Turn | Hook<TurnContext<Input, Context>, string | Turn>)[]
    | Hook<TurnContext<Input, Context>, string | Turn | undefined>;
  /** More models, with their settings, that a fork or a function in `turns` may name. */
  otherModels?: ModelChoice[];
  /** Perdure sets this for a prompt file. Each run stores it, so that a worker can rebuild the agent as it was. */
  source?: Json;
}

declare const types: unique symbol;

/** An agent's checked options. Use this type for a parameter that takes any agent and does not run it. */
export interface AgentDefinition<Output = unknown, Input = unknown, Context = unknown> extends AgentOptions {
  /** The name that clients start the agent by. */
  id: string;
  /** The tools and toolkits. Those of the AI SDK have been converted, and a function has become a toolkit. */
  tools?: (Tool | Toolkit)[];
  /** For a flow, its function. */
  flow?(this: void, input: unknown, f: unknown): unknown;
  /** Perdure sets this during a run, to the agents that have handed the run to this one. */
  handedFrom?: AgentDefinition[];
  /** Perdure sets this during a run, if `model` holds what a function returned. */
  modelIsPerRun?: boolean;
  /** Exists only for the type checker. */
  readonly [types]?: { output: Output; input: Input; context: Context };
}

const history = z.union([z.boolean(), wholeNumber(0)], 'must be true, false or a number of runs');
const AGENT = optionsSchema(
  {
    tools: z.preprocess((given) => (typeof given === 'function' ? [] : given), list),
    agents: list,
    handoffs: list,
    guards: list,
    otherModels: list,
    toolSearch: z.boolean('must be true or false'),
    history,
  },
  'id name description context model instructions input output approval parallel knowledge userMemory onStep limits ' +
    'lastAnswer addDate markdown turns source',
);
const TURN = optionsSchema(
  { settings: optionsSchema(SAMPLING), maxSteps: wholeNumber(1) },
  'prompt examples isolated instructions model tools output',
);

export function defineAgent(options: AgentOptions): AgentDefinition {
  const words = options.name?.toLowerCase().match(/[\p{L}\p{N}]+/gu);
  const id = options.id ?? words?.join('-') ?? 'agent';
  const what = `The agent "${id}"`;
  validate(what, options, AGENT);
  const { tools: given, ...others } = options;
  const tools = typeof given === 'function' ? [placeholderFor(given)] : given;
  const agent = { ...others, ...(tools && { tools: tools.map(asTool<Tool | Toolkit>) }), id };
  readLimits(agent.limits);
  checkContextSchema(agent);
  checkApproval(what, agent.approval);
  agent.guards?.forEach(guard);
  checkModels(agent);
  for (const target of agent.handoffs ?? []) {
    const problem = whyNoHandoff(agent, target);
    if (problem) throw new TypeError(`${what}: ${problem}`);
  }
  for (const turn of Array.isArray(agent.turns) ? agent.turns : []) {
    if (typeof turn !== 'function') toTurn(turn, `A turn of the agent "${id}"`);
  }
  // Check each tool again, since it may be a copy or a literal that did not pass through `tool()`.
  const names = [
    ...listedTools(agent.tools).map((listed) => tool(listed as Tool<never> & { input: never }).name),
    ...(agent.agents ?? []).map(idOf),
    ...(agent.handoffs ?? []).map(transferName),
  ];
  const seen = new Set<string>();
  const repeated = names.find((name) => seen.has(name) || !seen.add(name));
  if (repeated) throw new TypeError(`${what} has two tools or subagents named "${repeated}".`);
  return agent;
}

export function checkModels(agent: AgentDefinition): void {
  const what = `The agent "${agent.id}"`;
  if (Array.isArray(agent.model) && agent.model.length === 0)
    throw new TypeError(`${what} has an empty list of models.`);
  try {
    declaredModelsOf(agent).forEach(checkModel);
  } catch (error) {
    throw new TypeError(`${what}: ${messageOf(error)}`);
  }
}

export function toTurn(written: string | Turn, what: string): Turn {
  const turn = typeof written === 'string' ? { prompt: written } : written;
  if (typeof turn?.prompt !== 'string') throw new TypeError(`${what} must be text, or have a prompt.`);
  validate(what, turn, TURN);
  if (turn.model) checkModel(turn.model);
  return turn;
}

export function idOf(agent: AgentDefinition | string): string {
  return typeof agent === 'string' ? agent : agent.id;
}

/** The name of the tool that hands the conversation to `target`. */
export function transferName(target: AgentDefinition | string): string {
  return `transfer_to_${idOf(target)}`;
}

/** What is wrong with `target` in the agent's `handoffs`, if anything. */
export function whyNoHandoff(agent: AgentDefinition, target: AgentDefinition | string): string | undefined {
  if (!target || typeof idOf(target) !== 'string') return 'handoffs takes agents from agent(), or their ids.';
  if (idOf(target) === agent.id) return 'it cannot hand off to itself.';
  if (typeof target !== 'string' && target.flow)
    return `"${target.id}" is a flow, and holds no conversation. List it in agents.`;
  const scripted = [agent, target].find((one) => typeof one !== 'string' && one.turns);
  return (
    scripted &&
    `"${idOf(scripted)}" has turns or is a prompt file, so it cannot take part in a hand-off. Use a subagent.`
  );
}

/** Empty for a flow, and if `model` is a function, whose models are known only in a run. */
export function modelsOf({ model, flow }: AgentOptions & Pick<AgentDefinition, 'flow'>): Model[] {
  return flow || typeof model === 'function' ? [] : [model ?? DEFAULT_MODEL].flat().map(toModel);
}

/** Whether `model` or `tools` is a function of the run. */
export function dependsOnRun({ model, tools = [] }: AgentDefinition): boolean {
  return typeof model === 'function' || tools.some(isPlaceholder);
}

/** How many earlier runs of its session the model sees. */
export function historyWindowOf({ history }: AgentOptions): number {
  return (history ?? true) === true ? Infinity : Number(history);
}

/** The turns that are written as objects, whose settings are therefore known before a run. */
export function listedTurns({ turns }: AgentOptions): Turn[] {
  return Array.isArray(turns) ? turns.filter((turn): turn is Turn => typeof turn === 'object' && turn !== null) : [];
}

/** The agent's own models, and those that its turns and forks may use. */
export function everyModelOf(agent: AgentOptions): Model[] {
  const ofTurns = listedTurns(agent).flatMap(({ model }) => (model ? toModel(model) : []));
  return [...modelsOf(agent), ...ofTurns, ...(agent.otherModels ?? []).map(toModel)];
}

export function guardModelsOf({ guards }: Pick<AgentOptions, 'guards'>): Model[] {
  return guards?.flatMap(({ models = [] }) => models.map(toModel)) ?? [];
}

/** Every language model that the agent's options name. Unlike `everyModelOf`, it includes those of `userMemory` and guards. */
export function declaredModelsOf(agent: AgentOptions): Model[] {
  const ofMemory = typeof agent.userMemory === 'object' ? agent.userMemory?.model : undefined;
  return [...everyModelOf(agent), ...guardModelsOf(agent), ...(ofMemory ? [toModel(ofMemory)] : [])];
}

/** The agent's subagents, and the agents that it can hand off to. */
export function delegatesOf({ agents, handoffs }: AgentDefinition): (AgentDefinition | string)[] {
  return [...(agents ?? []), ...(handoffs ?? [])];
}

/** The agents and all their subagents and hand-offs at any depth, by id. */
export function familyOf(agents: AgentDefinition[], found = new Map<string, AgentDefinition>()) {
  for (const agent of agents) {
    if (found.get(agent.id) === agent) continue;
    if (found.has(agent.id)) throw new TypeError(`Two agents have the id "${agent.id}". Give each its own.`);
    found.set(agent.id, agent);
    const defined = delegatesOf(agent).filter((other) => typeof other !== 'string');
    familyOf(defined, found);
  }
  return found;
}

/** The models for a step. Events hold only a model's name, so its key and address come from the agent's code. */
export function modelsFor(agent: AgentDefinition, { model: name, settings }: Definition): Model[] {
  const named = everyModelOf(agent).find((model) => modelName(model) === name);
  // Any other model would be called with the key in the worker's environment, and not with the tenant's.
  if (name && !named && agent.modelIsPerRun)
    throw new TypeError(`"${name}" is not one that the agent's model function gives, or in its otherModels.`);
  const chosen = name ? [named ?? toModel(name)] : modelsOf(agent);
  return settings ? chosen.map((model) => ({ ...model, ...settings })) : chosen;
}
