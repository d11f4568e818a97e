// Checks of options at run time, since JavaScript and config files reach Perdure with no type check.
import { z } from 'zod';
import { problemWithNames } from './errors.ts';

export const text = z.string('must be text');

export const aFunction = z.custom((value) => typeof value === 'function', 'must be a function');

export function wholeNumber(least: number, most = Infinity) {
  const error = `must be a whole number from ${least}${most < Infinity ? ` to ${most}` : ''}`;
  return z.int(error).min(least).max(most);
}

/** A list of imported things, such as tools. An undefined item usually comes from a wrong import. */
export const list = z.array(
  z
    .custom(Boolean, { error: ({ input }) => `is ${String(input)}. Check its import` })
    .refine((item) => !Array.isArray(item), 'is a list. Spread it, with three dots'),
  'must be a list, in square brackets',
);

/**
 * The schema of an options object, which refuses unknown keys. Each option in `checked` may be left out or null.
 * `unchecked` names the other options, with spaces between them. They are not read, so their getters do not run.
 */
export function optionsSchema(checked: Record<string, z.ZodType>, unchecked = '') {
  const names = [...Object.keys(checked), ...(unchecked.match(/\w+/g) ?? [])];
  const shape = Object.fromEntries(Object.entries(checked).map(([name, schema]) => [name, schema.nullish()]));
  const problem = (options: unknown) => problemWithNames(options, names);
  return z.custom((options) => !problem(options), { error: ({ input }) => problem(input) }).pipe(z.object(shape));
}

/**
 * Throws a `TypeError` for the first option that does not fit. `what` is a phrase such as "The config", or the name of
 * the option that holds `value`. The parsed copy is dropped, so that callers keep the user's own object.
 */
export function validate(what: string, value: unknown, schema: z.ZodType): void {
  const [issue] = schema.safeParse(value).error?.issues ?? [];
  if (!issue) return;
  const separator = /^\w+$/.test(what) ? '.' : ': ';
  const subject = issue.path.length > 0 ? what + separator + z.core.toDotPath(issue.path) : what;
  throw new TypeError(`${subject} ${issue.message}.`);
}
