// JSON has no dates, so a zod date is described as ISO 8601 text, and such text is made a `Date` before zod sees it.
import { isObject } from '../util/json.ts';

/** One problem that a Standard Schema found. `expected` and `errors` are zod's own fields. */
export type Issue = {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[] | undefined;
  expected?: unknown;
  /** For a union, the issues of each of its members. */
  errors?: Issue[][];
};

/** Options for zod's `toJSONSchema`. */
export const DATES_AS_TEXT = {
  unrepresentable: ({ zodSchema }: { zodSchema: { _zod: { def: { type: string } } } }) =>
    zodSchema._zod.def.type === 'date' ? { type: 'string', format: 'date-time' } : 'throw',
};

export const DATE_FORMAT = 'must be a date such as 2027-03-04, or a time with its offset such as 2027-03-04T10:00:00Z';

/** A time with no offset is refused, since it would mean another moment on each worker. */
const ISO = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d))?$/i;

export function dateOf(text: unknown): Date | undefined {
  const [whole, day] = (typeof text === 'string' && ISO.exec(text)) || [];
  if (!whole || !day || Number.isNaN(Date.parse(whole))) return undefined;
  // JavaScript would read 30 February as a day in March.
  return new Date(day).toISOString().startsWith(day) ? new Date(whole) : undefined;
}

export const keysOf = ({ path = [] }: Issue) => path.map((part) => (typeof part === 'object' ? part.key : part));

/** A copy of `value` with a `Date` wherever an issue asks for one and finds ISO text. Undefined if there is none. */
export function withDates(value: unknown, issues: readonly Issue[]): unknown {
  const found = datesIn(value, issues);
  if (found.length === 0) return undefined;
  const holder = { value: structuredClone(value) };
  for (const { keys, date } of found) {
    const path = ['value', ...keys];
    Reflect.set(valueAt(holder, path.slice(0, -1)) as object, path.at(-1)!, date);
  }
  return holder.value;
}

function datesIn(value: unknown, issues: readonly Issue[]): { keys: PropertyKey[]; date: Date }[] {
  return issues.flatMap((issue) => {
    const keys = keysOf(issue);
    const inner = valueAt(value, keys);
    const date = issue.expected === 'date' && dateOf(inner);
    if (date) return { keys, date };
    // In a union, the member to take is one that lacks nothing but dates.
    const members = (issue.errors ?? []).map((own) => own.map((one) => datesIn(inner, [one])));
    const member = members.find((own) => own.every((dates) => dates.length > 0)) ?? [];
    return member.flat().map((one) => ({ ...one, keys: [...keys, ...one.keys] }));
  });
}

function valueAt(value: unknown, keys: PropertyKey[]): unknown {
  return keys.reduce(
    (at, key): unknown => (isObject(at) || Array.isArray(at) ? Reflect.get(at, key) : undefined),
    value,
  );
}
