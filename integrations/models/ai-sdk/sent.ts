// An AI SDK model keeps its key to itself, but a server may echo the key in an error. To redact it, this reads the
// credentials of the model's requests from the diagnostics channel on which Node's `fetch` announces each request.
import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import { credentialsIn, credentialsInUrl, SHORTEST_SECRET } from '../../../util/credentials.ts';
import { noteSecretsFrom } from '../../../util/seen-secrets.ts';

/** `headers` holds names and values in turn. */
type Announced = { request: { origin: unknown; path: string; headers: unknown[] } };

const watcher = new AsyncLocalStorage<(secrets: string[]) => void>();

subscribe('undici:request:create', (message) => {
  const onSecrets = watcher.getStore();
  if (!onSecrets) return;
  const { origin, path, headers } = (message as Announced).request;
  const pairs = Array.from(headers, (name, at): [string, unknown] => [String(name), headers[at + 1]]).filter(
    (_, at) => at % 2 === 0,
  );
  const secrets = [...credentialsIn(pairs), ...credentialsInUrl(`${String(origin)}${path}`)];
  onSecrets(secrets.filter(({ length }) => length >= SHORTEST_SECRET));
});

/** Runs `work`. The credentials of its requests are added to `sent`, and are redacted with the model's other secrets. */
export function watchingCredentials<Result>(languageModel: object, sent: string[], work: () => Result): Result {
  return watcher.run((secrets) => {
    sent.push(...secrets);
    noteSecretsFrom(languageModel, secrets);
  }, work);
}
