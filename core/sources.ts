// Keeps a run's sources few and short, since they pass through Temporal.
import { truncate } from '../util/text.ts';
import type { Source } from './content.ts';
import { preview } from './ref.ts';

export const MAX_SOURCES = 100;

export function shortSource({ source, title }: Source): Source {
  return { source: truncate(source, 2000), ...(title && { title: preview(title) }) };
}

/** Both lists as one, with each source once. */
export function mergeSources(known: Source[], added: Source[] = []): Source[] {
  return [...new Map([...known, ...added].map((found) => [found.source, found])).values()].slice(0, MAX_SOURCES);
}
