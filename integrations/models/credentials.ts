// Calls a model's `apiKey` and `headers` functions before each request. Nothing is cached, so each request may have its own.
import { type Credential, HEADERS, type Model, type ResolvedModel } from '../../agents/model.ts';
import { orAbort } from '../../util/abort.ts';
import { credentialsIn, withoutLikelyKeys } from '../../util/credentials.ts';
import { withCauses } from '../../util/errors.ts';
import { isObject } from '../../util/json.ts';
import { noteSecretsFrom } from '../../util/seen-secrets.ts';
import { checkConnection, hasCredentialFunction } from './connection.ts';
import { ModelError } from './errors.ts';

type Asking = Parameters<Credential<unknown>>[0];

/** Calls `send` with the model's current credentials. After a 401, it gets new ones and calls `send` once more. */
export async function withCredentials<Result>(
  model: Model,
  signal: AbortSignal,
  send: (resolved: ResolvedModel) => Promise<Result>,
): Promise<Result> {
  // An AI SDK provider may have a credential function of its own, which it calls for each request.
  const canRefresh = hasCredentialFunction(model) || model.languageModel !== undefined;
  for (let refresh = false; ; refresh = true) {
    const resolved = await resolve(model, { refresh, signal });
    try {
      return await send(resolved);
    } catch (error) {
      if (canRefresh && !refresh && isObject(error) && error.status === 401) continue;
      // Only the latest credentials are redacted, and other requests may have added many since this one began.
      note(model, resolved);
      throw error;
    }
  }
}

async function resolve(model: Model, asking: Asking): Promise<ResolvedModel> {
  const apiKey = await valueOf('apiKey', model.apiKey, asking);
  // A blank key must not fall back to the key in the environment, which may belong to another account.
  if (typeof model.apiKey === 'function' && (typeof apiKey !== 'string' || !apiKey.trim())) {
    throw new ModelError('fail', 'its apiKey function must return the key, as text');
  }
  const headers = await valueOf('headers', model.headers, asking);
  if (typeof model.headers === 'function' && !HEADERS.safeParse(headers).success) {
    throw new ModelError('fail', 'its headers function must return a plain object of texts');
  }
  const resolved = { ...model, apiKey, headers };
  note(model, resolved);
  try {
    checkConnection(resolved);
  } catch (error) {
    throw new ModelError('fail', withCauses(error));
  }
  return resolved;
}

async function valueOf<Value extends string | Record<string, string>>(
  name: string,
  setting: Value | Credential<Value> | undefined,
  asking: Asking,
): Promise<Value | undefined> {
  if (typeof setting !== 'function') return setting;
  try {
    return await orAbort(Promise.resolve(setting(asking)), asking.signal);
  } catch (error) {
    const message = `its ${name} function threw: ${withoutLikelyKeys(withCauses(error))}`;
    throw new ModelError('retry', message, { source: 'credentials' });
  }
}

function note(model: Model, { apiKey = '', headers = {} }: ResolvedModel): void {
  if (typeof model.apiKey === 'function') noteSecretsFrom(model.apiKey, [apiKey.trim()]);
  if (typeof model.headers === 'function') noteSecretsFrom(model.headers, credentialsIn(Object.entries(headers)));
}
