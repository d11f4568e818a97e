import type { LimitOptions } from '../core/limits.ts';
import type { Duration } from '../util/duration.ts';
import type { Json } from '../util/json.ts';
import { type AgentDefinition, defineAgent } from './agent.ts';
import type { Infer, Schema } from './schema.ts';
import type { AnyContext, RunInfo, Tool, ToolContext, TypedTool } from './tool.ts';
import { list, optionsSchema, validate } from './validate.ts';

/** The options of `flow()`. */
export interface FlowOptions<Input = unknown, Output = unknown, Context = AnyContext> {
  /** The name that clients start the flow by. */
  id: string;
  /** A name to show to people. */
  name?: string;
  /** What the flow does. In an agent's `agents`, this tells the model when to call it. */
  description?: string;
  /** A schema for a run's input. Without one, the input is any text or JSON object. */
  input?: Schema;
  /** A schema for what `run` returns. A value that does not fit fails the run with `invalid_output`. */
  output?: Schema;
  /** A schema for a run's `context`, which the flow gets as `f.context`. */
  context?: Schema;
  /** Limits on each run, with its subagents. Default: none. Each agent that the flow calls keeps its own. */
  limits?: LimitOptions;
  /** The agents and flows that it calls. Listing them is optional, and lets `perdure check` and `perdure build` see them. */
  agents?: (AgentDefinition | string)[];
  /**
   * The flow's code. It runs again from the top on each worker that takes the run over, with the recorded results. So
   * it must await only `f`, and do everything that has an effect, or reads the time or the world, inside a step.
   */
  run(this: void, input: Input, f: FlowContext<Context>): Promise<Output>;
}

/** The options of `f.step()`. They mean what they do for a tool. */
export type StepOptions<Context = AnyContext> = Pick<
  Tool<unknown, Context>,
  'approval' | 'readOnly' | 'idempotent' | 'retries' | 'timeout'
>;

/** The options of `f.map()`. */
export type MapOptions = {
  /** How many items are under way at once. Default 10. */
  concurrency?: number;
  /** What its progress is shown as. Default `map`. */
  name?: string;
};

/** The options of `f.ask()` and `f.waitFor()`. */
export type WaitOptions = {
  /** How long to wait before it throws a `CallError` with the code `expired`. Default: `limits.wait`, or for ever. */
  timeout?: Duration;
};

/** `T` itself if JSON keeps it as it is. Each part that JSON would change or lose, such as a `Date`, becomes `never`. */
export type Durable<T> = T extends Json | undefined | void
  ? T
  : T extends (...args: never[]) => unknown
    ? never
    : T extends object
      ? { [Key in keyof T]: Durable<T[Key]> }
      : unknown extends T
        ? T
        : never;

type InputArgument<Input> = {} extends Input ? [input?: Input] : [input: Input];

/** What a flow's function gets as `f`. Each method throws a `CallError` if its call fails. */
export interface FlowContext<Context = AnyContext> extends Omit<RunInfo<Context>, 'run'> {
  /** Runs an agent or a flow as a subagent, and resolves to its output. */
  call<Output, Input>(agent: AgentDefinition<Output, Input>, ...input: InputArgument<NoInfer<Input>>): Promise<Output>;
  /** Calls a tool, with its approval and its other options, and resolves to its result as JSON. */
  call<Input, Output>(tool: TypedTool<Input, Output>, ...input: InputArgument<NoInfer<Input>>): Promise<Output>;
  /** Runs the config's agent, flow or prompt file with this id as a subagent. */
  call(id: string, input?: Json): Promise<Json>;
  /** Runs `run` at most once, and resolves to its result, which must be plain JSON or undefined. */
  step<T>(
    name: string,
    run: (context: ToolContext<Context>) => Promise<T & Durable<T>> | (T & Durable<T>),
    options?: StepOptions<Context>,
  ): Promise<T>;
  /**
   * Calls `each` for every item, some at a time, and resolves to the results in the order of the items. If one throws,
   * no more are started, and the error is thrown once those under way have ended.
   */
  map<Item, T>(
    items: Iterable<Item>,
    each: (item: Item, index: number) => Promise<T>,
    options?: MapOptions,
  ): Promise<T[]>;
  /** Waits for a time, or until a moment. It holds no worker. */
  sleep(duration: Duration | Date): Promise<void>;
  /** Asks a person, who answers in the inbox or with `respond`. Without a schema, the answer is text. */
  ask<S extends Schema | undefined = undefined>(
    question: string,
    schema?: S,
    options?: WaitOptions,
  ): Promise<S extends undefined ? string : Infer<S, Json>>;
  /** Waits for a `provide` of `key`, and resolves to its value. Each call takes one, even one that came earlier. */
  waitFor<T = Json>(key: string, options?: WaitOptions): Promise<T>;
}

/** What a flow's function gets when one of its calls fails. It has the message of the step's own error, and no more of it. */
export class CallError extends Error {
  /** Always `CallError`. */
  override name = 'CallError';
  /**
   * `failed`: the call threw, or its subagent failed. `rejected`: a person refused it. `expired`: nobody acted in time.
   * `unknown`: it may have taken effect, and a person chose not to run it again.
   */
  readonly code: 'failed' | 'rejected' | 'expired' | 'unknown';
  /** The name of the step, tool or agent, or the key that was waited for. */
  readonly call: string;

  constructor(call: string, code: CallError['code'], message: string) {
    super(message);
    this.call = call;
    this.code = code;
  }
}

const FLOW = optionsSchema({ agents: list }, 'id name description input output context limits run');

export function defineFlow(options: FlowOptions): AgentDefinition {
  if (typeof options?.id !== 'string' || typeof options.run !== 'function')
    throw new TypeError('A flow needs an id, and an async function as run.');
  validate(`The flow "${options.id}"`, options, FLOW);
  const { run: flow, ...shared } = options;
  return { ...defineAgent(shared), flow };
}
