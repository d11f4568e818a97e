// Works out a model's base URL, key and headers from its options and the environment, and checks them.
import type { Model } from '../../agents/model.ts';
import { credentialsIn, credentialsInUrl, longestFirst, SHORTEST_SECRET, spellingsOf } from '../../util/credentials.ts';
import { secretsFrom } from '../../util/seen-secrets.ts';

interface Connection {
  baseURL: string | undefined;
  apiKey: string | undefined;
  headers: Record<string, string>;
}

const ENV_PREFIX: Partial<Record<Model['provider'], string>> = { openai: 'OPENAI', anthropic: 'ANTHROPIC' };
const AUTH_HEADER = /^(authorization|(x-)?api-key)$/i;
const MOST_CLIENTS = 100;

/** Each provider reads only its own environment variables, so OpenAI's key is never sent to a compatible server. */
function connectionOf(model: Model): Connection {
  const prefix = ENV_PREFIX[model.provider];
  const env = (name: string) => (prefix && process.env[`${prefix}_${name}`]?.trim()) || undefined;
  const token = model.provider === 'anthropic' ? env('AUTH_TOKEN') : undefined;
  return {
    baseURL: textOf(model.baseURL) || env('BASE_URL'),
    apiKey: textOf(model.apiKey) || env('API_KEY') || token,
    headers: { ...parseHeaders(env('CUSTOM_HEADERS')), ...(typeof model.headers === 'object' && model.headers) },
  };
}

/** Accepts any type, because `modelSecrets` also runs while an invalid setting is being reported. */
const textOf = (setting: unknown) => (typeof setting === 'string' ? setting.trim() : undefined);

/** Reads the `Name: value` lines of the SDKs' `*_CUSTOM_HEADERS` variables. */
export function parseHeaders(lines = ''): Record<string, string> {
  const pairs = [...lines.matchAll(/^([^:\n]+):(.*)$/gm)];
  return Object.fromEntries(pairs.map(([, name = '', value = '']) => [name.trim(), value.trim()]));
}

export const hasCredentialFunction = ({ apiKey, headers }: Model) =>
  typeof apiKey === 'function' || typeof headers === 'function';

/** The name of the environment variable to set, if `model` needs an API key and has none. */
export function missingKey(model: Model): string | undefined {
  const prefix = ENV_PREFIX[model.provider];
  const { apiKey, headers } = connectionOf(model);
  const authorised =
    hasCredentialFunction(model) || apiKey || Object.keys(headers).some((name) => AUTH_HEADER.test(name));
  return prefix && !authorised ? `${prefix}_API_KEY` : undefined;
}

/** The values to redact from errors, events and logs. Longest first, because one secret may contain another. */
export function modelSecrets(model: Model): string[] {
  const { apiKey = '', headers, baseURL = '' } = connectionOf(model);
  const recent = [model.apiKey, model.headers, model.languageModel].flatMap(secretsFrom);
  const secrets = [apiKey, ...credentialsIn(Object.entries(headers)), ...credentialsInUrl(baseURL), ...recent];
  return longestFirst(secrets.filter(({ length }) => length >= SHORTEST_SECRET).flatMap(spellingsOf));
}

/** Throws for settings with which no request can succeed. */
export function checkConnection(model: Model): void {
  if (model.provider === 'custom') return;
  const variable = missingKey(model);
  if (variable) throw new Error(`has no API key. Set ${variable}, or give the model an apiKey.`);

  const { baseURL, apiKey = '', headers } = connectionOf(model);
  if (baseURL !== undefined || model.provider === 'compatible') {
    const url = URL.parse(baseURL ?? '');
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new Error('needs a baseURL that starts with http:// or https:// and holds no user name or password');
    }
  }
  for (const [name, value] of Object.entries({ ...headers, apiKey })) {
    if (/[^\t\x20-\xff]/.test(String(value).trim())) throw new Error(`has a character in ${name} that HTTP forbids`);
  }
}

/** Wraps `create` so that models with the same connection settings share an SDK client. */
export function clientCache<Client>(
  create: (connection: Connection, model: Model) => Client,
): (model: Model) => Client {
  const clients = new Map<string, Client>();
  return (model) => {
    const connection = connectionOf(model);
    const key = JSON.stringify([model.provider, connection]);
    if (clients.size > MOST_CLIENTS) clients.clear();
    const client = clients.get(key) ?? create(connection, model);
    clients.set(key, client);
    return client;
  };
}
