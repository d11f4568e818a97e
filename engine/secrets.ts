import { type AgentDefinition, declaredModelsOf } from '../agents/agent.ts';
import { isToolkit } from '../agents/tool.ts';
import { modelSecrets } from '../integrations/models/index.ts';
import type { RunRow } from '../store/database.ts';
import type { Store } from '../store/index.ts';
import { credentialsInUrl, longestFirst, spellingsOf, withoutSecrets } from '../util/credentials.ts';
import { withCauses } from '../util/errors.ts';
import { type Json, stringsIn } from '../util/json.ts';
import { seenSecretsIn } from '../util/seen-secrets.ts';
import { truncate } from '../util/text.ts';

/** Anything shorter is probably a placeholder, or a word that ordinary text holds too. */
export const MIN_SECRET = 12;
const REDACTED = '[redacted]';
/**
 * The password in `scheme://user:password@host`. It does not match a port followed by a list, or a template's variable.
 */
const URL_PASSWORD = /(:\/\/[^\s/:@"\\[]{0,200}:)(?!\d+[?#,;|)\]<>'&]|\$\{|[{<]|\$[A-Z_]+@)[^\s/"\\]{1,200}@/g;

/** The keys of the workers in this process. */
let ownSecrets: string[] = [];

/**
 * From now on, `redact` removes these too. They are known to be secrets, so one of 8 characters counts if it mixes
 * digits with others.
 */
export function registerSecrets(secrets: (string | undefined)[]): void {
  const worthHiding = secrets
    .map((secret) => secret?.trim() ?? '')
    .filter((secret) => secret.length >= (/\d/.test(secret) && /\D/.test(secret) ? 8 : MIN_SECRET));
  ownSecrets = longestFirst([...ownSecrets, ...worthHiding.flatMap(spellingsOf)]);
}

/** Takes out Perdure's own keys, those of the agent's models and toolkits, and the password of any URL. */
export function redact(text: string, agent?: AgentDefinition, more: (string | undefined)[] = []): string {
  return redactor(agent, [...more, ...seenSecretsIn(text)])(text);
}

/** Redacts each string by itself, since replacing text in the serialised JSON could make it invalid. */
export function redactJson<T extends Json>(json: T, agent: AgentDefinition): T {
  const text = JSON.stringify(json);
  const clean = redactor(agent, seenSecretsIn(text));
  if (clean(text) === text) return json;
  return JSON.parse(text, (_, value: Json) => {
    if (typeof value === 'string') return clean(value);
    if (typeof value === 'number') return clean(String(value)) === String(value) ? value : REDACTED;
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [clean(key), inner]));
  }) as T;
}

function redactor(agent: AgentDefinition | undefined, more: (string | undefined)[]): (text: string) => string {
  const given = [...(agent ? secretsOf(agent) : []), ...more];
  const worthHiding = given.filter(
    (secret): secret is string => typeof secret === 'string' && secret.length >= MIN_SECRET,
  );
  const secrets = longestFirst([...ownSecrets, ...worthHiding.flatMap(spellingsOf)]);
  return (text) => withoutSecrets(text, secrets).replace(URL_PASSWORD, `$1${REDACTED}@`);
}

export function secretsOf(agent: AgentDefinition): (string | undefined)[] {
  const embedders = [agent.knowledge ?? []]
    .flat()
    .flatMap(({ embedder }) => (embedder && 'provider' in embedder ? embedder : []));
  const toolkits = agent.tools?.filter(isToolkit) ?? [];
  return [
    ...[...declaredModelsOf(agent), ...embedders].flatMap(modelSecrets),
    ...toolkits.flatMap((toolkit) => toolkit.secrets?.() ?? []),
    ...(agent.handedFrom ?? []).flatMap(secretsOf),
  ];
}

/**
 * An error's message with its causes, safe to store. Errors often echo credentials, so secrets in environment variables
 * are redacted too.
 */
export function safeMessage(error: unknown, agent?: AgentDefinition): string {
  const secrets = Object.entries(process.env).flatMap(([name, value]) =>
    /(KEY|TOKEN|SECRET|PASSWORD)$/.test(name) ? value : credentialsInUrl(value),
  );
  return truncate(redact(withCauses(error), agent, secrets), 4000);
}

/** The run's user can read a hook's error, which may quote the context. A very short value may be there by chance. */
export function withoutContext({ worker, run }: { worker: { store: Store }; run: RunRow }, message: string): string {
  const context = worker.store.runs.contextOf(run) ?? null;
  const values = longestFirst(stringsIn(context)).filter(({ length }) => length >= 3);
  if (values.length === 0) return message;
  const escaped = values.map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return message.replace(new RegExp(`(?<!\\w)(?:${escaped.join('|')})(?!\\w)`, 'g'), '[context]');
}
