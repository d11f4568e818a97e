// Between a JSON object and the text in a form's boxes.
import { messageOf } from '../../../../agents/errors.ts';
import { isObject, type Json, type JsonObject } from '../../../../workflows/json.ts';
import { hasHidden, revealedJson } from './hidden.tsx';

export type Field = {
  name: string;
  kind: 'text' | 'number' | 'choice' | 'json';
  label: string;
  hint?: string;
  required?: boolean;
  choices?: Json[];
  initial?: Json;
};

const textOr = (value: Json | undefined) => (typeof value === 'string' ? value : undefined);

/** Nothing, if the schema does not list its properties. */
export function fieldsOfSchema({ properties, required }: JsonObject): Field[] {
  return Object.entries(isObject(properties) ? properties : {}).map(([name, given]) => {
    const schema = isObject(given) ? given : {};
    const choices = Array.isArray(schema.enum) ? schema.enum : schema.type === 'boolean' ? [true, false] : undefined;
    const isNumber = schema.type === 'number' || schema.type === 'integer';
    return {
      name,
      kind: choices ? 'choice' : isNumber ? 'number' : schema.type === 'string' ? 'text' : 'json',
      label: textOr(schema.title) ?? name,
      hint: textOr(schema.description),
      required: Array.isArray(required) && required.includes(name),
      choices,
      initial: schema.default,
    };
  });
}

export function fieldsOfValue(value: JsonObject): Field[] {
  return Object.entries(value).map(([name, initial]): Field => {
    const field = { name, label: name, initial, required: initial !== '' };
    if (typeof initial === 'boolean') return { ...field, kind: 'choice', choices: [true, false] };
    if (typeof initial === 'number') return { ...field, kind: 'number' };
    return { ...field, kind: typeof initial === 'string' && !hasHidden(initial) ? 'text' : 'json' };
  });
}

export function textOf({ kind, initial }: Field): string {
  if (initial === undefined) return '';
  return kind === 'text' ? (textOr(initial) ?? '') : revealedJson(initial);
}

export function parseJson(text: string, what: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${messageOf(error)}`);
  }
}

/** A field that was not touched keeps its value exactly, and one that was left empty is left out. */
export function readFields(fields: Field[], drafts: Map<string, string>): JsonObject {
  const entries = fields.flatMap(({ name, label, kind, initial }): [string, Json][] => {
    const text = drafts.get(name);
    if (text === undefined) return initial === undefined ? [] : [[name, initial]];
    if (text === '') return [];
    return [[name, kind === 'text' ? text : kind === 'number' ? Number(text) : parseJson(text, label)]];
  });
  return Object.fromEntries(entries);
}
