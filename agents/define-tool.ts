// Checks a tool's options, and converts a tool of the AI SDK.
import { milliseconds } from '../util/duration.ts';
import { messageOf } from '../util/errors.ts';
import type { Json, JsonObject } from '../util/json.ts';
import { type AiSdkTool, asTool } from './ai-sdk-tool.ts';
import { checkApproval } from './approval.ts';
import { checkOptions } from './errors.ts';
import { type Infer, type InferInput, isLate, jsonSchemaOf, type Schema, type Stored } from './schema.ts';
import {
  type AnyContext,
  isIdempotent,
  isToolkit,
  RUN_OPTIONS,
  type Tool,
  type ToolContext,
  type Toolkit,
  type TypedTool,
} from './tool.ts';

const OPTIONS = `name description input run ${RUN_OPTIONS}`;

/** The type of an AI SDK tool's arguments. */
type SdkInput<S> = S extends
  | { _type: infer T }
  | (() => { _type: infer T })
  | { '~standard': { types?: { output: infer T } } }
  ? T
  : JsonObject;

/** The type of a tool's result once it is JSON. The content of a generator or a stream is typed as any JSON. */
type Collected<T> = T extends Iterator<unknown> | AsyncIterable<unknown> | Response | Blob ? Json : Stored<T>;

/** Makes a Perdure tool from one of the AI SDK, for a toolkit or to add options with their types. */
export function tool<S extends object>(options: AiSdkTool<SdkInput<S>> & { inputSchema: S }): Tool<SdkInput<S>>;
/** Defines a function that an agent can call. Throws a `TypeError` if an option is wrong. */
export function tool<S extends Schema | undefined = undefined, Context = AnyContext, Result = Json>(
  options: Tool<Infer<S, JsonObject>, Context> & {
    input?: S;
    run?(input: Infer<S, JsonObject>, context: ToolContext<Context>): Result;
  },
): Tool<Infer<S, JsonObject>, NoInfer<Context>> & TypedTool<InferInput<S, object>, Collected<Awaited<Result>>>;
export function tool(given: Tool | AiSdkTool): Tool {
  const options = asTool<Tool>(given);
  const { name, input, retries, quick, timeout } = options;
  if (!name) throw new TypeError('A tool needs a name.');
  const what = `The tool "${name}"`;
  checkOptions(what, options, OPTIONS);
  if ((retries || quick) && !isIdempotent(options)) {
    throw new TypeError(`${what} needs idempotent: true, because ${quick ? 'quick' : 'retries'} may run it twice.`);
  }
  checkTarget(what, options);
  checkApproval(what, options.approval);
  if (timeout !== undefined) milliseconds(timeout, `${what}: timeout`);
  if (input && !isLate(input)) checkInputSchema(what, input);
  return options;
}

function checkTarget(what: string, options: Tool): void {
  const [kind, other] = (['workflow', 'activity', 'run', 'quick'] as const).filter((name) => options[name]);
  if (kind !== 'workflow' && kind !== 'activity') return;
  if (other) throw new TypeError(`${what} cannot have both ${kind} and ${other}.`);
  const target = options[kind]!;
  checkOptions(`${what}: ${kind}`, target, kind === 'workflow' ? 'type taskQueue' : 'type taskQueue heartbeatTimeout');
  for (const name of ['type', 'taskQueue'] as const) {
    const isName = typeof target[name] === 'string' && target[name].trim() !== '' && target[name].length <= 255;
    if (!isName) throw new TypeError(`${what}: ${kind}.${name} must be text of 1 to 255 characters.`);
  }
  const { heartbeatTimeout } = options.activity ?? {};
  if (heartbeatTimeout !== undefined) milliseconds(heartbeatTimeout, `${what}: activity.heartbeatTimeout`);
}

function checkInputSchema(what: string, input: Schema): void {
  try {
    const { type = 'object' } = jsonSchemaOf(input);
    if (type !== 'object') throw new Error('it must describe an object');
  } catch (error) {
    throw new TypeError(`${what} has an input schema that a model cannot be given: ${messageOf(error)}`);
  }
}

/** The tools that are known without calling a toolkit's `tools` function. */
export function listedTools(items: (Tool | Toolkit | AiSdkTool)[] = []): Tool[] {
  return items
    .flatMap((item) => (isToolkit(item) ? (Array.isArray(item.tools) ? item.tools : []) : item))
    .map(asTool<Tool>);
}
