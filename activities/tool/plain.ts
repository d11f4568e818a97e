// Turns any value into plain data. It keeps what JSON can hold, and names the rest in square brackets.
import { Stream } from 'node:stream';
import { isAnyArrayBuffer, isBoxedPrimitive, isNativeError } from 'node:util/types';
import { PerdureError } from '../../agents/errors.ts';
import { safeMessage } from '../../engine/secrets.ts';
import { contentOf } from '../../integrations/documents/files.ts';
import { MAX_VALUE_BYTES } from '../../store/blobs.ts';
import { MAX_DEPTH } from '../../util/json.ts';

/**
 * For a value that has to be awaited, such as a stream, returns a promise of its content. Returns undefined for any
 * other.
 */
export type Reader = (value: object) => Promise<unknown> | undefined;

type Holder = Record<string | number, unknown>;

/** Copies `root` as JSON data, in which files may remain. Throws only for a value that is too large or too deep. */
export async function plain(root: unknown, read: Reader): Promise<unknown> {
  const waits: Promise<void>[] = [];
  const readings = new Map<object, Promise<unknown> | undefined>();
  // The size is checked while copying, since a small graph of shared objects can expand into a huge tree.
  let bytesLeft = MAX_VALUE_BYTES;
  let circles = 0;

  function put(holder: Holder, key: string | number, get: () => unknown, parents: Set<unknown>, depth: number): void {
    bytesLeft -= typeof key === 'string' ? key.length + 4 : 2;
    if (bytesLeft < 0) throw new Unfit(`is over the limit of ${MAX_VALUE_BYTES} bytes`);
    try {
      const value = get();
      if (typeof value !== 'object' || value === null) return set(holder, key, primitive(value, depth));
      if (parents.has(value)) return (circles++, set(holder, key, '[circular]'));

      // A stream can be read once, however often the result holds it.
      const reading = readings.get(value) ?? read(value);
      if (reading) {
        readings.set(value, reading);
        const above = new Set(parents).add(value);
        const wait = reading.then((result) => put(holder, key, () => result, above, depth));
        wait.catch(() => {});
        waits.push(wait);
        return set(holder, key, null);
      }

      const simple = simplify(value);
      if (typeof simple !== 'object' || simple === null) return set(holder, key, primitive(simple, depth));
      if (simple instanceof Blob)
        return simple === value ? set(holder, key, value) : put(holder, key, () => simple, parents, depth);
      if (depth >= MAX_DEPTH) throw new Unfit(`is nested more than ${MAX_DEPTH} deep`);

      const circlesBefore = circles;
      const copy = (Array.isArray(simple) ? [] : {}) as Holder;
      parents.add(value);
      for (const name of Array.isArray(simple) ? simple.keys() : Object.keys(simple)) {
        put(copy, name, () => (simple as Holder)[name], parents, depth + 1);
      }
      // An object on a cycle stays marked and is written only once. Otherwise a dense graph would be expanded along
      // every path.
      if (circles === circlesBefore) parents.delete(value);
      set(holder, key, copy);
    } catch (error) {
      if (error instanceof Unfit) throw error;
      set(holder, key, `[unreadable: ${safeMessage(error)}]`);
    }
  }

  const top: Holder = {};
  put(top, 0, () => root, new Set(), 0);
  // The list grows during the loop, since an awaited value may hold more to await.
  for (const wait of waits) await wait;
  return top[0];
}

export class Unfit extends PerdureError {
  constructor(why: string) {
    super('invalid_input', `The result ${why}.`);
  }
}

function set(holder: Holder, key: string | number, value: unknown): void {
  if (typeof key === 'number') holder[key] = value ?? null;
  else if (key === '__proto__') Object.defineProperty(holder, key, { value, enumerable: true, writable: true });
  else if (value !== undefined) holder[key] = value;
}

function primitive(value: unknown, depth: number): unknown {
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) return String(value);
  // A method is left out, as `JSON.stringify` does.
  if (typeof value === 'function' || typeof value === 'symbol') return depth === 0 ? `[${typeof value}]` : undefined;
  return value;
}

/** One level of an object, as a list, a record, a file or text. */
function simplify(value: object): unknown {
  if (value instanceof Blob) return value;
  if (value instanceof Error || isNativeError(value)) {
    return value.message ? `${value.name}: ${safeMessage(value)}` : safeMessage(value);
  }
  if (value instanceof Uint8Array) return contentOf(value);
  if (isAnyArrayBuffer(value)) return contentOf(new Uint8Array(value));
  if ('toJSON' in value && typeof value.toJSON === 'function') return (value.toJSON as () => unknown)();
  if (Array.isArray(value)) return value;
  if (value instanceof Map) {
    const isRecord = [...value.keys()].every((key) => typeof key !== 'object');
    return isRecord ? Object.fromEntries(value) : [...value];
  }
  if (value instanceof RegExp) return String(value);
  if (isBoxedPrimitive(value)) return value.valueOf();
  if (value instanceof Stream) return nameOf(value);
  if (ArrayBuffer.isView(value) && Symbol.iterator in value) return [...(value as Iterable<unknown>)];
  if ('config' in value && 'request' in value && value.request instanceof Stream) {
    // A response of axios, whose `config` holds the credentials that were sent.
    return { ...value, config: undefined, request: undefined };
  }
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === null || prototype === Object.prototype || Object.keys(value).length > 0) return value;
  if (Symbol.iterator in value) return [...(value as Iterable<unknown>)];
  return gettersOf(value, prototype) ?? nameOf(value);
}

/** Reads the getters of a class whose fields are all private. Built-in classes, such as `Request`, are left closed. */
function gettersOf(value: object, prototype: object): object | undefined {
  if (Symbol.toStringTag in value) return undefined;
  const getters = Object.entries(Object.getOwnPropertyDescriptors(prototype)).filter(([, about]) => 'get' in about);
  return getters.length > 0 ? Object.fromEntries(getters.map(([name]) => [name, (value as Holder)[name]])) : undefined;
}

function nameOf(value: object): string {
  return `[${value.constructor.name || 'object'}, which cannot be shown]`;
}
