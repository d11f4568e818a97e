import { createHash } from 'node:crypto';
import type { ApprovalRule } from '../core/approval.ts';
import type { Source } from '../core/content.ts';
import type { Duration } from '../util/duration.ts';
import type { Json } from '../util/json.ts';
import type { ModelChoice } from './model.ts';
import type { Schema } from './schema.ts';

/** Values that the tools of one run share. A tool's writes are stored when the tool finishes. */
export interface Memory {
  /** Sets a key, replacing any earlier value. The value is stored as JSON. */
  add(key: string, value: unknown): Promise<void>;
  /** The value of a key, or undefined if the key is not set. */
  get(key: string): Promise<Json | undefined>;
  /** The entries whose key or value holds any word of `query`, best first. An empty query gives all. */
  search(query: string): Promise<{ key: string; value: Json }[]>;
  /** Deletes a key. */
  remove(key: string): Promise<void>;
}

/** The type of a run's `context` where no schema says more. */
export type AnyContext = Record<string, unknown>;

/** What every hook and tool is told about its run. `Context` is the type of the agent's `context` schema. */
export interface RunInfo<Context = AnyContext> {
  /** The run's id. */
  run: string;
  /** The user that the run was started for. */
  user?: string;
  /** The id of the run's session. */
  session?: string;
  /** The customer that the run belongs to, if it was started with one. */
  tenant?: string;
  /** The `context` that the run was started with, as the agent's schema parses it. Default `{}`. */
  context: Context;
}

/** The second argument of a tool's `run`. Write `ToolContext<Context>` there to type the run's `context`. */
export interface ToolContext<Context = AnyContext> extends RunInfo<Context> {
  /** The same on every attempt of this call, and on no other call. Pass it to the service that you call. */
  idempotencyKey: string;
  /** Aborts when the tool times out or the run stops. */
  signal: AbortSignal;
  /** Reads and writes the run's memory. */
  memory: Memory;
  /** Sends an update to anyone who is streaming the run. Updates are not stored. */
  progress(update: Json): void;
  /** Makes one model call, which counts in the run's usage. The default model is the agent's. */
  generate(prompt: string, options?: { model?: ModelChoice; instructions?: string }): Promise<string>;
  /** Adds to the `sources` of the run's result. */
  cite(...sources: Source[]): void;
}

/** One of your own Temporal workflows or activities, in Perdure's namespace. */
export interface TemporalTarget {
  /** The name that its worker registers it under. */
  type: string;
  /** The task queue that its worker polls. */
  taskQueue: string;
}

/** A function that a model can call. These are the options of `tool()`. */
export interface Tool<Input = unknown, Context = AnyContext> {
  /** The name that the model calls the tool by. */
  name: string;
  /** Tells the model what the tool does, and when to use it. */
  description?: string;
  /** A schema of the arguments, which must describe an object. A call that does not fit is not run. */
  input?: Schema;
  /**
   * Called on a worker for each call. The model gets the result as JSON, with any `File` or `Blob` as an image or PDF.
   * If it throws, the model gets the error. Without `run`, the run waits for `run.respond()` to supply the result.
   */
  run?(input: Input, context: ToolContext<Context>): unknown;
  /** In place of `run`, a workflow to start with the input as its one argument. The wait is not working time. */
  workflow?: TemporalTarget;
  /** In place of `run`, an activity to run with the input as its one argument. The wait is not working time. */
  activity?: TemporalTarget & {
    /** The attempt times out if the activity sends no heartbeat for this long. Default: none is needed. */
    heartbeatTimeout?: Duration;
  };
  /**
   * Makes a call wait for a person's approval. `{ roles, notRequester, reason }` also says whose. A function is
   * called with each call's input, and with an approver's edit of it, to decide. Default false.
   */
  approval?: Approval<Input, Context>;
  /**
   * The tool has no effect. So it is `idempotent`, it is never in doubt, and a call may start while the model's reply
   * still streams, even if that reply is then discarded. Default false.
   */
  readOnly?: boolean;
  /** Running a call twice does no harm, so it may be retried and may run beside other calls. Default false. */
  idempotent?: boolean;
  /** How many more times to try after the tool throws or times out. Needs `idempotent`. Default 0. */
  retries?: number;
  /** The `idempotent` tool takes well under a second, so it needs no Temporal activity. `readOnly` does not need it. */
  quick?: boolean;
  /** A call waits for the earlier calls of the same reply, even if the tool is idempotent. Default false. */
  ordered?: boolean;
  /** The time limit for one attempt. Default 5 minutes, 5 seconds if `quick`, and none for a `workflow`. */
  timeout?: Duration;
  /** Keys of the run's memory that have to be set before the tool runs. */
  waitFor?: string[];
  /** Called with each valid call's input when the model replies. Streams show the result as the model's reasoning. */
  reasoning?(input: Input): string;
}

/** The options that say how a call is run. A tool of the AI SDK may have them too. */
export const RUN_OPTIONS =
  'workflow activity approval readOnly idempotent retries quick ordered timeout waitFor reasoning';

declare const types: unique symbol;

/** A tool from `tool()`, whose arguments and result a flow's `f.call` knows the types of. */
export interface TypedTool<Arguments, Result> {
  /** The name that the model calls the tool by. */
  name: string;
  /** Exists only for the type checker. */
  readonly [types]?: { input: Arguments; output: Result };
}

/**
 * Throw this from a tool when a request may or may not have taken effect. The model is told so, and the next call of
 * the tool waits for a person's approval.
 */
export class OutcomeUnknown extends Error {
  /** Always `OutcomeUnknown`. */
  override name = 'OutcomeUnknown';
}

// Declared as a method, so that a list can hold tools with different inputs.
/** Returns true if this input needs a person's approval, or a rule that also says whose. */
export type Predicate<Input, Context = AnyContext> = {
  test(input: Input, run: RunInfo<Context>): boolean | ApprovalRule | Promise<boolean | ApprovalRule>;
}['test'];

/** The `approval` option of a tool or an agent. */
export type Approval<Input, Context = AnyContext> = boolean | ApprovalRule | Predicate<Input, Context>;

/** The contexts of runs that go on although a deploy has given their agent a schema that they do not fit. */
export const unfitContexts = new WeakSet<AnyContext>();

/** `root` is the folder that the config's relative paths start from. */
type Project = { root: string };

/** Tools that belong together, with what they share. */
export interface Toolkit {
  /** The name that prompt files select the toolkit by. */
  name: string;
  /** Text that is added to the agent's system prompt. A function is called when a run starts. */
  instructions?: string | ((project: Project) => Promise<string>);
  /** The tools. A function is called at every step, so it should cache its answer. */
  tools: Tool[] | (() => Promise<Tool[]>);
  /**
   * Called when a run starts. Its text goes before the user's message, so it can change between runs without
   * invalidating the prompt cache.
   */
  context?(run: RunInfo & { input: Json }): Promise<string | undefined>;
  /** Returns values, such as API keys, that are removed from the tools' results and errors. */
  secrets?(): (string | undefined)[];
  /** Returns the folders that the toolkit reads. `perdure check` reports what this throws, and `perdure build` copies them. */
  folders?(project: Project): Promise<string[]>;
  /** Called when the worker stops. */
  close?(): Promise<void>;
}

export function isToolkit(item: Pick<Tool, 'name'> | Toolkit): item is Toolkit {
  return 'tools' in item;
}

export function isIdempotent(tool: Tool | undefined): boolean {
  return Boolean(tool?.readOnly || tool?.idempotent);
}

/** The user's own workflow or activity that runs the tool, if any. */
export function targetOf(tool: Tool): TemporalTarget | undefined {
  return tool.run ? undefined : (tool.workflow ?? tool.activity);
}

/** A name that every provider takes. A slash becomes `__`; any other change adds a hash, to keep names apart. */
export function wireName(name: string): string {
  const flat = name.replaceAll('/', '__');
  if (/^[\w-]{1,64}$/.test(flat)) return flat;
  const hash = createHash('sha256').update(name).digest('hex').slice(0, 6);
  return `${name.replace(/[^\w-]/g, '_').slice(0, 57)}_${hash}`;
}
