import { withinRun } from '../../agents/stand-ins.ts';
import type { Tool, Toolkit } from '../../agents/tool.ts';
import { fields, text } from '../../util/json-schema.ts';

const KEY = text('The name of the entry.');

const add: Tool<{ key: string; value: string }> = {
  name: 'memory_add',
  description: 'Keep a value under a key, in place of any that is there.',
  input: fields({ key: KEY, value: { type: 'string' } }),
  run: ({ key, value }, { memory }) => memory.add(key, value).then(() => 'Kept.'),
};

const get: Tool<{ key: string }> = {
  name: 'memory_get',
  description: 'Read the value of a key.',
  input: fields({ key: KEY }),
  readOnly: true,
  async run({ key }, { memory }) {
    const value = await memory.get(key);
    if (value !== undefined) return value;
    const keys = (await memory.search('')).map((entry) => entry.key);
    throw new Error(`There is no key "${key}". There are: ${keys.join(', ') || 'none'}`);
  },
};

const search: Tool<{ query: string }> = {
  name: 'memory_search',
  description: 'Find the entries that hold any of these words. An empty query gives all.',
  input: fields({ query: { type: 'string' } }),
  readOnly: true,
  run: ({ query }, { memory }) => memory.search(query),
};

const remove: Tool<{ key: string }> = {
  name: 'memory_remove',
  description: 'Remove a key.',
  input: fields({ key: KEY }),
  run: ({ key }, { memory }) => memory.remove(key).then(() => 'Removed.'),
};

/** Gives the model tools to read and write the run's key-value memory, which your tools reach as `ctx.memory`. */
export function runMemory(): Toolkit {
  const instructions = 'You and your tools share a memory of keys and values, which lasts for this run.';
  // The tools are `ordered` so that a read sees the writes requested before it.
  const tools = [add, get, search, remove].map((tool) =>
    withinRun<unknown>({ ...tool, idempotent: true, ordered: true }),
  );
  return { name: 'memory', instructions, tools };
}
