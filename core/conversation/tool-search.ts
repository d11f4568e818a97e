// With tool search, a request lists two fixed tools in place of the agent's own. `find_tools` gives definitions as its
// result, and `use_tool` calls them. The list never changes, so the prompt cache and signed reasoning outlast a search.
import { fields } from '../../util/json-schema.ts';
import { isObject, type Json } from '../../util/json.ts';
import { memoised } from '../../util/memoised.ts';
import type { Definition } from '../definition.ts';
import type { Message, ToolResult, ToolSchema } from '../messages.ts';

export const FIND_TOOLS: ToolSchema = {
  name: 'find_tools',
  description:
    'You have many more tools than are listed here. Search them before you say that you cannot do something. ' +
    'This gives the definitions of the best matches, which you then call with use_tool.',
  input: fields(
    { query: { type: 'string', description: "Keywords, or a tool's name. Leave it empty to list all names." } },
    { page: { type: 'integer', minimum: 1, description: 'For more results of the same query. Default 1.' } },
  ),
};

export const USE_TOOL: ToolSchema = {
  name: 'use_tool',
  description: 'Call a tool that find_tools can find.',
  input: fields(
    { name: { type: 'string' } },
    { input: { type: 'object', additionalProperties: true, description: "Arguments that fit the tool's schema." } },
  ),
};

/** How many definitions one search gives. */
export const FOUND = 5;

/** The tools that a request lists. */
export const listedIn = memoised(({ tools, toolSearch }: Definition): ToolSchema[] =>
  toolSearch ? [...tools.filter(({ name }) => toolSearch.listed.includes(name)), FIND_TOOLS, USE_TOOL] : tools,
);

/** The call that the arguments of `use_tool` stand for, if they are well formed. */
export function unwrap(given: Json | undefined): { name: string; arguments: string } | undefined {
  if (!isObject(given)) return undefined;
  const { name, input, ...others } = given;
  if (typeof name !== 'string' || Object.keys(others).length > 0) return undefined;
  // Some models write a nested object as text.
  return { name, arguments: typeof input === 'string' ? input : JSON.stringify(input ?? {}) };
}

/** `wrapped` has the ids of the calls that the model made through `use_tool`. */
type Wrappable = Message & { wrapped?: string[] };

/** The log has each call under its real tool. This gives the model its calls back as it wrote them. */
export function asCalled<Entry extends Wrappable>(entry: Entry, index: number, all: Entry[]): Entry {
  const { wrapped } = (entry.role === 'tool' ? all[index - 1] : entry) ?? {};
  if (!wrapped) return entry;
  if (!rewritten.has(entry)) rewritten.set(entry, wrap(entry, new Set(wrapped)));
  return rewritten.get(entry) as Entry;
}

/** Adapters cache a message's wire form by its identity, so each message is rewritten once. */
const rewritten = new WeakMap<Message, Message>();

function wrap(entry: Message, ids: Set<string>): Message {
  const { name } = USE_TOOL;
  if (entry.role === 'user') return entry;
  if (entry.role === 'tool')
    return { ...entry, results: entry.results.map((result) => (ids.has(result.id) ? { ...result, name } : result)) };
  const calls = entry.calls.map(({ id, ...call }) => (ids.has(id) ? { id, name, input: call } : { id, ...call }));
  return { ...entry, calls };
}

/** A result of `find_tools` has one definition on each line. */
export const lineOf = ({ name, description, input }: ToolSchema) => JSON.stringify({ name, description, input });

const namesIn = memoised(({ name, text }: ToolResult): string[] =>
  name === FIND_TOOLS.name ? (text.match(/(?<=^\{"name":")[\w-]+/gm) ?? []) : [],
);

/**
 * Keeps the definitions in a conversation to a tenth of the tools, by cutting the older searches down to their names.
 * That ends the prompt cache from the first changed message on, so half of the room is freed at once. Gives undefined
 * while the definitions fit.
 */
export function withoutOldSearches<Entry extends Message>(messages: Entry[], definition: Definition) {
  const last = messages.at(-1);
  const unread = new Set(last?.role === 'tool' ? last.results : []);
  if (!definition.toolSearch || ![...unread].some(({ name }) => name === FIND_TOOLS.name)) return undefined;
  // `read_more` is listed too.
  const listed = listedIn(definition).length + 1;
  const room = Math.max(Math.floor(definition.tools.length / 10) - listed, 2 * FOUND);
  const searches = messages
    .flatMap((entry) => (entry.role === 'tool' ? entry.results : []))
    .filter((result) => namesIn(result).length > 0);
  if (searches.flatMap(namesIn).length <= room) return undefined;

  // The model has yet to read the last results, so those may fill all the room.
  let held = 0;
  const isOld = (result: ToolResult) => (held += namesIn(result).length) > (unread.has(result) ? room : room / 2);
  const old = new Set(searches.reverse().filter(isOld));

  let isChanged = false;
  return messages.map((entry): Entry => {
    // Signed reasoning is valid only after the very messages that it followed.
    if (entry.role === 'assistant' && isChanged) return { ...entry, native: undefined };
    if (entry.role !== 'tool' || !entry.results.some((result) => old.has(result))) return entry;
    isChanged = true;
    return { ...entry, results: entry.results.map((result) => (old.has(result) ? namesOnly(result) : result)) };
  });
}

function namesOnly(result: ToolResult): ToolResult {
  const names = namesIn(result).join(', ');
  return { ...result, text: `Found ${names}. You can still call them. To see a definition, search for its name.` };
}
