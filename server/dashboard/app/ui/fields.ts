// Converts between a JSON value and the contents of a form's fields. A form sends exactly what its fields show.
import { hasCode } from '../../../../agents/errors.ts';
import { messageOf } from '../../../../util/errors.ts';
import { isObject, type Json } from '../../../../util/json.ts';
import { hasHidden, revealedJson } from './hidden.tsx';
import { Shape } from './shape.ts';

/** What a field or group of fields currently holds. For a choice, `text` is the chosen value as JSON. */
export type Entry =
  | { kind: 'absent' | 'null' }
  | { kind: 'text' | 'number' | 'choice' | 'json'; text: string }
  | { kind: 'list'; items: Entry[] }
  | { kind: 'object'; fields: [string, Entry][] };

/** What is wrong, by the path of each field. The whole value's path is ''. */
export type Problems = Map<string, string>;

/** A longer list is edited as JSON, since so many boxes would stall the page. */
const MAX_ITEMS = 50;

export const ANY = new Shape({});

export const pathTo = (parent: string, step: string | number) => (parent ? `${parent}.${step}` : String(step));

export const jsonEntry = (value: Json): Entry => ({ kind: 'json', text: revealedJson(value) });

/** The form contents for `value`, with the schema's defaults for any missing properties. */
export function entryOf(shape: Shape, value: Json): Entry {
  if (value === null) return shape.nullable ? { kind: 'null' } : jsonEntry(value);
  if (typeof value === 'boolean' || shape.choices.includes(value)) return { kind: 'choice', text: revealedJson(value) };
  if (typeof value === 'number') return { kind: 'number', text: String(value) };
  if (typeof value === 'string') return hasHidden(value) ? jsonEntry(value) : { kind: 'text', text: value };
  if (!isObject(value)) {
    if (value.length > MAX_ITEMS) return jsonEntry(value);
    return { kind: 'list', items: value.map((item) => entryOf(shape.item, item)) };
  }
  const declared = shape.properties(shape.tag && value[shape.tag]);
  const fields = new Map<string, Entry>();
  for (const { name, shape: inner, required } of declared) {
    fields.set(name, Object.hasOwn(value, name) ? entryOf(inner, value[name]!) : firstEntry(inner, required));
  }
  for (const [name, inner] of Object.entries(value)) if (!fields.has(name)) fields.set(name, entryOf(ANY, inner));
  return fields.size > 0 ? { kind: 'object', fields: [...fields] } : jsonEntry(value);
}

/** What a field starts as when there is no value for it. */
export function firstEntry(shape: Shape, required: boolean): Entry {
  if (shape.initial !== undefined) return entryOf(shape, shape.initial);
  return !required ? { kind: 'absent' } : shape.nullable ? { kind: 'null' } : blankEntry(shape);
}

export function blankEntry(shape: Shape): Entry {
  const { kind, choices } = shape;
  if (kind === 'list' || kind === 'object') return entryOf(shape, kind === 'list' ? [] : {});
  return choices.length === 1 ? entryOf(shape, choices[0]!) : { kind, text: kind === 'json' ? shape.brackets : '' };
}

/** The form contents after switching a union to the option `tag`. Fields that both options have keep their text. */
export function switchedTo(shape: Shape, tag: Json, before: [string, Entry][]): Entry {
  const typed = new Map(before);
  const fields = shape.properties(tag).map(({ name, shape: inner, required }): [string, Entry] => {
    if (name === shape.tag) return [name, entryOf(inner, tag)];
    const entry = typed.get(name);
    const isOffered =
      entry?.kind !== 'choice' ||
      inner.choices.length === 0 ||
      inner.choices.some((one) => revealedJson(one) === entry.text);
    return [name, entry?.kind === inner.kind && isOffered ? entry : firstEntry(inner, required)];
  });
  return { kind: 'object', fields };
}

/** A canonical form of a number's digits and exponent, so that `1.50` and `15e-1` compare equal. */
function digitsOf(text: string): string {
  const [, whole = '', fraction = '', power = '0'] = /(\d*)\.?(\d*)(?:e(.+))?$/i.exec(text)!;
  const digits = (whole + fraction).replace(/^0+/, '');
  return digits && `${digits.replace(/0+$/, '')}e${digits.length - fraction.length + Number(power)}`;
}

function readNumber(text: string): number {
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) throw new Error('Enter a number, such as 12 or 0.5.');
  const number = Number(text);
  if (Number.isFinite(number) && digitsOf(String(number)) === digitsOf(text)) return number;
  throw new Error(`${text} has more digits than a number can hold. It would arrive as ${number}.`);
}

/** Like `JSON.parse`, but throws if a number would lose digits. */
export function parseJson(text: string): Json {
  let value: Json;
  try {
    value = JSON.parse(text) as Json;
  } catch (error) {
    throw new Error(`This is not valid JSON: ${messageOf(error)}`);
  }
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi))
    if (token[0] !== '"') readNumber(token);
  return value;
}

class FormError extends Error {
  readonly problems: Problems;

  constructor(problems: Problems) {
    super([...problems.values()].join(' '));
    this.problems = problems;
  }
}

/** Throws a `FormError` with every box that cannot be read. */
export function valueOf(whole: Entry, { skipBlanks = false } = {}): Json {
  const problems: Problems = new Map();
  const isSkipped = (entry: Entry) =>
    entry.kind === 'absent' || (skipBlanks && entry.kind !== 'text' && 'text' in entry && !entry.text);
  function read(entry: Entry, path: string): Json {
    if (entry.kind === 'list') return entry.items.map((item, index) => read(item, pathTo(path, index)));
    if (entry.kind === 'object') {
      const present = entry.fields.filter(([, field]) => !isSkipped(field));
      return Object.fromEntries(present.map(([name, field]) => [name, read(field, pathTo(path, name))]));
    }
    if (!('text' in entry) || isSkipped(entry)) return null;
    try {
      if (entry.kind === 'choice' && !entry.text) throw new Error('Choose one.');
      if (entry.kind === 'text') return entry.text;
      return entry.kind === 'number' ? readNumber(entry.text.trim()) : parseJson(entry.text);
    } catch (error) {
      problems.set(path, messageOf(error));
      return null;
    }
  }
  const value = read(whole, '');
  if (problems.size > 0) throw new FormError(problems);
  return value;
}

function pathsIn(entry: Entry, path: string): string[] {
  const inner = entry.kind === 'list' ? [...entry.items.entries()] : entry.kind === 'object' ? entry.fields : [];
  return [...inner.flatMap(([step, one]) => pathsIn(one, pathTo(path, step))), path];
}

/** The problems in `error`, by field. The server's message lists them as `path: problem; path: problem`. */
export function problemsOf(error: unknown, entry: Entry): Problems {
  if (error instanceof FormError) return error.problems;
  const complaints =
    hasCode(error, 'invalid_input') && /^The (?:input|answer) does not fit.*?: (.+)/s.exec(error.message)?.[1];
  const paths = complaints ? pathsIn(entry, '') : [];
  const problems: Problems = new Map();
  for (const complaint of complaints ? complaints.split('; ') : []) {
    const path = paths.find((one) => complaint.startsWith(`${one}: `) || complaint.startsWith(`${one}.`)) ?? '';
    const text = path ? complaint.slice(path.length).replace(/^(: |\.)/, '') : complaint;
    problems.set(path, problems.has(path) ? `${problems.get(path)}; ${text}` : text);
  }
  return problems;
}
