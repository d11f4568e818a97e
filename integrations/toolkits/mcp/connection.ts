// Connects to an MCP server, lists and calls its tools, and reconnects when the server restarts.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  type CallToolResult,
  Client,
  InsufficientScopeError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Tool as Listed,
} from '@modelcontextprotocol/client';
import { OutcomeUnknown, type ToolContext } from '../../../agents/tool.ts';
import { orAbort } from '../../../util/abort.ts';
import { wasNeverSent } from '../../../util/errors.ts';
import type { JsonObject } from '../../../util/json.ts';
import { secretsFrom } from '../../../util/seen-secrets.ts';
import { CredentialsError, McpCredentials } from './credentials.ts';
import { currentCall, type HttpCall, HttpTransport } from './http.ts';
import { mendListings } from './listing.ts';
import { valueOf } from './result.ts';
import type { HttpServer, McpServer } from './server.ts';
import { stdioTransport } from './stdio.ts';
import { reasonOf } from '../request.ts';

const PAUSES_MS = [200, 1000];
/** Turns off the SDK's timeout. The tool's own `timeout` ends a call through the abort signal. */
const NO_TIMEOUT = 2 ** 31 - 1;
/** Not every server announces changes to its tools, so a list is also renewed at this age. */
const LIST_LIFE_MS = 60_000;
/** How long a step waits for a renewed list, before it goes on with the old list. */
const RENEWAL_WAIT_MS = 3000;

export type McpCall = { tool: Listed; input: JsonObject; hasEffect: boolean };

/** One connection to a server. It opens again whenever it is needed, after `close()` too. */
export class McpConnection {
  readonly #label: string;
  readonly #server: McpServer;
  readonly #credentials: McpCredentials | undefined;
  #client: Promise<Client> | undefined;
  #listing: Promise<Listed[]> | undefined;
  #known: Listed[] | undefined;
  #renewAt = 0;

  constructor(label: string, server: McpServer) {
    this.#label = label;
    this.#server = server;
    this.#credentials = 'url' in server ? new McpCredentials(server) : undefined;
  }

  /** Replaces the `headers` function with a newer one for the same account. */
  useHeaders(headers: HttpServer['headers']): void {
    Object.assign(this.#server, { headers });
  }

  /** The latest credentials that were sent to the server. */
  secrets(): string[] {
    return secretsFrom(this.#credentials);
  }

  /** The server's tools. If a renewal fails the old list stays, so an outage does not take tools away from an agent. */
  async tools(): Promise<Listed[]> {
    if (!this.#known) {
      return (this.#listing ??= this.#renew().catch((error: unknown) => {
        this.#listing = undefined;
        throw new Error(`${this.#label} did not list its tools: ${reasonOf(error)}`);
      }));
    }
    const known = this.#known;
    if (Date.now() >= this.#renewAt) this.#listing = orAbort(this.#renew(), AbortSignal.timeout(RENEWAL_WAIT_MS));
    await this.#listing?.catch(() => {});
    return this.#known ?? known;
  }

  async call(call: McpCall, context: ToolContext, mayRetry = true): Promise<unknown> {
    const opening = this.#open();
    const client = await opening.catch((error: unknown) => {
      throw new Error(`${this.#label} cannot be reached: ${reasonOf(error)}`);
    });
    let isSent = false;
    let result: CallToolResult;
    try {
      // A call with an effect is never repeated after a 401, so a harmless request finds expired credentials first.
      if (call.hasEffect && this.#credentials?.canRefresh) await ping(client, context.signal);
      isSent = true;
      result = await this.#send(client, call, context);
    } catch (error) {
      if (error instanceof ProtocolError || context.signal.aborted) throw error;
      if (isSent && !(await this.#wasRejected(client, call, error))) {
        const what = isUnauthorized(error) ? 'took the credentials, but answered the call with 401' : 'did not answer';
        throw new OutcomeUnknown(`${this.#label} ${what}: ${reasonOf(error)}.`);
      }
      if (!mayRetry || !needsNewSession(error))
        throw new Error(`${this.#label} did not take the call: ${reasonOf(error)}`);
      await this.#drop(opening);
      return this.call(call, context, false);
    }
    return valueOf(result);
  }

  async close(): Promise<void> {
    this.#listing = this.#known = undefined;
    await this.#drop(this.#client);
  }

  async #send(client: Client, { tool, input, hasEffect }: McpCall, context: ToolContext): Promise<CallToolResult> {
    // The SDK would go on waiting after a stream that ends with no result. Once it has the result, it ignores the abort.
    const ended = new AbortController();
    const http: HttpCall = { hasEffect, onStreamEnd: () => ended.abort('the stream ended with no result') };
    // Only the latest secrets are redacted, and other calls may have added many since this call began.
    const keepSecrets = () => this.#credentials?.keepSecret(http.headers ?? {});
    const sending = () =>
      client.callTool(
        { name: tool.name, arguments: input },
        {
          signal: AbortSignal.any([context.signal, ended.signal]),
          timeout: NO_TIMEOUT,
          // Skip the SDK's output check. Its error would make a call that did run look as if it was rejected.
          toolDefinition: { ...tool, outputSchema: undefined },
          onprogress(update) {
            keepSecrets();
            context.progress(update as JsonObject);
          },
        },
      );
    return currentCall.run(http, sending).finally(keepSecrets);
  }

  /** Whether the error proves that the server did not run the call. */
  async #wasRejected(client: Client, { hasEffect }: McpCall, error: unknown): Promise<boolean> {
    // A server may pass on a 401 that the tool met halfway through its work. That is ruled out only if the same
    // credentials are refused for a harmless request too.
    if (hasEffect && isUnauthorized(error)) {
      return !this.#credentials?.canRefresh && (await ping(client).then(() => false, isUnauthorized));
    }
    if (error instanceof SdkHttpError) return error.status < 500;
    return error instanceof CredentialsError || error instanceof InsufficientScopeError || needsNewSession(error);
  }

  async #renew(): Promise<Listed[]> {
    this.#renewAt = Date.now() + LIST_LIFE_MS;
    const tools = await this.#list();
    // An equal list keeps its objects, because compiled schemas are cached by object.
    if (!this.#known || !isDeepStrictEqual(tools, this.#known)) this.#known = tools;
    return this.#known;
  }

  async #list(): Promise<Listed[]> {
    const isRenewal = this.#known !== undefined;
    for (let attempt = 0; ; attempt++) {
      const opening = this.#open();
      try {
        return (await (await opening).listTools(undefined, { cacheMode: 'refresh' })).tools;
      } catch (error) {
        // During a renewal, calls may be under way on the connection, and closing it would lose their results.
        if (!isRenewal || needsNewSession(error)) await this.#drop(opening);
        if (attempt === PAUSES_MS.length) throw error;
        await sleep(PAUSES_MS[attempt]);
        // After `close()`, another attempt would open a connection that nobody closes.
        if (isRenewal && !this.#known) throw error;
      }
    }
  }

  #open(): Promise<Client> {
    if (this.#client) return this.#client;
    const opening: Promise<Client> = this.#negotiate().then(
      (client) => watch(client, () => void this.#drop(opening)),
      (error: unknown) => {
        if (this.#client === opening) this.#client = undefined;
        throw error;
      },
    );
    return (this.#client = opening);
  }

  /**
   * Finds a protocol version that the server speaks. Over HTTP the SDK asks for the 2026 protocol first, which makes
   * some older servers fail. A child process gets the older handshake first, because the SDK's question would start the
   * program twice, and wait a minute for a program that ignores it.
   */
  async #negotiate(): Promise<Client> {
    const isHttp = 'url' in this.#server;
    let stderr = '';
    const onStderr = (text: string) => (stderr = (stderr + text).slice(-2000));
    try {
      return await this.#connect(isHttp ? 'auto' : 'legacy', onStderr).catch((error: unknown) => {
        if (isHttp && error instanceof SdkHttpError && error.status >= 500) return this.#connect('legacy', onStderr);
        if (!isHttp && error instanceof ProtocolError) return this.#connect('auto', onStderr);
        throw error;
      });
    } catch (error) {
      throw new Error(`${reasonOf(error instanceof SdkError ? (error.cause ?? error) : error)}\n${stderr}`.trim());
    }
  }

  async #connect(mode: 'auto' | 'legacy', onStderr: (text: string) => void): Promise<Client> {
    const server = this.#server;
    const listChanged = { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => (this.#renewAt = 0) } };
    const client = new Client({ name: 'perdure', version: '1' }, { versionNegotiation: { mode }, listChanged });
    try {
      await client.connect(
        'url' in server ? new HttpTransport(server.url, this.#credentials!) : stdioTransport(server, onStderr),
      );
      mendListings(client.transport!);
      return client;
    } catch (error) {
      await client.close();
      throw error;
    }
  }

  async #drop(opening: Promise<Client> | undefined): Promise<void> {
    if (this.#client !== opening) return;
    this.#client = undefined;
    // A server that has restarted may have other tools.
    if (this.#known) this.#renewAt = 0;
    await opening?.then((client) => client.close()).catch(() => {});
  }
}

/** A request with no effect. The 2026 protocol has no `ping`. An error in the protocol is an answer too. */
async function ping(client: Client, signal?: AbortSignal): Promise<void> {
  try {
    await (client.getProtocolEra() === 'modern' ? client.discover({ signal }) : client.ping({ signal }));
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
  }
}

/**
 * Calls `onLost` when the server is gone. Over HTTP the only sign is a stream error, so each error triggers a ping.
 * Without this, calls to a dead server would wait until they time out.
 */
function watch(client: Client, onLost: () => void): Client {
  let checking = false;
  async function check() {
    if (checking) return;
    checking = true;
    const isLost = await ping(client).then(() => false, needsNewSession);
    // The delay lets a rejected call receive its own error before closing the client fails all pending calls.
    if (isLost) setTimeout(onLost, 100);
    else checking = false;
  }
  return Object.assign(client, { onclose: onLost, onerror: () => void check() });
}

/** A server that has restarted answers 404 to the old session, or 400 as the reference server does. */
function needsNewSession(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status === 400 || error.status === 404;
  return wasNeverSent(error) || (error instanceof SdkError && error.code === SdkErrorCode.NotConnected);
}

const isUnauthorized = (error: unknown) => error instanceof SdkHttpError && error.status === 401;
