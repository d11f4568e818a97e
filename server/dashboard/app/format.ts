import type { RunSummary } from '../../../client/summaries.ts';
import { isRef, preview } from '../../../core/ref.ts';
import { OPEN } from '../../../core/run.ts';
import { isObject, type Json } from '../../../util/json.ts';

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const significant = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });
const cents = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });

export const count = (n: number) => whole.format(n);
export const compact = (n: number) => short.format(n);

export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

export const isOpen = ({ state }: RunSummary) => OPEN.includes(state);

/** A value in one line, without the punctuation of JSON. */
export function gistOf(value: Json): string {
  if (!isObject(value) || isRef(value)) return preview(value);
  const fields = Object.entries(value).map(([name, field]) => `${name}: ${preview(field)}`);
  return preview(fields.join(', '));
}

export function titleOf({ title, flow, agent }: { title: string; flow?: boolean; agent?: string }): string {
  try {
    return (title.startsWith('{') ? gistOf(JSON.parse(title) as Json) : title) || (flow ? agent! : 'No input');
  } catch {
    // It is text after all, or JSON that was cut short.
    return title;
  }
}

/** An unknown cost is shown as "unknown", never as $0. */
export function dollars(cost: number | null): string {
  if (cost === null) return 'unknown';
  return `$${cost === 0 || cost >= 0.1 ? cents.format(cost) : significant.format(cost)}`;
}

export function size(bytes: number): string {
  if (bytes < 1000) return plural(bytes, 'byte');
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} kB` : `${Number((bytes / 1_000_000).toFixed(2))} MB`;
}

/** Rewrites the byte counts in an error message as kB or MB. */
export function withSizes(message: string): string {
  return message.replace(/(\d{4,}) bytes(?:(, and the limit is )(\d+))?/g, (_, bytes, words?: string, limit?) =>
    words ? size(Number(bytes)) + words + size(Number(limit)) : size(Number(bytes)),
  );
}

export { describeDuration as duration } from '../../../util/duration.ts';

const relative = new Intl.RelativeTimeFormat('en', { style: 'short' });
const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

export function fromNow(time: number): string {
  const ms = time - Date.now();
  const unit = UNITS.find(([, size]) => Math.abs(ms) >= size);
  if (unit) return relative.format(Math.trunc(ms / unit[1]), unit[0]);
  return ms > 5000 ? 'within a minute' : 'just now';
}
