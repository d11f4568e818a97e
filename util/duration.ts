/** Milliseconds, or a number with its unit: `'500ms'`, `'30s'`, `'15m'`, `'2h'`, `'7d'`, `'3 days'`. */
export type Duration = number | string;

const UNITS: [name: RegExp, milliseconds: number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];
const TEN_YEARS = 3650 * 86_400_000;

/** Throws unless `duration` is positive and at most ten years. `name` says in the error what it was given for. */
export function milliseconds(duration: unknown, name: string): number {
  const [, amount, unit = ''] = /^([\d.]+) ?([a-z]+)$/.exec(String(duration).trim().toLowerCase()) ?? [];
  const scale = UNITS.find(([pattern]) => pattern.test(unit))?.[1] ?? NaN;
  const total = typeof duration === 'number' ? duration : Number(amount) * scale;
  if (total > 0 && total <= TEN_YEARS) return Math.ceil(total);
  const given = typeof duration === 'number' ? duration : JSON.stringify(duration);
  throw new TypeError(`${name} must be a duration such as '30s', '15m' or '2d', not ${given}`);
}

/** Milliseconds as text for people, such as `3 min 12 s`. */
export function describeDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** A duration in the largest unit that divides it, such as `2 days` or `90 seconds`. */
export function inWords(ms: number): string {
  const units = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };
  const [unit, size] = Object.entries(units).find(([, one]) => ms > 0 && ms % one === 0) ?? [];
  return size ? `${ms / size} ${unit}${ms === size ? '' : 's'}` : `${ms} ms`;
}
