// The HTTP transport to an MCP server. It adds credentials to each request, and lifts the time limits of `fetch`.
import { AsyncLocalStorage } from 'node:async_hooks';
import { type FetchLike, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { type Dispatcher, fetch, getGlobalDispatcher, type RequestInit } from '../../../util/undici/index.ts';
import { proxyDispatcher } from '../../../util/proxy.ts';
import type { McpCredentials } from './credentials.ts';

/** What the transport needs to know about a tool call, and what it tells the caller. */
export type HttpCall = {
  /** The call is never sent a second time after a 401. */
  hasEffect: boolean;
  /** The credentials that the call was last sent with. */
  headers?: Record<string, string>;
  /** Called when the response's stream has ended, with or without a result. */
  onStreamEnd(this: void): void;
};

/** The SDK passes nothing from a call down to its request, so the call travels in the async context. */
export const currentCall = new AsyncLocalStorage<HttpCall | undefined>();

/** By default `fetch` gives up after five silent minutes. The tool's own `timeout` applies instead. */
const withoutTimeouts: Dispatcher.DispatcherComposeInterceptor = (dispatch) => (options, handler) =>
  dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor(url: string, credentials: McpCredentials) {
    super(new URL(url), { fetch: (address, init) => fetchWith(credentials, address, init) });
  }

  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    // A ping or a cancel that a call sets off inherits the call's async context, but is not the call.
    const call = 'method' in message && message.method === 'tools/call' ? currentCall.getStore() : undefined;
    const withEnd = call ? { ...options, onRequestStreamEnd: call.onStreamEnd } : options;
    return currentCall.run(call, () => super.send(message, withEnd));
  }
}

async function fetchWith(credentials: McpCredentials, ...[address, init]: Parameters<FetchLike>): Promise<Response> {
  const call = currentCall.getStore();
  // A GET only resumes the stream of a call that was already sent.
  const mayRepeat = credentials.canRefresh && !(call?.hasEffect && init?.method === 'POST');
  for (let isRepeat = false; ; isRepeat = true) {
    const own = await credentials.headers(isRepeat);
    if (call) call.headers = own;
    const headers = new Headers();
    for (const [name, value] of [...Object.entries(own), ...new Headers(init?.headers)]) headers.set(name, value);
    const dispatcher = ((await proxyDispatcher()) ?? getGlobalDispatcher()).compose(withoutTimeouts);
    const response = await fetch(address, { ...(init as RequestInit), headers: [...headers], dispatcher });
    if (response.status === 401) credentials.refused(own);
    if (response.status !== 401 || isRepeat || !mayRepeat) return response as unknown as Response;
    await response.body?.cancel();
  }
}
