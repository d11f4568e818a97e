// Asks for a value that has to fit a JSON Schema: an object field by field, and anything else in one line.
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import { printable } from '../util/text.ts';
import { answerFrom, visibleJson } from './text.ts';

/** Resolves with undefined if the person gives no answer. */
type Ask = (prompt: string) => Promise<string | undefined>;

export async function fillIn(schema: JsonObject, ask: Ask): Promise<Json | undefined> {
  const fields = Object.entries(isObject(schema.properties) ? schema.properties : {});
  if (fields.length === 0) {
    let text: string | undefined = '';
    while (text === '') text = await ask(promptFor('Answer', schema, true));
    return text === undefined ? undefined : answerFrom(text, schema);
  }
  const filled: [string, Json][] = [];
  for (const [name, field] of fields) {
    const isRequired = Array.isArray(schema.required) && schema.required.includes(name);
    const text = await ask(promptFor(name, isObject(field) ? field : {}, isRequired));
    if (text === undefined) return undefined;
    if (text) filled.push([name, answerFrom(text, field)]);
  }
  return Object.fromEntries(filled);
}

const HINTS = new Map<Json | undefined, string>([
  ['boolean', 'y/n'],
  ['number', 'a number'],
  ['integer', 'a whole number'],
  ['array', 'a JSON list'],
  ['object', 'a JSON object'],
]);

function promptFor(name: string, schema: JsonObject, isRequired: boolean): string {
  const hints = [
    typeof schema.description === 'string' && schema.description,
    Array.isArray(schema.enum) ? schema.enum.map((one) => visibleJson(one, 0)).join(' or ') : HINTS.get(schema.type),
    schema.default !== undefined ? `default ${visibleJson(schema.default, 0)}` : !isRequired && 'optional',
  ].filter(Boolean);
  return printable(`${name}${hints.length > 0 ? ` (${hints.join(', ')})` : ''}:`).replaceAll('\n', ' ');
}
