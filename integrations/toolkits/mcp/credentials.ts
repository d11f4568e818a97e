// Gets the headers for each request to an MCP server: fixed ones, those from the user's function, and an OAuth token.
import { auth, ClientCredentialsProvider } from '@modelcontextprotocol/client';
import { orAbort } from '../../../util/abort.ts';
import { credentialsIn, withoutLikelyKeys } from '../../../util/credentials.ts';
import { withCauses } from '../../../util/errors.ts';
import { isObject } from '../../../util/json.ts';
import { proxiedFetch } from '../../../util/proxy.ts';
import { noteSecretsFrom } from '../../../util/seen-secrets.ts';
import type { HttpServer, OAuthClient } from './server.ts';

const TIMEOUT_MS = 30_000;
/** A token is replaced after this share of its lifetime, so that it does not expire on its way to the server. */
const USABLE_LIFE = 0.9;

type Token = { value: string; renewAt: number };

/** The credentials could not be obtained, so no request was sent. */
export class CredentialsError extends Error {}

/** The credentials of one connection. */
export class McpCredentials {
  /** Whether asking again may give other credentials. */
  readonly canRefresh: boolean;
  readonly #server: HttpServer;
  #token: Token | undefined;
  #fetching: Promise<Token> | undefined;
  #wasRefused = false;

  constructor(server: HttpServer) {
    this.#server = server;
    this.canRefresh = typeof server.headers === 'function' || server.oauth !== undefined;
  }

  /** The headers for one request. `isRepeat` says that the request has just got a 401. */
  async headers(isRepeat: boolean): Promise<Record<string, string>> {
    const { oauth } = this.#server;
    const headers = {
      ...(await this.#given(isRepeat)),
      ...(oauth && { authorization: `Bearer ${await this.#tokenOf(oauth)}` }),
    };
    this.keepSecret(headers);
    return headers;
  }

  /** Notes that the server answered 401 to these headers, so that the next request gets new ones. */
  refused({ authorization }: Record<string, string>): void {
    this.#wasRefused = true;
    // Another request may have replaced the token already.
    if (authorization === `Bearer ${this.#token?.value}`) this.#token = undefined;
  }

  /** Marks the secrets in these headers as this connection's latest, so that they are redacted. */
  keepSecret(headers: Record<string, string>): void {
    noteSecretsFrom(this, credentialsIn(Object.entries(headers)));
  }

  async #given(isRepeat: boolean): Promise<Record<string, string>> {
    const { headers = {} } = this.#server;
    if (typeof headers !== 'function') return headers;
    const asking = { refresh: isRepeat || this.#wasRefused, signal: AbortSignal.timeout(TIMEOUT_MS) };
    this.#wasRefused = false;
    let given: Record<string, string>;
    try {
      given = await orAbort(Promise.resolve(headers(asking)), asking.signal);
    } catch (error) {
      this.#wasRefused ||= asking.refresh;
      throw new CredentialsError(`its headers function failed: ${withoutLikelyKeys(withCauses(error))}`);
    }
    // The error of `fetch` for a bad header would quote the value.
    const isValid = (value: unknown) => typeof value === 'string' && /^[\t -~\x80-\xff]*$/.test(value.trim());
    if (isObject(given) && !(Symbol.iterator in given) && Object.values(given).every(isValid)) return given;
    throw new CredentialsError(
      'its headers function must return a plain object, with one line of text for each header',
    );
  }

  async #tokenOf(client: OAuthClient): Promise<string> {
    if (this.#token && Date.now() < this.#token.renewAt) return this.#token.value;
    this.#fetching ??= fetchToken(this.#server.url, client).finally(() => (this.#fetching = undefined));
    this.#token = await this.#fetching;
    return this.#token.value;
  }
}

async function fetchToken(url: string, { clientId, clientSecret, issuer, scope }: OAuthClient): Promise<Token> {
  // The SDK's log would show the authorization server's errors without redaction.
  const options = { clientId, clientSecret, expectedIssuer: issuer, logger: {} };
  // The issuer is given and not discovered, or the MCP server could choose where the client's secret goes.
  const discoveryState = () => ({ authorizationServerUrl: issuer });
  const provider = Object.assign(new ClientCredentialsProvider(options), { discoveryState });
  const [askedAt, signal] = [Date.now(), AbortSignal.timeout(TIMEOUT_MS)];
  try {
    await auth(provider, {
      serverUrl: url,
      scope,
      fetchFn: (address, init) => proxiedFetch(address, { ...init, signal }),
    });
  } catch (error) {
    throw new CredentialsError(`${issuer} gave no token: ${withCauses(error)}`);
  }
  const { access_token: value, expires_in: seconds = Infinity } = provider.tokens()!;
  return { value, renewAt: askedAt + seconds * 1000 * USABLE_LIFE };
}
