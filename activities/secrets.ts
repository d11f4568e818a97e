import { type AgentDefinition, everyModelOf } from '../agents/agent.ts';
import { messageOf } from '../agents/errors.ts';
import { isToolkit } from '../agents/tool.ts';
import { head, type Json } from '../workflows/json.ts';
import { credentialsInUrl, longestFirst, spellingsOf } from './credentials.ts';
import { modelSecrets } from './models/index.ts';

/** Anything shorter is likely a placeholder, or a word that honest text holds too. */
export const MIN_SECRET = 12;
const MAX_CAUSES = 6;
const REDACTED = '[redacted]';
/** In `scheme://user:password@host`. A port that a list goes on from is no password, nor is a template's variable. */
const URL_PASSWORD = /(:\/\/[^\s/:@"\\[]{0,200}:)(?!\d+[?#,;|)\]<>'&]|\$\{|[{<]|\$[A-Z_]+@)[^\s/"\\]{1,200}@/g;

/** The keys of the workers in this process. */
let ownSecrets: string[] = [];

/** From now on, `scrub` takes these out too. They are sure to be secrets, so a short one counts if it is no word. */
export function keepSecret(secrets: (string | undefined)[]): void {
  const worthHiding = secrets
    .map((secret) => secret?.trim() ?? '')
    .filter((secret) => secret.length >= (/\d/.test(secret) && /\D/.test(secret) ? 8 : MIN_SECRET));
  ownSecrets = longestFirst([...ownSecrets, ...worthHiding.flatMap(spellingsOf)]);
}

/** Takes out Perdure's own keys, those of the agent's models and toolkits, and the password of any URL. */
export function scrub(text: string, agent?: AgentDefinition, more: (string | undefined)[] = []): string {
  return scrubber(agent, more)(text);
}

/** Scrubs each string by itself, since taking a secret out of the JSON could leave that invalid. */
export function scrubJson<T extends Json>(json: T, agent: AgentDefinition): T {
  const clean = scrubber(agent, []);
  const text = JSON.stringify(json);
  if (clean(text) === text) return json;
  return JSON.parse(text, (_, value: Json) => {
    if (typeof value === 'string') return clean(value);
    if (typeof value === 'number') return clean(String(value)) === String(value) ? value : REDACTED;
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [clean(key), inner]));
  }) as T;
}

function scrubber(agent: AgentDefinition | undefined, more: (string | undefined)[]): (text: string) => string {
  const given = [...(agent ? secretsOf(agent) : []), ...more];
  const worthHiding = given.filter(
    (secret): secret is string => typeof secret === 'string' && secret.length >= MIN_SECRET,
  );
  const secrets = longestFirst([...ownSecrets, ...worthHiding.flatMap(spellingsOf)]);
  return (text) =>
    secrets.reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text).replace(URL_PASSWORD, `$1${REDACTED}@`);
}

function secretsOf(agent: AgentDefinition): (string | undefined)[] {
  const embedders = [agent.knowledge ?? []]
    .flat()
    .flatMap(({ embedder }) => (embedder && 'provider' in embedder ? embedder : []));
  const toolkits = agent.tools?.filter(isToolkit) ?? [];
  return [
    ...[...everyModelOf(agent), ...embedders].flatMap(modelSecrets),
    ...toolkits.flatMap((toolkit) => toolkit.secrets?.() ?? []),
  ];
}

/** An error's message, fit to keep. Errors echo credentials most, so those in the environment go too. */
export function safeMessage(error: unknown, agent?: AgentDefinition): string {
  const secrets = Object.entries(process.env).flatMap(([name, value]) =>
    /(KEY|TOKEN|SECRET|PASSWORD)$/.test(name) ? value : credentialsInUrl(value),
  );
  return head(scrub(withCauses(error), agent, secrets), 4000);
}

/** "fetch failed" says nothing without its cause. A cause that the message already quotes is left out. */
export function withCauses(error: unknown): string {
  let text = messageOf(error);
  const errors = [error];
  for (let at = 0; at < Math.min(errors.length, MAX_CAUSES); at++) {
    const next = errors[at];
    if (!text.includes(messageOf(next))) text += ` (cause: ${messageOf(next)})`;
    if (next instanceof Error && next.cause != null) errors.push(next.cause);
    if (next instanceof AggregateError) errors.push(...(next.errors as unknown[]).slice(0, MAX_CAUSES));
  }
  return text;
}
