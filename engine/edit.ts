// The one check of an approver's edit. The client makes it to say why an edit is refused. The worker makes it because
// any Temporal client can send one.
import type { AgentDefinition } from '../agents/agent.ts';
import { PerdureError } from '../agents/errors.ts';
import { type Tool, wireName } from '../agents/tool.ts';
import type { RunRow } from '../store/database.ts';
import type { Store } from '../store/index.ts';
import { isObject, type Json } from '../util/json.ts';
import { readInput } from './runs/checks.ts';
import { checkInput } from './toolset.ts';

/** `tool` is the name of the call's tool, and is unset where the edit is of the input of a run that needs approval. */
type Target = { run: RunRow; agent?: AgentDefinition; tool?: string };

/**
 * Gives the schema and what it makes of the edit, or throws `invalid_input`. A tool that is not among `tools` is
 * checked by the schema that the run pinned, since a client must not start a toolkit's server to ask for it.
 */
export async function parseEdit(store: Store, { run, agent, tool }: Target, input: Json, tools: Iterable<Tool>) {
  if (tool === undefined) return { schema: agent?.input, input, value: await readInput(agent, input) };
  const isIt = ({ name }: { name: string }) => name === tool || wireName(name) === tool;
  const { input: schema } = [...tools].find(isIt) ?? (await store.log.started(run))?.definition.tools.find(isIt) ?? {};
  const checked = isObject(input) ? await checkInput({ input: schema }, input) : { problem: 'it must be an object' };
  if (checked.problem === undefined) return { schema, input, value: checked.value };
  throw new PerdureError('invalid_input', `The input does not fit ${tool}: ${checked.problem}`);
}
