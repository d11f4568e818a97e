// Routes live after the `#`, so the dashboard works under any base path.
import { useState } from 'preact/hooks';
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

function read(hash: string): Route {
  const [, section, id, search] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(hash) ?? [];
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    return { section: section || 'agents', id: id ? decodeURIComponent(id) : undefined, query };
  } catch {
    return { section: 'unreadable', query };
  }
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useListener(window, 'hashchange', () => setHash(location.hash));
  return read(hash);
}
