// Lists, a page at a time.
import { Option } from 'commander';
import stringWidth from 'string-width';
import { commandLine } from '../terminal/text.ts';
import { printable } from '../util/text.ts';
import { wholeNumber } from './flags.ts';

export const LIMIT = new Option('--limit <n>', 'How many to list').argParser(wholeNumber).default(20);
export const BEFORE = new Option('--before <cursor>', 'List those after this one');

/** After a full page, prints the command for the next page. It goes to stderr, so that a pipe gets only the list. */
export function offerMore(name: string, flags: { limit: number }, page: { cursor: string }[]): void {
  if (page.length < flags.limit) return;
  const words = Object.entries({ ...flags, before: page.at(-1)!.cursor }).map(([key, value]) => {
    const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    return typeof value === 'boolean' ? flag : `${flag}=${value}`;
  });
  console.error(`More: ${commandLine(name, ...words)}`);
}

export function table(header: string[], rows: string[][]): string {
  const cells = [header, ...rows].map((row) => row.map((cell) => printable(cell).replace(/\s+/g, ' ')));
  const widths = header.map((_, column) => Math.max(...cells.map((row) => stringWidth(row[column]!))));
  const pad = (cell: string, column: number) => cell + ' '.repeat(widths[column]! - stringWidth(cell));
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** Local time, as in 2026-03-31 14:05, which is the Swedish locale's format. */
export function when(time: number): string {
  return new Date(time).toLocaleString('sv', { dateStyle: 'short', timeStyle: 'short' });
}
