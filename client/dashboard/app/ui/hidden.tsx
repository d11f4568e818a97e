// Characters that show as nothing, pass for a space, or reorder the text around them.
import { escaped } from '../../../../workflows/json.ts';

const HIDDEN = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

export const hasHidden = (text: string) => HIDDEN.test(text);

const hex = (code: number) => code.toString(16).toUpperCase().padStart(4, '0');

/** Text with each such character spelt out. */
export function Revealed({ text }: { text: string }) {
  const reveal = (part: string, index: number) => (index % 2 ? <mark>U+{hex(part.codePointAt(0)!)}</mark> : part);
  return <bdi class="verbatim">{text.split(HIDDEN).map(reveal)}</bdi>;
}

/** JSON with each such character as an escape, for a text box, which can mark nothing. */
export function revealedJson(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(new RegExp(HIDDEN, 'gu'), escaped);
}
