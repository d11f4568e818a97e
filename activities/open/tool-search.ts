// Decides whether a run's model is given its tools, or searches for them.
import { type AgentDefinition, everyModelOf, transferName } from '../../agents/agent.ts';
import { PerdureError } from '../../agents/errors.ts';
import { wireName } from '../../agents/tool.ts';
import { FIND_TOOLS, USE_TOOL } from '../../core/conversation/tool-search.ts';
import type { Definition } from '../../core/definition.ts';

/** Search is on by default for more tools, or more characters of definitions, than this. */
const MOST_LISTED = { tools: 100, characters: 80_000 };
/** How many tools stay in the request beside the two for search. */
const MOST_NAMED = 10;

/** Sets `toolSearch`, if the agent asks for it or has too many tools to list beside `others` from a front end. */
export function withToolSearch(
  agent: AgentDefinition,
  { toolSearch: _, ...definition }: Definition,
  others = 0,
): Definition {
  const { tools, instructions } = definition;
  const isTooMany = () =>
    tools.length + others > MOST_LISTED.tools || JSON.stringify(tools).length > MOST_LISTED.characters;
  if (tools.length === 0 || !(agent.toolSearch ?? isTooMany())) return definition;

  const names = new Set(tools.map(({ name }) => name));
  const taken = [FIND_TOOLS, USE_TOOL].find(({ name }) => names.has(name));
  if (taken && !agent.toolSearch) return definition;
  if (taken)
    throw new PerdureError(
      'invalid_input',
      `The agent "${agent.id}" has a tool "${taken.name}", a name that toolSearch needs.`,
    );

  // A tool that `toolChoice` forces has to be listed, and one that the instructions name should need no look-up.
  const forced = everyModelOf(agent).flatMap(({ toolChoice }) =>
    typeof toolChoice === 'object' ? wireName(toolChoice.tool) : [],
  );
  const named = new Set([...forced, ...(instructions.match(/[\w-]+/g) ?? [])]);
  const listed = [...named].filter((name) => names.has(name)).slice(0, MOST_NAMED);
  // A model would not think of searching for a hand-off.
  const transfers = (agent.handoffs ?? []).map(transferName).map(wireName);
  return { ...definition, toolSearch: { listed: [...new Set([...listed, ...transfers])] } };
}
