// Checks a run's `context` against an agent's schema.
import { isObject, type Json, type JsonObject, toJson } from '../util/json.ts';
import { keysOf } from './dates.ts';
import { PerdureError } from './errors.ts';
import { jsonSchemaOf, parse, type Schema } from './schema.ts';
import { type AnyContext, type RunInfo, unfitContexts } from './tool.ts';

type Owner = { id: string; context?: Schema };

/** For each context that hooks get, the run's context before it was parsed. */
const asGiven = new WeakMap<AnyContext, JsonObject>();

/** A caller's context as a run stores it. */
export function contextAsJson(context: object | undefined): Json | undefined {
  try {
    return context && toJson(context);
  } catch {
    throw new PerdureError('invalid_input', 'The context is not JSON.');
  }
}

/** The context as the agent's schema parses it. Throws `invalid_input` if it does not fit. */
export async function readContext(agent: Owner | undefined, context: JsonObject = {}): Promise<AnyContext> {
  if (!agent?.context) return context;
  const result = await parse(agent.context, context);
  // A copy, since a transform or a fallback value may give all runs the same object.
  if (!result.issues) return { ...(result.value as AnyContext) };
  // A user or a parent's model may see this error. A schema's own messages can quote values, so it only names fields.
  const { properties, required } = describe(agent.context);
  const faulty = new Set(result.issues.map((issue) => keysOf(issue)[0]));
  const fields = Object.keys(properties).filter(
    (name) => faulty.has(name) || (required.includes(name) && !(name in context)),
  );
  const advice = fields.length > 0 ? ` Missing or not valid: ${fields.join(', ')}.` : '';
  throw new PerdureError('invalid_input', `The context does not fit the agent "${agent.id}".${advice}`);
}

export function takesContext(agent: Owner, context: JsonObject | undefined): Promise<boolean> {
  return readContext(agent, context).then(
    () => true,
    () => false,
  );
}

/**
 * The context for the hooks of a run that has started. If a deploy has changed the schema so that the context no longer
 * fits, the run goes on with the context as it was given, and the schema's defaults.
 */
export async function contextFor(agent: Owner, given: JsonObject = {}): Promise<AnyContext> {
  const copy = structuredClone(given);
  const context = await readContext(agent, copy).catch(() => {
    const defaults = Object.entries(describe(agent.context!).properties).flatMap(([name, field]) =>
      isObject(field) && field.default !== undefined ? [[name, structuredClone(field.default)] as const] : [],
    );
    const filled = { ...Object.fromEntries(defaults), ...copy };
    unfitContexts.add(filled);
    return filled;
  });
  asGiven.set(context, given);
  return context;
}

/** The run's info for a hook of `agent`, while another agent has the run. The two may parse the context differently. */
export async function infoFor<Info extends RunInfo>(agent: Owner, info: Info): Promise<Info> {
  return { ...info, context: await contextFor(agent, asGiven.get(info.context)) };
}

export function checkContextSchema({ id, context }: Owner): void {
  if (!context || (isObject(context) && (jsonSchemaOf(context).type ?? 'object') === 'object')) return;
  throw new TypeError(`The agent "${id}": context must be the schema of an object.`);
}

function describe(schema: Schema): { properties: JsonObject; required: unknown[] } {
  const { properties, required } = jsonSchemaOf(schema);
  return { properties: isObject(properties) ? properties : {}, required: Array.isArray(required) ? required : [] };
}
