// Routes live after the `#`, so the dashboard works under any base path.
import { useLayoutEffect, useState } from 'preact/hooks';
import { readDraft, writeDraft } from './drafts.ts';
import { useListener } from './hooks.ts';

export type Query = Record<string, string | undefined>;
export type Route = { section: string; id?: string; query: Query };

export function link(section: string, id?: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  const search = given.length > 0 ? `?${new URLSearchParams(given).toString()}` : '';
  return `#/${section}${id ? `/${encodeURIComponent(id)}` : ''}${search}`;
}

export function go(...to: Parameters<typeof link>): void {
  location.hash = link(...to);
}

function read(hash: string, home = ''): Route {
  const [, section, id, search] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(hash) ?? [];
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    return { section: section || home, id: id ? decodeURIComponent(id) : undefined, query };
  } catch {
    return { section: 'unreadable', query };
  }
}

/** A link to a section's list, with the filters that the list last had. */
export const linkBackTo = (section: string) =>
  link(section, undefined, readDraft(`list ${section}`) as Query | undefined);

/** The current query, for components below the router. They render again whenever the address changes. */
export const currentQuery = () => read(location.hash).query;

/** `home` is the section to show if the address names none. */
export function useRoute(home: string): Route {
  const [hash, setHash] = useState(location.hash);
  useListener(window, 'hashchange', () => setHash(location.hash));
  const route = read(hash, home);
  useLayoutEffect(() => {
    if (!route.id) writeDraft(`list ${route.section}`, route.query);
  }, [hash]);
  return route;
}

/** Restores a list's scroll position after Back. The browser's own attempt comes before the list has loaded. */
export function useScrollMemory(isLoaded: boolean): void {
  const { hash } = location;
  useLayoutEffect(() => {
    if (!isLoaded) return;
    const saved = (history.state as { top?: number } | null)?.top;
    if (saved) scrollTo(0, saved);
    // Safari limits calls of `replaceState`, so save only on a click, which may navigate away.
    const save = () => location.hash === hash && history.replaceState({ top: scrollY }, '');
    addEventListener('click', save, true);
    return () => removeEventListener('click', save, true);
  }, [isLoaded]);
}
