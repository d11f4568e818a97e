import { isDeepStrictEqual } from 'node:util';
import { diffArrays } from 'diff';
import { type Rule, whoDecides } from '../../core/approval.ts';
import { truncate } from '../../util/text.ts';

/** The kinds of change that a replay can be told to ignore: what the model is sent, and the run's limits and guards. */
export const IGNORABLE = [
  'instructions',
  'tools',
  'schema',
  'message',
  'history',
  'model',
  'limits',
  'guards',
] as const;
/** A kind of difference that `replay()` can be told to ignore. */
export type Ignorable = (typeof IGNORABLE)[number];
/** Every kind of change that a replay finds. */
export type Kind = Ignorable | 'workflow' | 'agent' | 'input' | 'arguments' | 'approval' | 'output' | 'course';

/** The first point at which the current agents depart from a recording. */
export type Difference = {
  /** What sort of thing differs. */
  kind: Kind;
  /** The id of the run or subagent that differs. */
  run: string;
  /** The step that differs, or 0 for the start of the run. */
  step: number;
  /** The difference, in words. */
  what: string;
  /** The value in the recording. */
  recorded: unknown;
  /** The value that the current code gives. */
  current: unknown;
};

/** Notes a difference, unless the two are the same or the kind is ignored. */
export type Expect = (kind: Kind, what: string, recorded: unknown, current: unknown) => void;

export const needs = (approval: unknown, rule: Rule = {}) =>
  approval ? `needs approval${whoDecides(rule)}` : 'needs no approval';

const CONTEXT = 2;
const MAX_BLOCK_LINES = 12;
const MAX_LINES = 40;
const WIDTH = 160;

/** Equal as JSON, in which neither the order of keys nor an undefined field counts. */
export function isSame(a: unknown, b: unknown): boolean {
  const plain = (value: unknown) => JSON.parse(JSON.stringify(value ?? null)) as unknown;
  return isDeepStrictEqual(plain(a), plain(b));
}

/** The lines that differ and a few before them, as `-` for the recording and `+` for the current code. */
export function explain({ run, step, what, recorded, current }: Difference): string {
  const blocks = diffArrays(linesOf(recorded), linesOf(current));
  const lines = blocks.flatMap(({ added, removed, value }, index) => {
    // Where lines were replaced, the removed block comes just before the added one.
    const other = blocks[added ? index - 1 : index + 1];
    if (!added && !removed) return other ? value.slice(-CONTEXT).map((line) => `    ${clip(line)}`) : [];
    const counterparts = other?.added || other?.removed ? other.value : [];
    const shown = value.map((line, at) => clip(line, counterparts[at]));
    return first(MAX_BLOCK_LINES, shown).map((line) => `  ${added ? '+' : '-'} ${line}`);
  });
  const title = `Run ${run}${step > 0 ? `, step ${step}` : ''}: ${what} (- recorded, + now)`;
  return [title, ...first(MAX_LINES, lines)].join('\n');
}

function linesOf(value: unknown): string[] {
  return (typeof value === 'string' ? value : (JSON.stringify(value, null, 2) ?? '(none)')).split('\n');
}

const first = (most: number, lines: string[]) =>
  lines.length > most ? [...lines.slice(0, most), `(${lines.length - most} more lines)`] : lines;

/** Shortens a long line to the part where it first differs from `other`. */
function clip(line: string, other = ''): string {
  const start = [...line.split(''), ''].findIndex((char, at) => char !== other[at]) - WIDTH / 2;
  const rest = start > 0 ? `…${line.slice(start).toWellFormed()}` : line;
  return rest.length > WIDTH ? `${truncate(rest, WIDTH)}…` : rest;
}
