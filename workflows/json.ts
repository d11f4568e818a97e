export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const MAX_DEPTH = 100;

/** Anything much deeper would overflow the stack of whoever walks it. */
export function isTooDeep(value: unknown, levels = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isTooDeep(inner, levels - 1));
}

/** Stands in Temporal for a value that the store holds. The store puts the value back for its readers. */
export type Ref = { $blob: string; bytes: number; preview: string };

export function isRef(value: unknown): value is Ref {
  return isObject(value) && typeof value.$blob === 'string' && typeof value.preview === 'string';
}

/** At most `length` UTF-16 units of `text`, never ending in half a surrogate pair. */
export function head(text: string, length: number): string {
  return text.length <= length ? text : text.slice(0, length).replace(/[\uD800-\uDBFF]$/, '');
}

/** One short line that stands for `value` in a summary or a terminal. */
export function preview(value: Json, length = 120): string {
  const text = isRef(value) ? value.preview : typeof value === 'string' ? value : JSON.stringify(value);
  const line = head(text, length + 1).replace(/\s+/g, ' ');
  return text.length > length ? `${head(line, length - 1)}…` : line;
}

/** The Temporal Web UI reads a summary as Markdown, where text must not become a link or a tag. */
export function inert(text: string): string {
  return text.replaceAll(/](?=\()|</g, '$& ');
}

/** As `JSON.stringify` sees it, except that nothing common is lost or refused. Files go to `onFile`. */
export function toJson(value: unknown, onFile?: (file: Blob) => string): Json {
  if (typeof value === 'string') return value;
  const text = JSON.stringify(value, (_, inner: unknown) => {
    if (typeof inner === 'bigint') return inner.toString();
    if (inner instanceof Map) return Object.fromEntries(inner) as unknown;
    if (inner instanceof Set) return [...inner] as unknown;
    if (inner instanceof Error) return String(inner);
    return inner instanceof Blob && onFile ? onFile(inner) : inner;
  });
  return JSON.parse(text ?? 'null') as Json;
}

/** Text as it is, and anything else as JSON. */
export function asText(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Undefined for what is not JSON, or is too deep. */
export function parseJson(text: string): Json | undefined {
  try {
    const value = JSON.parse(text) as Json;
    return isTooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}

/** How JSON may spell any character, for one that must not be shown as it is. */
export function escaped(text: string): string {
  return text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** `input`, with the values that `parsed` has for the fields that it leaves out. */
export function withDefaults(input: Json, parsed: Json | undefined): Json {
  if (Array.isArray(input) && Array.isArray(parsed))
    return input.map((item, index) => withDefaults(item, parsed[index]));
  if (!isObject(input) || !isObject(parsed)) return input;
  const given = Object.entries(input).map(([name, value]): [string, Json] => [name, withDefaults(value, parsed[name])]);
  return { ...parsed, ...Object.fromEntries(given) };
}
