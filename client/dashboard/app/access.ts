// The key, and the client that it opens.
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { connect } from '../../http/remote.ts';
import { handDraftsTo } from './drafts.ts';

export type Access = Awaited<ReturnType<typeof enter>>;

const base = new URL('.', location.href).href;
/** The key lasts as long as the tab, and two dashboards on one origin keep theirs apart. */
const SLOT = `perdure key ${base}`;

export const savedKey = () => sessionStorage.getItem(SLOT) ?? undefined;

/** Moves a key from `#key=…` into the tab's storage, so that it is in no address that gets copied. */
export function takeKeyFromLink(): boolean {
  const key = /^#key=(.+)/.exec(location.hash)?.[1];
  if (!key) return false;
  history.replaceState(null, '', '#/');
  sessionStorage.setItem(SLOT, new URLSearchParams(`key=${key.replaceAll('+', '%2B')}`).get('key') ?? '');
  return true;
}

/** With no key, the server may still know the user by a cookie. */
export async function enter(apiKey: string | undefined) {
  const client = await connect({ url: base, apiKey });
  const me = await client.backend.me();
  if (apiKey) sessionStorage.setItem(SLOT, apiKey);
  handDraftsTo(me.user ?? '');
  return { client, me, sender: { by: me.user ?? 'dashboard' } };
}

/** Reaches this dashboard's other tabs, so that a link opened in a new one needs no sign-in. */
const tabs = new BroadcastChannel(SLOT);

type TabMessage = 'ask' | 'sign out' | { key: string };

const tell = (message: TabMessage) => tabs.postMessage(message);

/** With `onKey`, it also asks the other tabs for theirs. */
export function shareKeyWithTabs(onKey?: (key: string) => unknown): void {
  tabs.onmessage = ({ data }: MessageEvent<TabMessage>) => {
    const key = savedKey();
    if (!key && typeof data === 'object') onKey?.(data.key);
    if (key && data === 'ask') tell({ key });
    if (key && data === 'sign out') forgetKey();
  };
  if (onKey) tell('ask');
}

export function signOut(): void {
  tell('sign out');
  forgetKey();
}

function forgetKey(): void {
  sessionStorage.removeItem(SLOT);
  handDraftsTo(undefined);
  location.reload();
}

export const AccessContext = createContext<Access | undefined>(undefined);

export const useAccess = () => useContext(AccessContext)!;
