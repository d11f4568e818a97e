/** At most `length` UTF-16 units of `text`, never ending in half a surrogate pair. */
export function truncate(text: string, length: number): string {
  return text.length <= length ? text : text.slice(0, length).replace(/[\uD800-\uDBFF]$/, '');
}

/** The Temporal Web UI reads a summary as Markdown, where text must not become a link or a tag. */
export function escapeMarkdown(text: string): string {
  return text.replaceAll(/](?=\()|</g, '$& ');
}

/** Writes each character as a JSON `\uXXXX` escape, for characters that are unsafe to show. */
export function unicodeEscape(text: string): string {
  return text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Removes control characters, with which untrusted text could command the terminal or reorder nearby text. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, '');
}

/** Such as `1 run` or `1,000 runs`. */
export function count(amount: number, noun: string, nouns = `${noun}s`): string {
  return `${amount.toLocaleString('en')} ${amount === 1 ? noun : nouns}`;
}
