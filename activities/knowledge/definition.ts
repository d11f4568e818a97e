// Finds a knowledge among the agents, and tells one definition of it from another.
import type { AgentDefinition } from '../../agents/agent.ts';
import { PerdureError } from '../../agents/errors.ts';
import type { Knowledge } from '../../agents/knowledge.ts';
import { memoised } from '../../agents/memoised.ts';
import { digest } from '../../store/hash.ts';
import type { Catalog } from '../catalog.ts';
import { embedderId } from './embed.ts';

/** Raise it when the readers, the chunker or the words change, so that documents are read again. */
const READER_VERSION = 2;

export const knowledgeOf = (agent: AgentDefinition): Knowledge[] => [agent.knowledge ?? []].flat();

/** All that decides what a document's bytes become. */
export function recipeOf({ embedder, chunk }: Knowledge) {
  return { version: READER_VERSION, embedder: embedder && embedderId(embedder), chunk };
}

/** The same for definitions that store the same, however they search it. */
export const fingerprintOf = memoised((knowledge: Knowledge) => {
  const sources = knowledge.sources.map((source) => ({ ...source, headers: undefined }));
  return digest(JSON.stringify([recipeOf(knowledge), sources]));
});

export async function allKnowledge(catalog: Catalog): Promise<Knowledge[]> {
  return (await catalog.list()).flatMap(knowledgeOf);
}

/** The definition with this fingerprint, or else the only one of that name. */
export async function findKnowledge(catalog: Catalog, name: string, fingerprint?: string): Promise<Knowledge> {
  const all = await allKnowledge(catalog);
  const named = all.filter((knowledge) => knowledge.name === name);
  const exact = named.find((knowledge) => fingerprintOf(knowledge) === fingerprint);
  if (exact) return exact;
  if (new Set(named.map(fingerprintOf)).size > 1) {
    throw new PerdureError('invalid_config', `Two different definitions of knowledge are named "${name}".`);
  }
  if (named[0]) return named[0];
  const known = [...new Set(all.map((knowledge) => knowledge.name))].join(', ') || 'none';
  throw new PerdureError('not_found', `No agent has a knowledge named "${name}". Known: ${known}.`);
}
