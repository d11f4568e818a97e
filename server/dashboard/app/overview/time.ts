// The Overview's ranges of time, and how its periods and times are written.
import type { Period } from '../../../../core/stats.ts';
import { roundUp } from '../ui/chart.tsx';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

function midnight(daysAgo: number): number {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo).getTime();
}

/** Each range starts where a period does, so that its first column covers as much time as the others. */
export const RANGES = {
  '1h': { label: '1 hour', since: () => Math.floor(Date.now() / (5 * MINUTE)) * 5 * MINUTE - 55 * MINUTE },
  '24h': { label: '24 hours', since: () => new Date().setMinutes(0, 0, 0) - 23 * HOUR },
  '7d': { label: '7 days', since: () => midnight(6) },
  '30d': { label: '30 days', since: () => midnight(29) },
  '13w': { label: '13 weeks', since: () => midnight(12 * 7 + ((new Date().getDay() + 6) % 7)) },
};

export type Range = keyof typeof RANGES;

const clock = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
const date = { month: 'short', day: 'numeric' } as const;
const [CLOCK, DATE, BOTH] = [clock, date, { ...date, ...clock }].map((parts) => new Intl.DateTimeFormat('en', parts));

const isMidnight = (time: number) => new Date(time).setHours(0, 0, 0, 0) === time;

export const describeMoment = (time: number) => BOTH!.format(time);

export function describePeriod({ since, until }: Period): string {
  const isWholeDays = isMidnight(since) && isMidnight(until);
  return isWholeDays ? DATE!.formatRange(since, until - 1) : BOTH!.formatRange(since, until);
}

export const tickOf = ({ since }: Period, interval: number) => (interval > HOUR ? DATE! : CLOCK!).format(since);

/** Labels for an axis: the dates of these times, or their times of day if they are all on one date. */
export function ticksOf(times: number[]): string[] {
  const dates = times.map((time) => DATE!.format(time));
  return new Set(dates).size > 1 ? dates : times.map((time) => CLOCK!.format(time));
}

const UNITS = [
  ['d', DAY],
  ['h', HOUR],
  ['min', MINUTE],
  ['s', 1000],
] as const;

const unitOf = (ms: number) => UNITS.find(([, size]) => ms >= size) ?? (['ms', 1] as const);

/** A time in one unit, such as `3.5 min`. */
export function briefly(ms: number): string {
  const [name, size] = unitOf(ms);
  return `${Number((ms / size).toFixed(ms < 10 * size ? 1 : 0))} ${name}`;
}

/** The top of an axis of times. */
export function roundUpTime(ms: number): number {
  const [, size] = unitOf(ms);
  return roundUp(ms / size) * size;
}
