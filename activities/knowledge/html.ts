import { Parser } from 'htmlparser2';

const UNSEEN = new Set('script style template noscript svg nav iframe select button'.split(' '));
const BLOCKS = new Set('p div section article main header footer aside blockquote ul ol dl table figure hr'.split(' '));
const LINES = new Set('br tr dt dd caption summary figcaption'.split(' '));

/** The text that a page shows, with its headings, lists, tables and code marked as in Markdown. */
export function readHtml(html: string): { title?: string; text: string } {
  const parts: string[] = [];
  const open: { name: string; unseen: boolean }[] = [];
  let title = '';
  const isIn = (pattern: RegExp) => open.some(({ name }) => pattern.test(name));

  function mark(name: string, opening: boolean): string {
    if (name === 'pre') return opening ? '\n\n```\n' : '\n```\n\n';
    if (/^h[1-6]$/.test(name)) return opening ? `\n\n${'#'.repeat(Number(name[1]))} ` : '\n\n';
    if (name === 'li') return opening ? '\n- ' : '';
    if (name === 'td' || name === 'th') return opening ? '' : ' | ';
    if (!BLOCKS.has(name) && !LINES.has(name)) return '';
    if (name !== 'tr' && isIn(/^(h[1-6]|li|td|th)$/) && !isIn(/^pre$/)) return ' ';
    return BLOCKS.has(name) ? '\n\n' : opening ? '\n' : '';
  }

  function write(text: string): void {
    const isAfterSpace = /\s/.test(parts.at(-1)?.at(-1) ?? ' ');
    const added = isAfterSpace && !isIn(/^pre$/) ? text.replace(/^ /, '') : text;
    if (added) parts.push(added);
  }

  new Parser({
    onopentag(name, attributes) {
      const unseen = open.at(-1)?.unseen || UNSEEN.has(name) || attributes.hidden === '';
      if (!unseen) write(mark(name, true));
      open.push({ name, unseen });
    },
    onclosetag(name) {
      if (!open.pop()?.unseen) write(mark(name, false));
    },
    ontext(text) {
      if (open.at(-1)?.unseen) return;
      if (open.at(-1)?.name === 'title') title += text;
      else write(isIn(/^pre$/) ? text : text.replace(/\s+/g, ' '));
    },
  }).end(html);
  return { title: title.replace(/\s+/g, ' ').trim() || undefined, text: parts.join('') };
}
