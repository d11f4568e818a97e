import { existsSync, readFileSync } from 'node:fs';
import { lackingPrices } from '../../activities/open/limits.ts';
import {
  type AgentDefinition,
  everyModelOf,
  familyOf,
  guardModelsOf,
  idOf,
  listedTurns,
  whyNoHandoff,
} from '../../agents/agent.ts';
import { type Config, toolkitsIn } from '../../agents/config.ts';
import { listedTools } from '../../agents/define-tool.ts';
import { type Model, modelName } from '../../agents/model.ts';
import { fixedCaps } from '../../agents/quotas.ts';
import { flawOf, type Schema } from '../../agents/schema.ts';
import { isToolkit } from '../../agents/tool.ts';
import { type Catalog, catalogOf } from '../../engine/catalog.ts';
import { safeMessage } from '../../engine/secrets.ts';
import { missingKey } from '../../integrations/models/index.ts';
import { PromptFolder } from '../../integrations/prompts/folder.ts';
import { describeMistake, lineAt, type Mistake, tidy } from '../../integrations/prompts/mistakes.ts';
import { toolsOf } from '../../integrations/prompts/tools.ts';
import { count } from '../../util/text.ts';
import { command, config as loadProject, print } from '../command.ts';
import { CONFIG_FILE } from '../config.ts';
import { checkLive, describeLive } from '../live-check.ts';

export default command()
  .option('--live', 'Also make one small tool call to each model, which costs a few tokens')
  .action(async (flags) => {
    const file = flags.config ?? CONFIG_FILE;
    const { agents, mistakes } = await review(file).catch((error: unknown) => {
      const message = safeMessage(error).replace(/^.*?\.[cm]?[jt]s: /, '');
      return { agents: [], mistakes: [{ file, message }] };
    });
    const verdict =
      mistakes.length > 0 ? count(mistakes.length, 'mistake') : `No mistakes in ${count(agents.length, 'agent')}`;
    const models = flags.live && agents.length > 0 ? await checkLive(await loadProject()) : undefined;
    const live = models ? ['', describeLive(models)] : [];
    print({ agents, mistakes, models }, ...mistakes.map(describeMistake), `${verdict}.`, ...live);
    if (mistakes.length > 0 || models?.some(({ works }) => !works)) process.exitCode = 1;
  });

async function review(file: string) {
  if (!existsSync(file)) throw new Error('There is no such config file. perdure init makes one.');
  const config = await loadProject();
  const catalog = catalogOf(config);
  const inCode = familyOf(config.agents ?? []);
  const mistakes = config.prompts ? await reviewFiles(config, new PromptFolder(config, inCode)) : [];

  // A loaded agent or tool does not know its line, so the config file is searched for its id or name.
  const text = readFileSync(file, 'utf8');
  const report = (name: string, message: string) => {
    const at = text.search(new RegExp(`\\b(id|name): *['"\`]${name.replace(/\W/g, '.')}['"\`]`));
    mistakes.push({ file, ...(at >= 0 && { line: lineAt(text, at) }), message });
  };
  for (const agent of inCode.values()) {
    for await (const problem of problemsOf(agent, catalog, config))
      report(agent.id, `The ${agent.flow ? 'flow' : 'agent'} "${agent.id}": ${problem}`);
  }
  for (const toolkit of toolkitsIn(config)) {
    await toolkit.folders?.({ root: config.root ?? '.' }).catch((error: unknown) => {
      mistakes.push(
        ...safeMessage(error)
          .split('\n')
          .map((message) => ({ file, message })),
      );
    });
  }
  for (const { name, input } of listedTools([config, ...inCode.values()].flatMap(({ tools = [] }) => tools))) {
    for await (const problem of flaws({ input })) report(name, `The tool "${name}": ${problem}`);
  }
  return { agents: (await catalog.list()).map(({ id }) => id), mistakes: tidy(mistakes) };
}

/** The mistakes that stop a prompt file from loading, plus missing API keys and tools that a toolkit's server lacks. */
async function reviewFiles(config: Config, folder: PromptFolder): Promise<Mistake[]> {
  const mistakes = await folder.mistakes();
  for (const id of folder.ids()) {
    const { models = [], tools = [] } = (await folder.load(id))?.needs ?? {};
    for (const [model, place] of models)
      mistakes.push(...keyProblems([model]).map((message) => ({ ...place, message })));
    for (const [choice, place] of tools) {
      await toolsOf([choice]).catch((error: unknown) => mistakes.push({ ...place, message: safeMessage(error) }));
    }
  }
  await Promise.allSettled((config.tools ?? []).filter(isToolkit).map(async (toolkit) => toolkit.close?.()));
  return mistakes;
}

async function* problemsOf(agent: AgentDefinition, catalog: Catalog, { quotas }: Config): AsyncGenerator<string> {
  for (const id of (agent.agents ?? []).map(idOf)) {
    if (!(await catalog.find(id))) {
      const hasFile = (await catalog.obstacles?.(id))?.length;
      yield hasFile ? `the file of its subagent "${id}" does not load.` : `there is no subagent "${id}".`;
    }
  }
  for (const id of (agent.handoffs ?? []).map(idOf)) {
    const target = await catalog.find(id);
    const problem = target ? whyNoHandoff(agent, target) : `there is no agent "${id}" to hand off to.`;
    if (problem) yield problem;
  }
  yield* keyProblems([...everyModelOf(agent), ...guardModelsOf(agent)]);
  if (agent.limits?.cost !== undefined) yield* lackingPrices(catalog, agent, everyModelOf);
  else if (fixedCaps(quotas).some(({ measure }) => measure === 'cost'))
    yield* lackingPrices(catalog, agent, everyModelOf, 'A quota on cost');
  yield* flaws({ input: agent.input, output: agent.output });

  const canList = agent.tools?.every((item) => !isToolkit(item) || Array.isArray(item.tools)) ?? true;
  const names = [...listedTools(agent.tools).map(({ name }) => name), ...(agent.agents ?? []).map(idOf)];
  for (const { output, tools = [] } of listedTurns(agent)) {
    yield* flaws({ "turn's output": output });
    const unknown =
      canList && !agent.knowledge && !agent.userMemory ? tools.filter((name) => !names.includes(name)) : [];
    yield* unknown.map((name) => `a turn names the tool "${name}", which the agent does not have.`);
  }
}

function keyProblems(models: Model[]): string[] {
  return models.flatMap((model) => {
    const variable = missingKey(model);
    return variable ? `${modelName(model)} has no API key. Set ${variable}, in the environment or in .env.` : [];
  });
}

async function* flaws(schemas: Record<string, Schema | undefined>): AsyncGenerator<string> {
  for (const [what, schema] of Object.entries(schemas)) {
    const flaw = schema && (await flawOf(schema));
    if (flaw) yield `its ${what} schema is not valid: ${flaw}`;
  }
}
