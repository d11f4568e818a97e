import { messageOf } from '../util/errors.ts';
import { asDraft2020, regExpOf } from '../util/json-schema-dialects.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import { memoised } from '../util/memoised.ts';
import { DATE_FORMAT, DATES_AS_TEXT, type Issue, keysOf, withDates } from './dates.ts';

type Validated<T> = { value: T; issues?: undefined } | { issues: readonly Issue[] };

const DESCRIBE = { target: 'draft-2020-12', libraryOptions: DATES_AS_TEXT } as const;

/** A zod schema, or any other Standard Schema that can describe itself as JSON Schema. */
interface StandardSchema<T = unknown> {
  /** See https://standardschema.dev. */
  readonly '~standard': {
    readonly validate: (value: unknown) => Validated<T> | Promise<Validated<T>>;
    readonly jsonSchema: { readonly input: (options: typeof DESCRIBE) => Record<string, unknown> };
  };
}

/** A plain JSON Schema. Values are checked against it, but get no TypeScript type from it. */
export type JsonSchema = { readonly [keyword: string]: unknown };
/** A zod schema, another Standard Schema that can produce JSON Schema, or a plain JSON Schema. */
export type Schema = StandardSchema | JsonSchema;

declare const types: unique symbol;

/**
 * A schema as an agent holds it. The types go with the schema, so `agent({ ...other, model })` keeps them, and a copy
 * with another schema loses them. The property exists only for the type checker.
 */
export type TypedSchema<Parsed, Raw = unknown> = Schema & { readonly [types]: { parsed: Parsed; raw: Raw } };

/** The type of a value after the schema has parsed it. A plain JSON Schema has no type, and gives `Otherwise`. */
export type Infer<S, Otherwise> = [S] extends [TypedSchema<infer T>]
  ? T
  : S extends StandardSchema<infer T>
    ? T
    : Otherwise;

/** The type of a value before the schema parses it, when fields with defaults may still be missing. */
export type InferInput<S, Otherwise = string | object> = [S] extends [TypedSchema<unknown, infer T>]
  ? T
  : S extends { '~standard': { types?: { input: infer T } | undefined } }
    ? T
    : Otherwise;

/** An answer's type as a run returns it. Answers are stored as JSON, so each `Date` in `T` is ISO 8601 text. */
export type Stored<T> = T extends Date
  ? string
  : T extends Json
    ? T
    : T extends object
      ? { [Key in keyof T]: Stored<T[Key]> }
      : T;

export type Checked = { value: unknown; problem?: undefined } | { problem: string };

const isStandard = (schema: Schema): schema is StandardSchema => '~standard' in schema;

export const jsonSchemaOf = memoised((schema: Schema) => {
  const described = isStandard(schema) ? schema['~standard'].jsonSchema.input(DESCRIBE) : schema;
  const { $schema: _, ...rest } = described;
  return rest as JsonObject;
});

/** Providers want an object at the root, so any other answer is asked for as `{ value }`. */
export const answerSchemaOf = memoised((schema: Schema): JsonObject => {
  const { $defs, definitions, ...value } = jsonSchemaOf(schema);
  if (value.type === 'object') return jsonSchemaOf(schema);
  const shared = { ...(isObject($defs) && { $defs }), ...(isObject(definitions) && { definitions }) };
  return {
    type: 'object',
    title: WRAPPER,
    properties: { value },
    required: ['value'],
    additionalProperties: false,
    ...shared,
  };
});

const WRAPPER = 'The answer, as a value';

/** Undoes `answerSchemaOf`. */
export function unwrapAnswer(schema: JsonObject): JsonSchema {
  const { title, properties, $defs, definitions } = schema;
  const value = title === WRAPPER && isObject(properties) && properties.value;
  return isObject(value) ? { ...value, $defs, definitions } : schema;
}

/** Ajv compiles every pattern with the `u` flag, under which many that are in use are illegal. */
const regExp = Object.assign((pattern: string) => regExpOf(pattern)!, { code: 'regExpOf' });

async function compile(schema: Schema, options: { useDefaults?: boolean; validateFormats?: boolean }) {
  const [{ default: module }, { default: formats }] = await Promise.all([
    import('ajv/dist/2020.js'),
    import('ajv-formats'),
  ]);
  const ajv = new module.default({
    ...options,
    strict: false,
    allErrors: true,
    ownProperties: true,
    // Without this, 19.99 is no multiple of 0.01.
    multipleOfPrecision: 6,
    // `asDraft2020` has checked the schema.
    validateSchema: false,
    meta: false,
    logger: false,
    code: { regExp },
  });
  return formats.default(ajv).compile(asDraft2020(jsonSchemaOf(schema)).schema);
}

const withDefaults = memoised((schema: Schema) => compile(schema, { useDefaults: true }));
const withoutDefaults = memoised((schema: Schema) => compile(schema, {}));

/** Why a schema cannot be sent to a model, or has a rule that cannot be checked. Undefined if it is sound. */
export async function flawOf(schema: Schema): Promise<string | undefined> {
  try {
    await loadSchema(schema);
    await withDefaults(schema);
    return asDraft2020(jsonSchemaOf(schema)).flaws[0];
  } catch (error) {
    return messageOf(error);
  }
}

/** Parses `input` with the schema. An error that a refinement throws is returned as an issue too. */
export function parse(schema: Schema, input: unknown): Promise<Validated<unknown>> {
  return (isStandard(schema) ? checkStandard(schema, input) : checkJson(schema, input)).catch(
    (error: unknown): Validated<never> => ({ issues: [{ message: messageOf(error) }] }),
  );
}

/** Like `parse`, with the issues as one line of text. */
export async function check(schema: Schema, input: unknown): Promise<Checked> {
  const result = await parse(schema, input);
  if (!result.issues) return result;
  const described = result.issues.slice(0, 10).map((issue) => {
    const place = keysOf(issue).map(String).join('.');
    const message = issue.expected === 'date' ? DATE_FORMAT : issue.message;
    return place ? `${place}: ${message}` : message;
  });
  return { problem: described.join('; ') };
}

async function checkStandard(schema: StandardSchema, input: unknown): Promise<Validated<unknown>> {
  const result = await schema['~standard'].validate(input);
  const revived = result.issues && withDates(input, result.issues);
  return revived ? checkStandard(schema, revived) : result;
}

async function checkJson(schema: JsonSchema, input: unknown): Promise<Validated<unknown>> {
  const value = structuredClone(input);
  const issues = await issuesOf(withDefaults(schema), value);
  if (issues.length === 0) return { value };
  // A default may break its own schema, as `null` for a string does. The input is not to blame for that.
  const own = await issuesOf(withoutDefaults(schema), input);
  return own.length === 0 ? { value: input } : { issues };
}

/** A schema that cannot be used at all, such as one that only refers to itself, refuses nothing. */
async function issuesOf(compiled: ReturnType<typeof compile>, value: unknown): Promise<Issue[]> {
  const errors = await compiled.then((validate) => (validate(value) ? [] : validate.errors)).catch(() => []);
  return (errors ?? []).map(({ instancePath, message = 'is not valid', params }) => {
    const detail: unknown = params.additionalProperty ?? params.allowedValues;
    return {
      path: instancePath.split('/').slice(1),
      message: detail === undefined ? message : `${message} (${JSON.stringify(detail)})`,
    };
  });
}

/** A schema that is described by `describe`, and parses with `validate`. */
export function customSchema(describe: () => JsonSchema, validate: StandardSchema['~standard']['validate']): Schema {
  return { '~standard': { validate, jsonSchema: { input: describe } } };
}

/** A schema whose description is still on its way. Await `loadSchema` before `jsonSchemaOf`. */
export function lateSchema(
  promised: PromiseLike<JsonSchema>,
  validate: StandardSchema['~standard']['validate'],
): Schema {
  let described: JsonSchema;
  return { ...customSchema(() => described, validate), '~load': async () => void (described = await promised) };
}

export function isLate(schema: Schema): schema is { '~load': () => Promise<void> } {
  return '~load' in schema;
}

export async function loadSchema(schema: Schema | undefined): Promise<void> {
  if (schema && isLate(schema)) await schema['~load']();
}

/**
 * An MCP server's schema, which checks a value and never changes it. The server fills in its own defaults, and is the judge
 * of what its `format`s allow.
 */
export const asWritten = memoised((schema: JsonSchema) => {
  let compiled: ReturnType<typeof compile> | undefined;
  return customSchema(
    () => schema,
    async (value) => {
      const issues = await issuesOf((compiled ??= compile(schema, { validateFormats: false })), value);
      return issues.length === 0 ? { value } : { issues };
    },
  );
});
