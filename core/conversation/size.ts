import { memoised } from '../../util/memoised.ts';
import type { Definition } from '../definition.ts';
import type { FileData } from '../messages.ts';
import type { Conversation, Entry } from './fold.ts';
import { listedIn } from './tool-search.ts';

export const CHARACTERS_PER_TOKEN = 4;
const TOKENS_PER_FILE = 1600;

const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);
const partsOf = (entry: Entry): { text: string; files?: FileData[] }[] =>
  entry.role === 'tool' ? entry.results : [entry];

export const tokensOf = memoised((entry: Entry) => {
  const calls = entry.role === 'assistant' ? JSON.stringify(entry.calls).length : 0;
  const parts = partsOf(entry).map(
    ({ text, files = [] }) => text.length / CHARACTERS_PER_TOKEN + files.length * TOKENS_PER_FILE,
  );
  return sum(parts) + calls / CHARACTERS_PER_TOKEN;
});

const definitionLength = memoised(
  ({ instructions, tools }: Definition) => JSON.stringify([instructions, tools]).length,
);
const listedLength = memoised((definition: Definition) =>
  definitionLength({ ...definition, tools: listedIn(definition) }),
);
const entryLength = memoised((entry: Entry) => JSON.stringify(entry).length);

/**
 * Estimates the tokens of the next request. A server that silently cuts prompts reports too few, so the larger of its
 * count and our own guess is used.
 */
export function estimateTokens({ messages, measured, definition }: Conversation): number {
  const guess = listedLength(definition) / CHARACTERS_PER_TOKEN + sum(messages.map(tokensOf));
  return Math.ceil(
    Math.max(guess, measured ? measured.tokens + sum(messages.slice(measured.length).map(tokensOf)) : 0),
  );
}

/** Roughly how much memory a conversation takes, for the cache's limit. */
export function lengthOf({ messages, definition, memory }: Conversation): number {
  return definitionLength(definition) + sum(messages.map(entryLength)) + sum(memory.map(pairLength));
}

const pairLength = memoised((pair: Conversation['memory'][number]) => JSON.stringify(pair).length);
