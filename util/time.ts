import { milliseconds } from './duration.ts';

/** Milliseconds since 1970, an ISO date or time such as `'2026-03-31T14:00Z'`, or an age such as `'7d'`. */
export type Moment = number | string;

const ISO = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;
/** The start of the year 10000. */
const LATEST = 253_402_300_800_000;

/** The moment in milliseconds since 1970. `name` says in the error what it was given for. */
export function timeOf(moment: Moment, name: string, now = Date.now()): number {
  const time = typeof moment === 'string' ? read(moment.trim(), now) : moment;
  if (Number.isInteger(time) && time >= 0 && time < LATEST) return time;
  const forms = "an age such as '7d', a date such as '2026-03-31', or milliseconds since 1970";
  throw new TypeError(`${name} must be ${forms}, not ${JSON.stringify(moment)}`);
}

function read(text: string, now: number): number {
  // Fewer digits are more likely a year, or an age without its unit, than a time in 1970.
  if (/^(0|\d{12,})$/.test(text)) return Number(text);
  const day = ISO.exec(text)?.[1];
  // `Date.parse` would take February 30 for a day in March.
  if (day) return new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : NaN;
  try {
    return now - milliseconds(text, 'An age');
  } catch {
    return NaN;
  }
}
