// Turns a tool of the AI SDK into one of Perdure's. It goes by the tool's shape, so `ai` need not be installed.
import type { FileData, Message } from '../core/messages.ts';
import { messageOf } from '../util/errors.ts';
import { asText, type Json } from '../util/json.ts';
import { memoised } from '../util/memoised.ts';
import { readRule } from './approval.ts';
import { callOf } from './call.ts';
import { checkOptions } from './errors.ts';
import { check, customSchema, type JsonSchema, lateSchema, type Schema } from './schema.ts';
import { RUN_OPTIONS, type RunInfo, type Tool, type ToolContext } from './tool.ts';

/**
 * A tool from the AI SDK's `tool()`, with a `name` added. It may also have the options of Perdure's tools, such as
 * `readOnly`.
 */
export interface AiSdkTool<Input = unknown> extends Omit<Tool<Input>, 'description' | 'input' | 'run'> {
  /** Tells the model what the tool does. A function is called once. */
  description?: string | ((options: never) => string);
  /** A zod schema, another Standard Schema, or the result of `jsonSchema()`, `zodSchema()` or `lazySchema()`. */
  inputSchema: object;
  /** Called on a worker for each call. Without it, the run waits for `run.respond()` to supply the result. */
  execute?: (input: never, options: never) => unknown;
  /** Makes a call wait for a person's approval. A function is called with each call's input to decide. */
  needsApproval?: boolean | ((input: never, options: never) => boolean | PromiseLike<boolean>);
}

/** The fields of an AI SDK tool, as this file uses them. */
type Fields = Omit<Tool, 'description'> & {
  type?: string;
  description?: string | ((options: object) => string);
  inputSchema: Schema | SdkSchema | (() => SdkSchema);
  inputExamples?: { input: unknown }[];
  contextSchema?: unknown;
  needsApproval?: boolean | ((input: unknown, options: object) => unknown);
  execute?(input: unknown, options: object): unknown;
  onInputStart?(options: object): unknown;
  onInputAvailable?(options: object): unknown;
  toModelOutput?(options: { toolCallId: string; input: unknown; output: unknown }): Output | PromiseLike<Output>;
};

type Validated = { success: true; value: unknown } | { success: false; error: unknown };
type SdkSchema = {
  jsonSchema: JsonSchema | PromiseLike<JsonSchema>;
  validate?(value: unknown): Validated | PromiseLike<Validated>;
};

type Bytes = string | Uint8Array<ArrayBuffer> | ArrayBuffer;
type Part = {
  type: string;
  text?: string;
  url?: string | URL;
  data?: Bytes | Part;
  mediaType?: string;
  filename?: string;
};
type Output =
  | { type: 'text' | 'json' | 'error-text' | 'error-json'; value: Json }
  | { type: 'execution-denied'; reason?: string }
  | { type: 'content'; value: Part[] };

const OWN_OPTIONS = `name ${RUN_OPTIONS}`;
const SDK_OPTIONS =
  'type description inputSchema inputExamples contextSchema needsApproval execute onInputStart onInputAvailable ' +
  'toModelOutput onInputDelta outputSchema title metadata providerOptions strict deferLoading';

/** The tool itself, unless it is the AI SDK's. Throws a `TypeError` for one that Perdure cannot run as it is meant. */
export function asTool<Item extends object>(item: Item | AiSdkTool): Item | Tool {
  return 'inputSchema' in item ? convert(item as Fields) : item;
}

const convert = memoised((given: Fields): Tool => {
  const { name, description, inputExamples = [], needsApproval, approval } = given;
  if (!name) throw new TypeError("A tool of the AI SDK needs a name. Write { name: 'weather', ...weather }.");
  const what = `The tool "${name}"`;
  if (given.type === 'provider')
    throw new TypeError(`${what} is defined by a provider. For a tool that the provider runs, use hostedTools.`);
  checkOptions(what, given, `${OWN_OPTIONS} ${SDK_OPTIONS}`);
  if (given.contextSchema)
    throw new TypeError(`${what} has a contextSchema, and Perdure has no toolsContext. Use a closure instead.`);

  const rule = async (input: unknown, run: RunInfo) =>
    readRule(`${what}: approval`, typeof approval === 'function' ? await approval(input, run) : approval) ??
    Boolean(typeof needsApproval === 'function' ? await needsApproval(input, await optionsOf(run)) : needsApproval);
  const text = [
    typeof description === 'function' ? description({ context: undefined }) : description,
    ...inputExamples.map(({ input }) => `Example: ${JSON.stringify(input)}`),
  ];
  return {
    ...Object.fromEntries(Object.entries(given).filter(([key]) => OWN_OPTIONS.split(' ').includes(key))),
    name,
    description: text.filter(Boolean).join('\n'),
    input: schemaOf(what, given.inputSchema),
    ...(needsApproval && { approval: rule }),
    ...(given.execute && { run: (input, context) => execute(given, input, context) }),
  };
});

function schemaOf(what: string, given: Fields['inputSchema']): Schema {
  if ('~standard' in given) {
    if ('jsonSchema' in (given['~standard'] as object)) return given as Schema;
    throw new TypeError(`${what} has a schema that gives no JSON Schema. Wrap it in the AI SDK's zodSchema().`);
  }
  const schema = typeof given === 'function' ? given() : given;
  if (!(Symbol.for('vercel.ai.schema') in schema)) return schema;
  const own = schema as SdkSchema;
  const { jsonSchema } = own;
  async function validate(value: unknown) {
    if (!own.validate) {
      const checked = await check(await jsonSchema, value);
      return checked.problem === undefined ? checked : { issues: [{ message: checked.problem }] };
    }
    const result = await own.validate(value);
    return result.success ? { value: result.value } : { issues: [{ message: messageOf(result.error) }] };
  }
  return typeof jsonSchema.then === 'function'
    ? lateSchema(jsonSchema as PromiseLike<JsonSchema>, validate)
    : customSchema(() => jsonSchema as JsonSchema, validate);
}

/** The second argument of `execute` and `needsApproval`. */
async function optionsOf(context: RunInfo & Partial<ToolContext>) {
  const call = callOf(context);
  const { messages } = await call.conversation();
  const last = messages.at(-1);
  const earlier = last?.role === 'assistant' && last.calls.some(({ id }) => id === call.id) ? -1 : undefined;
  let converted: object[] | undefined;
  return {
    // The id can serve as an idempotency key, so reading it counts as reading `idempotencyKey`.
    get toolCallId() {
      return context.idempotencyKey ?? call.id;
    },
    get messages() {
      return (converted ??= messages.slice(0, earlier).map(modelMessageOf));
    },
    abortSignal: context.signal,
    context: undefined,
  };
}

async function execute(tool: Fields, input: unknown, context: ToolContext): Promise<unknown> {
  const options = await optionsOf(context);
  await tool.onInputStart?.(options);
  await tool.onInputAvailable?.({ ...options, input });
  const returned = tool.execute!(input, options);
  const output = isAsyncIterable(returned) ? await lastOf(returned, context) : await returned;
  if (!tool.toModelOutput) return output;
  let shown: Output;
  try {
    shown = await tool.toModelOutput({ toolCallId: callOf(context).id, input, output });
  } catch (error) {
    // Reported as an error, the call would look as if it had had no effect.
    return `The tool ran, but its result cannot be shown. toModelOutput threw: ${messageOf(error)}`;
  }
  return resultOf(shown);
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === 'object' && value !== null && Symbol.asyncIterator in value;
}

/** In the AI SDK, each value of a stream replaces the one before, and the last is the result. */
async function lastOf(values: AsyncIterable<unknown>, context: ToolContext): Promise<unknown> {
  let last: unknown;
  for await (last of values) {
    context.progress(last as Json);
    // A generator that never waits would keep its own timeout from firing.
    await new Promise(setImmediate);
    context.signal.throwIfAborted();
  }
  return last;
}

function resultOf(output: Output): unknown {
  if (output.type === 'content') return output.value.length === 1 ? partOf(output.value[0]!) : output.value.map(partOf);
  if (output.type === 'execution-denied') throw new Error(output.reason ?? 'The call was denied.');
  if (output.type.startsWith('error-')) throw new Error(asText(output.value));
  return output.value;
}

function partOf({ type, text, url, data, mediaType, filename }: Part): unknown {
  if (typeof data === 'object' && 'type' in data) return partOf({ mediaType, filename, ...data });
  if (data === undefined) return text ?? url?.toString() ?? `[A part of the type "${type}", which cannot be shown]`;
  const bytes = [typeof data === 'string' ? Buffer.from(data, 'base64') : new Uint8Array(data)];
  return filename ? new File(bytes, filename, { type: mediaType }) : new Blob(bytes, { type: mediaType });
}

function modelMessageOf(message: Message): object {
  if (message.role === 'tool') {
    const content = message.results.map(({ id, name, text, isError }) => {
      const output = { type: isError ? 'error-text' : 'text', value: text };
      return { type: 'tool-result', toolCallId: id, toolName: name, output };
    });
    return { role: 'tool', content };
  }
  const { role, text } = message;
  const fileOf = ({ name, ...file }: FileData) => ({ type: 'file', ...file, filename: name });
  const more =
    message.role === 'user'
      ? (message.files ?? []).map(fileOf)
      : message.calls.map(({ id, name, input }) => ({ type: 'tool-call', toolCallId: id, toolName: name, input }));
  return { role, content: more.length === 0 ? text : [...(text ? [{ type: 'text', text }] : []), ...more] };
}
