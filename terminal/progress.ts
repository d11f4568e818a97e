// A progress bar on one line of stderr.
import { printable } from '../util/text.ts';

const WIDTH = 30;

export function progressBar(done: number, total: number): string {
  return `[${'#'.repeat(Math.round((WIDTH * done) / (total || 1))).padEnd(WIDTH, '.')}] ${done}/${total}`;
}

/** Replaces the line, if stderr is a terminal. An empty line clears it. */
export function redraw(line: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${printable(line)}`);
}
