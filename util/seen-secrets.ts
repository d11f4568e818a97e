// The latest credentials that this process has sent. Those from a function, an OAuth server or an AI SDK provider are in
// no agent's options, so they are kept here to be redacted.
import { spellingsOf } from './credentials.ts';

/** Tokens expire and are replaced, so only the latest are kept. */
const MOST_SECRETS = 1000;
const MOST_OF_ONE_SOURCE = 64;
const SHORTEST = 12;

/** Each secret with its spellings, in order of last use. */
const secrets = new Map<string, string[]>();
const bySource = new WeakMap<object, string[]>();

/** A tenant may choose its own key. One that is an ordinary word must not be cut out of other tenants' results. */
const looksLikeKey = (text: string) =>
  text.length >= SHORTEST && !/\s/.test(text) && (text.length >= 32 || (/\d/.test(text) && /[a-z]/i.test(text)));

/** Has those that look like keys redacted in every run of this process. */
export function noteSeenSecrets(given: (string | undefined)[]): void {
  for (const secret of given) {
    if (typeof secret !== 'string' || !looksLikeKey(secret)) continue;
    const spellings = secrets.get(secret) ?? spellingsOf(secret);
    secrets.delete(secret);
    secrets.set(secret, spellings);
    if (secrets.size > MOST_SECRETS) secrets.delete(secrets.keys().next().value!);
  }
}

/** Also keeps them for `secretsFrom`, whatever they look like. `source` is the function, model or connection that gave them. */
export function noteSecretsFrom(source: object, given: string[]): void {
  noteSeenSecrets(given);
  bySource.set(source, [...new Set([...given, ...secretsFrom(source)])].slice(0, MOST_OF_ONE_SOURCE));
}

export function secretsFrom(source: unknown): string[] {
  return bySource.get(source as object) ?? [];
}

/** The secrets that `text` holds, in any spelling. */
export function seenSecretsIn(text: string): string[] {
  return [...secrets].flatMap(([secret, spellings]) => (spellings.some((one) => text.includes(one)) ? secret : []));
}
