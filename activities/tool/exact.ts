// A flow's code is typed by what its steps return. So a value that JSON would change is refused, and not converted.
import { MAX_DEPTH } from '../../util/json.ts';
import { plain, Unfit } from './plain.ts';

/** A copy of the value. Throws `Unfit` if it is too large, or would not come back from JSON as it is. */
export async function exactly(value: unknown): Promise<unknown> {
  if (value === undefined) return value;
  // First, since it limits the work on a huge value.
  const copy = await plain(value, () => undefined);
  const flaw = flawIn(value, []);
  if (flaw) throw new Unfit(`${flaw}, which JSON cannot hold`);
  return copy;
}

/** For what a step returns. `Unfit` is returned and not thrown, since the step did succeed. */
export async function collectExactly(returned: unknown): Promise<unknown> {
  return exactly(await returned).catch((error: unknown) => (error instanceof Unfit ? error : Promise.reject(error)));
}

function flawIn(value: unknown, path: (string | number)[]): string | undefined {
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value))
    return undefined;
  if (path.length > MAX_DEPTH) return 'refers to itself';
  const prototype: unknown = typeof value === 'object' && Object.getPrototypeOf(value);
  if (!Array.isArray(value) && prototype !== Object.prototype && prototype !== null) {
    const what = typeof value === 'object' ? `an instance of ${value.constructor?.name}` : nameOf(value);
    return path.length > 0 ? `has ${what} at ${path.join('.')}` : `is ${what}`;
  }
  // A field that is undefined reads the same when it is left out.
  const parts = Array.isArray(value)
    ? value.entries()
    : Object.entries(value!).filter(([, part]) => part !== undefined);
  for (const [key, part] of parts) {
    const flaw = flawIn(part, [...path, key]);
    if (flaw) return flaw;
  }
  return undefined;
}

const nameOf = (value: unknown) =>
  value === undefined ? 'undefined' : typeof value === 'number' ? value : `a ${typeof value}`;
