// The tool with which a model looks up its other tools. It searches the definitions that the run has pinned.
import { callOf } from '../../agents/call.ts';
import { withinRun } from '../../agents/stand-ins.ts';
import type { Tool } from '../../agents/tool.ts';
import { FIND_TOOLS, FOUND, lineOf } from '../../core/conversation/tool-search.ts';
import type { ToolSchema } from '../../core/messages.ts';
import { termsOf } from '../../store/knowledge/words.ts';
import { propertiesOf } from '../../util/json-schema.ts';
import { isObject } from '../../util/json.ts';
import { memoised } from '../../util/memoised.ts';
import { truncate } from '../../util/text.ts';

const NAMES_PER_PAGE = 300;
const MAX_QUERY = 1000;

export const findTools: Tool<{ query: string; page?: number }> = withinRun({
  ...FIND_TOOLS,
  readOnly: true,
  async run({ query, page = 1 }, context) {
    const { tools } = (await callOf(context).conversation()).definition;
    const matches = await ranked(tools, truncate(query, MAX_QUERY));
    if (matches.length > 0) return pageOf(matches, page, FOUND, lineOf);
    const names = pageOf(tools, page, NAMES_PER_PAGE, ({ name }) => name);
    return query.trim() ? `No tool matches. These are the names of all tools:\n${names}` : names;
  },
});

function pageOf(tools: ToolSchema[], page: number, size: number, show: (tool: ToolSchema) => string): string {
  const pages = Math.ceil(tools.length / size);
  return [...tools.slice((page - 1) * size, page * size).map(show), `[Page ${page} of ${pages}]`].join('\n');
}

/** Tools that the query names come first. Then rare words count for more than common ones. */
async function ranked(tools: ToolSchema[], query: string): Promise<ToolSchema[]> {
  const index = await indexOf(tools);
  const scores = new Map<ToolSchema, number>();
  for (const stem of await stemsOf(query)) {
    const holders = index.get(stem) ?? new Map<ToolSchema, number>();
    const rarity = Math.log(1 + tools.length / holders.size);
    for (const [tool, weight] of holders) scores.set(tool, (scores.get(tool) ?? 0) + weight * rarity);
  }
  const words = new Set(query.match(/[\w-]+/g));
  const best = [...scores].sort(([a, first], [b, second]) => second - first || a.name.length - b.name.length);
  return [...new Set([...tools.filter(({ name }) => words.has(name)), ...best.map(([tool]) => tool)])];
}

/** For each stem, the tools that have it, with a weight that is highest if it is in the tool's name. */
const indexOf = memoised(async (tools: ToolSchema[]) => {
  const index = new Map<string, Map<ToolSchema, number>>();
  for (const tool of tools) {
    const fields = Object.entries(propertiesOf(tool.input)).flatMap(([name, field]) =>
      isObject(field) && typeof field.description === 'string' ? [name, field.description] : name,
    );
    for (const [place, text] of [fields.join(' '), tool.description, tool.name].entries()) {
      for (const stem of await stemsOf(text))
        index.set(stem, (index.get(stem) ?? new Map<ToolSchema, number>()).set(tool, place + 1));
    }
  }
  return index;
});

let stemmer: Promise<typeof import('porter2')> | undefined;

/** A name such as `getUser` counts both as it stands and as two words. */
async function stemsOf(text: string): Promise<Set<string>> {
  const { stem } = await (stemmer ??= import('porter2'));
  return new Set(termsOf(`${text} ${text.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, ' ')}`).map(stem));
}
