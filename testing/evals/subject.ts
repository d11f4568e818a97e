// The agent under test: finding it, trying it on another model, and checking the names of its tools.
import { type AgentDefinition, delegatesOf, everyModelOf, familyOf, idOf } from '../../agents/agent.ts';
import type { Config } from '../../agents/config.ts';
import { PerdureError, withCode } from '../../agents/errors.ts';
import { checkModel, type ModelChoice, modelName, toModel } from '../../agents/model.ts';
import { targetOf, wireName } from '../../agents/tool.ts';
import { isPlaceholder } from '../../agents/tools-function.ts';
import { type Catalog, catalogOf } from '../../engine/catalog.ts';
import type { Engine } from '../../engine/engine.ts';
import { toolsOf } from '../../engine/toolset.ts';
import type { RunRow } from '../../store/database.ts';
import { shortDigest } from '../../util/hash.ts';
import type { Evaluation } from './evaluation.ts';
import { toolsNamedBy } from './scorers.ts';

/** The config's agents. Those in `own`, and their subagents, replace any with the same id. */
export function catalogWith(config: Config, own: AgentDefinition[]): Catalog {
  const [base, family] = [catalogOf(config), familyOf(own)];
  return {
    ...base,
    find: async (id, source) => family.get(id) ?? base.find(id, source),
    list: async (which) => [...family.values(), ...(await base.list(which)).filter(({ id }) => !family.has(id))],
  };
}

/** Changes when the instructions of the agent or a subagent do, or a prompt file's text, or a flow's function. */
export function fingerprintOf(agent: AgentDefinition): string {
  const parts = [...familyOf([agent]).values()].map(({ instructions, source, flow }) => [instructions, source, flow]);
  return shortDigest(
    JSON.stringify(parts, (_, part: unknown) => (typeof part === 'function' ? part.toString() : part)),
  );
}

/** The agent on another model. A name may be that of one of the agent's own models, whose settings are then used. */
export function onModel(agent: AgentDefinition, choice: ModelChoice): Promise<AgentDefinition> {
  return withCode('invalid_input', `Cannot try "${agent.id}" on another model`, () => {
    if (agent.flow) throw new Error('it is a flow, which has no model.');
    if (agent.turns) throw new Error('it has turns or is a prompt file, which choose their own models.');
    const model = everyModelOf(agent).find((own) => modelName(own) === choice) ?? toModel(choice);
    checkModel(model);
    return { ...agent, model };
  });
}

/** Refuses a name that no tool has. A stand-in with such a name would be ignored, and `notCalled` would always pass. */
export async function checkToolNames(engine: Engine, agent: AgentDefinition, options: Evaluation): Promise<void> {
  const replaced = [...Object.keys(options.tools ?? {}), ...(options.real ?? []).filter((name) => name !== 'onStep')];
  const scored = Object.values(options.scorers ?? {}).flatMap(toolsNamedBy);
  if (replaced.length + scored.length === 0) return;
  const family = new Map([[agent.id, agent]]);
  const tools = new Map<string, { runs: boolean }>();
  for (const member of family.values()) {
    // Only a run can tell which tools a function gives, or which steps a flow takes.
    if (member.flow || member.tools?.some(isPlaceholder)) return;
    for (const [name, tool] of await toolsOf(engine, member, { scope: '' } as RunRow))
      tools.set(name, { runs: tools.get(name)?.runs || tool.run !== undefined || targetOf(tool) !== undefined });
    for (const id of delegatesOf(member).map(idOf)) {
      const other = family.get(id) ?? (await engine.catalog.find(id));
      if (other) family.set(id, other);
    }
  }
  const unknown = [...replaced, ...scored].find((name) => !tools.has(wireName(name)));
  if (unknown !== undefined) {
    const names = [...tools.keys()].slice(0, 50).join(', ');
    throw new PerdureError('invalid_input', `"${agent.id}" has no tool "${unknown}". It has: ${names}.`);
  }
  const codeless = replaced.find((name) => !tools.get(wireName(name))!.runs);
  if (codeless !== undefined) {
    const fix = "A question gets its answer from the case's answers, and a subagent's tools have their own stand-ins.";
    throw new PerdureError('invalid_input', `"${codeless}" has no code to replace or to run. ${fix}`);
  }
}
