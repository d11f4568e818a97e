// Who is signed in, and the client that acts for them.
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { type Caller, connect, type RemoteClient } from '../../../client/remote/index.ts';
import { Transport } from '../../../client/remote/transport.ts';
import { base } from './key.ts';

export type Access = { client: RemoteClient; me: Caller; sender: { by: string } };

const TIMEOUT_MS = 10_000;

/**
 * Signs in with `apiKey`, or with a cookie if there is no key. Returns undefined if the server refuses. `onEnd` is
 * called if the server later answers a request with 401.
 */
export async function authenticate(
  apiKey: string | undefined,
  onEnd: (ended: Access) => void,
): Promise<Access | undefined> {
  let access: Access | undefined;
  let isRefused = false;
  async function watchedFetch(url: string, init: RequestInit): Promise<Response> {
    const response = await fetch(url, init);
    isRefused = response.status === 401;
    if (isRefused && access) onEnd(access);
    return response;
  }
  const options = { url: base, apiKey, fetch: watchedFetch };
  try {
    // This comes before `connect`, whose errors give advice that is meant for programmers.
    const me = await new Transport(options).json<Caller>('GET', '/me', { signal: AbortSignal.timeout(TIMEOUT_MS) });
    access = { client: await connect(options), me, sender: { by: me.user ?? 'dashboard' } };
  } catch (error) {
    if (!isRefused) throw error;
  }
  return access;
}

export const AccessContext = createContext<Access | undefined>(undefined);

export const useAccess = () => useContext(AccessContext)!;
