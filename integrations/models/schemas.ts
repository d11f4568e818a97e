// Fits JSON Schemas to what providers accept. The engine validates against the originals, so loosening is safe.
import type { ToolSchema } from '../../core/messages.ts';
import { asDraft2020 } from '../../util/json-schema-dialects.ts';
import { propertiesOf, resolveRef } from '../../util/json-schema.ts';
import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { memoised } from '../../util/memoised.ts';
import { isBlank, wellFormed } from './transcript.ts';

const SCHEMA_MAPS = ['properties', 'patternProperties', '$defs', 'definitions'];
const COMBINATORS = ['anyOf', 'oneOf', 'allOf'];
const SUBSCHEMAS = [...COMBINATORS, 'items', 'prefixItems', 'additionalProperties', 'not', 'if', 'then', 'else'];
const NOT_AT_ROOT = [...COMBINATORS, 'not', 'enum', 'const'];
const STRICT_KEYWORDS = new Set(
  `type title description properties required additionalProperties items anyOf enum const $ref $defs pattern format
   minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems`.split(/\s+/),
);
const STRICT_FORMATS = new Set<Json>('date-time time date duration email hostname ipv4 ipv6 uuid'.split(' '));

/** A tool's definition in a form that every provider accepts. */
export const toolOf = memoised((tool: ToolSchema) => {
  const schema = portableSchema(tool.input);
  const description = isBlank(tool.description) ? undefined : tool.description.toWellFormed();
  return { name: tool.name, description, schema, strict: fitsStrict(tool.input) && fitsStrict(schema) };
});

/** The `json_schema` format for both OpenAI APIs. Uses strict mode if that only takes forbidding extra properties. */
export const openaiFormat = memoised((output: JsonObject) => {
  const schema = portableSchema(output);
  const closed = rewrite(schema, ({ oneOf, ...node }) => ({
    ...node,
    ...(oneOf && { [node.anyOf ? 'oneOf' : 'anyOf']: oneOf }),
    ...(hasType(node, 'object') && !isMap(node) && { additionalProperties: false }),
  }));
  const strict = !NOT_AT_ROOT.some((key) => key in output) && fitsStrict(closed);
  return { name: 'answer', schema: strict ? closed : schema, strict };
});

/** Whether Anthropic's output format can express `output` without forbidding a valid answer. */
export function fitsAnthropic(output: JsonObject): boolean {
  const nodes = nodesOf(output);
  const optional = nodes.flatMap((node) => optionalOf(node));
  const unions = nodes.filter((node) => node.anyOf || node.oneOf || Array.isArray(node.type));
  const expressible = (node: JsonObject) =>
    isFullyTyped(node) &&
    !isMap(node) &&
    !['allOf', 'prefixItems', 'definitions'].some((key) => key in node) &&
    !(node.properties && (node.anyOf || node.oneOf)) &&
    (!hasType(node, 'array') || (node.type === 'array' && isObject(node.items)));
  return optional.length <= 24 && unions.length <= 16 && nodes.every(expressible) && !recurses(output, output);
}

/** The system prompt. Pass `output` to describe the answer's schema there, if the API cannot enforce the schema. */
export function systemText(system: string, output?: JsonObject): string {
  const format =
    output &&
    `Give your final answer as one JSON object, with no other text, that fits this JSON Schema:\n${JSON.stringify(wellFormed(output))}`;
  return [system.toWellFormed(), format ?? ''].filter((text) => !isBlank(text)).join('\n\n');
}

/** Rewrites a schema to meet every provider's rules: an object with `properties` at the root, `items` on each array. */
export function portableSchema(original: JsonObject): JsonObject {
  const schema = rewrite(wellFormed(asDraft2020(original).schema), (node) =>
    hasType(node, 'array') || node.prefixItems ? { ...node, items: isObject(node.items) ? node.items : {} } : node,
  );
  const { $ref: _, ...root } = { ...resolveRef(schema, schema), ...schema };
  const rules = Object.entries(root).filter(([key]) => NOT_AT_ROOT.includes(key));
  const branches = COMBINATORS.flatMap((key) => root[key] ?? []).filter(isObject);
  const variants = [root, ...branches].flatMap((node) => Object.entries(propertiesOf(resolveRef(node, schema))));
  const properties = [...Map.groupBy(variants, ([name]) => name)].map(([name, entries]): [string, Json] => {
    const distinct = [...new Map(entries.map(([, value]) => [JSON.stringify(value), value])).values()];
    return [name, distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {})];
  });
  const note = `Must also fit: ${JSON.stringify(Object.fromEntries(rules))}`;
  return {
    ...Object.fromEntries(Object.entries(root).filter(([key]) => !NOT_AT_ROOT.includes(key))),
    ...(rules.length > 0 && {
      description: typeof root.description === 'string' ? `${root.description}\n${note}` : note,
    }),
    type: 'object',
    properties: Object.fromEntries(properties),
  };
}

/** Whether OpenAI's strict mode takes `schema` as it is. */
function fitsStrict({ $schema: _, ...schema }: JsonObject): boolean {
  const nodes = nodesOf(schema);
  const fits = (node: JsonObject) =>
    isFullyTyped(node) &&
    Object.keys(node).every((key) => STRICT_KEYWORDS.has(key)) &&
    (!node.$ref || node === schema || Object.keys(node).length === 1) &&
    (!node.format || STRICT_FORMATS.has(node.format)) &&
    !(typeof node.pattern === 'string' && /\(\?<?[=!]|\\[1-9pP]/.test(node.pattern)) &&
    (!hasType(node, 'array') || isObject(node.items)) &&
    (!hasType(node, 'object') || (node.additionalProperties === false && optionalOf(node).length === 0));
  const properties = nodes.flatMap((node) => Object.keys(propertiesOf(node)));
  const values = nodes.flatMap((node) => node.enum ?? []);
  const small = properties.length <= 5000 && values.length <= 1000 && depthOf(schema) <= 10;
  return !schema.anyOf && small && nodes.every(fits);
}

/** Applies `change` to every schema inside `node`, the innermost first. */
export function rewrite(node: JsonObject, change: (node: JsonObject) => JsonObject): JsonObject {
  const visit = (value: Json): Json =>
    Array.isArray(value) ? value.map(visit) : isObject(value) ? rewrite(value, change) : value;
  const entries = Object.entries(node).map(([key, value]): [string, Json] => {
    if (!SCHEMA_MAPS.includes(key) || !isObject(value)) return [key, SUBSCHEMAS.includes(key) ? visit(value) : value];
    return [key, Object.fromEntries(Object.entries(value).map(([name, child]) => [name, visit(child)]))];
  });
  return change(Object.fromEntries(entries));
}

function childrenOf(node: JsonObject): JsonObject[] {
  const named = SCHEMA_MAPS.flatMap((key) => (isObject(node[key]) ? Object.values(node[key]) : []));
  return [...named, ...SUBSCHEMAS.flatMap((key) => node[key] ?? [])].filter(isObject);
}

function nodesOf(node: JsonObject): JsonObject[] {
  return [node, ...childrenOf(node).flatMap(nodesOf)];
}

function depthOf(node: JsonObject): number {
  return 1 + childrenOf(node).reduce((deepest, child) => Math.max(deepest, depthOf(child)), 0);
}

function recurses(node: JsonObject, root: JsonObject, finished = new Map<JsonObject, boolean>()): boolean {
  if (finished.has(node)) return !finished.get(node);
  finished.set(node, false);
  const next = node.$ref ? [resolveRef(node, root), ...childrenOf(node)] : childrenOf(node);
  if (next.some((child) => recurses(child, root, finished))) return true;
  finished.set(node, true);
  return false;
}

function optionalOf(node: JsonObject): string[] {
  const required = new Set([node.required].flat());
  return Object.keys(propertiesOf(node)).filter((name) => !required.has(name));
}

function hasType(node: JsonObject, type: string): boolean {
  return [node.type].flat().includes(type);
}

/** Whether a node has what both vendors' structured output needs: a type, a schema per property, `$defs` references. */
function isFullyTyped(node: JsonObject): boolean {
  const properties = propertiesOf(node);
  if (typeof node.$ref === 'string') return /^#(\/\$defs\/[^/]+)?$/.test(node.$ref);
  return (
    ['type', 'anyOf', 'oneOf'].some((key) => key in node) &&
    [...Object.values(properties), ...[node.anyOf ?? node.oneOf ?? []].flat()].every(isObject) &&
    [node.required ?? []].flat().every((name) => typeof name === 'string' && name in properties)
  );
}

/** An object whose keys the model chooses. */
function isMap(node: JsonObject): boolean {
  if (!hasType(node, 'object') || node.additionalProperties === false) return Boolean(node.patternProperties);
  return Boolean(node.additionalProperties ?? node.patternProperties) || Object.keys(propertiesOf(node)).length === 0;
}
