// Text on its way to and from a terminal.
import { totalTokens, type Usage } from '../core/usage.ts';
import { isObject, type Json, parseJson } from '../util/json.ts';
import { count, unicodeEscape, printable } from '../util/text.ts';

/** JSON that hides nothing: a character that a terminal would obey, or would not show, is written as its escape. */
export function visibleJson(value: unknown, indent = 2): string {
  const unseen = /[^\P{Cc}\n]|[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
  return JSON.stringify(value ?? null, null, indent).replace(unseen, unicodeEscape);
}

/** Parses typed text as JSON if it can. A number that would not print back as typed, such as 1.50, stays text. */
export function jsonOrText(text: string): Json {
  const value = parseJson(text);
  return value === undefined || (typeof value === 'number' && String(value) !== text.trim()) ? text : value;
}

/** Reads typed text as the type that the JSON Schema asks for, so that 42 can be text and "yes" can be true. */
export function answerFrom(text: string, schema?: Json): Json {
  const type = isObject(schema) ? schema.type : undefined;
  if (type === 'boolean' && /^(y|yes|n|no)$/i.test(text)) return /^y/i.test(text);
  if (type === 'number' || type === 'integer') return parseJson(text) ?? text;
  const value = jsonOrText(text);
  return type === 'string' && typeof value !== 'string' ? text : value;
}

/** A command that is safe to paste into a shell. */
export function shellLine(...words: string[]): string {
  const quote = (word: string) => (/^[\w./:@=-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  return printable(words.map(quote).join(' '));
}

export const commandLine = (...words: string[]) => shellLine('npx', 'perdure', ...words);

export function describeCost({ cost }: Usage): string {
  if (cost === null) return 'cost unknown';
  return `$${cost.toLocaleString('en', cost < 1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;
}

export function describeUsage(usage: Usage): string {
  const cached = usage.cachedTokens > 0 ? ` (${usage.cachedTokens.toLocaleString('en')} cached)` : '';
  return `${count(totalTokens(usage), 'token')}${cached} · ${describeCost(usage)}`;
}

/** The agent that a run or session names, and the one that has it after a hand-off. */
export function describeAgent({ agent, holder }: { agent?: string; holder?: string }): string {
  return [agent, holder].filter(Boolean).join(' → ');
}
