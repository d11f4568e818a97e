// A turn is one message to the model and the steps that follow. Most runs have one.
import type { AgentDefinition, Turn } from '../../agents/agent.ts';
import { blame, PerdureError } from '../../agents/errors.ts';
import { modelName, toModel } from '../../agents/model.ts';
import { answerSchemaOf } from '../../agents/schema.ts';
import { wireName } from '../../agents/tool.ts';
import { INLINE, Stash } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import type { Batch, Done } from '../../workflows/contract.ts';
import type { Definition, Fact } from '../../workflows/events.ts';
import { asText, type Json } from '../../workflows/json.ts';
import type { Conversation } from '../conversation/fold.ts';
import { arrive, type Environment, infoOf } from '../environment.ts';
import { toolkitsOf } from '../tools/equipment.ts';
import { toJson } from '../tools/result.ts';
import { instructionsOf } from './definition.ts';
import { readInput } from './start.ts';

type Progress = Pick<Conversation, 'base' | 'input' | 'files' | 'edited' | 'answers'>;
type Cast = { env: Environment; agent: AgentDefinition; run: RunRow };

export async function turn(env: Environment, batch: Batch): Promise<Done> {
  const { head, run, agent, conversation } = await arrive(env, batch);
  const stash = new Stash();
  const fact = await nextTurn({ env, agent, run }, await conversation(), stash);
  await env.store.blobs.save(run.scope, stash);
  return { head, facts: [fact] };
}

export async function nextTurn(cast: Cast, progress: Progress, stash: Stash): Promise<Fact> {
  const { agent } = cast;
  const input = await readInput(agent, progress.input);
  const isFirst = progress.answers.length === 0;
  const planned = await blame('hook_error', 'turns threw', () => plannedTurn(cast, input, progress.answers));
  if (!planned && !isFirst) return { type: 'turns_ended' };

  // A function of turns decides for itself what the model sees of the input.
  const given = isFirst && !(planned && typeof agent.turns === 'function') ? toJson(input) : undefined;
  const parts = [given === undefined || asText(given) === '{}' ? '' : asText(given), planned?.prompt];
  const content = planned ? parts.filter(Boolean).join('\n\n') : (given ?? '');
  const context = isFirst ? await contextOf(cast, progress.input) : '';
  const definition = await definitionFor(cast, progress, input, planned);
  const files =
    isFirst &&
    progress.files?.map((file) => ({
      ...file,
      data: typeof file.data === 'string' ? stash.keep(file.data, 0) : file.data,
    }));
  return {
    type: 'turn_started',
    content: stash.keep(content, INLINE.internal, 'The message'),
    ...(files && { files }),
    ...(context && { context: stash.keep(context, INLINE.internal) }),
    ...(planned?.examples?.length && { examples: stash.keep(planned.examples, INLINE.internal) }),
    ...(JSON.stringify(definition) !== JSON.stringify(progress.base) && { definition: stash.keep(definition, 0) }),
    ...(planned?.isolated && { isolated: true }),
  };
}

async function plannedTurn({ agent, run }: Cast, input: unknown, answers: Json[]): Promise<Turn | undefined> {
  const { turns = [], output } = agent;
  const context = { ...infoOf(run), input, answers: structuredClone(answers) };
  if (typeof turns === 'function') return turns(context);
  const listed = turns[answers.length];
  const written = typeof listed === 'function' ? await listed(context) : listed;
  if (written === undefined) return undefined;
  const isLast = answers.length === turns.length - 1;
  return { ...(isLast && { output }), ...(typeof written === 'string' ? { prompt: written } : written) };
}

async function definitionFor({ env, agent, run }: Cast, { base, edited }: Progress, input: unknown, planned?: Turn) {
  const definition: Definition = { ...base };
  if (edited || planned?.instructions !== undefined) {
    definition.instructions = await instructionsOf(env, agent, run, input, planned?.instructions);
  }
  if (!planned) return definition;

  definition.output = planned.output && answerSchemaOf(planned.output);
  if (planned.model) definition.model = modelName(toModel(planned.model));
  if (planned.settings) definition.settings = planned.settings;
  definition.tools = (planned.tools ?? base.tools.map(({ name }) => name)).map((name) => {
    const found = base.tools.find((tool) => tool.name === wireName(name));
    if (found) return found;
    throw new PerdureError('hook_error', `A turn names the tool "${name}", which the agent does not have.`);
  });
  return definition;
}

async function contextOf({ env, agent, run }: Cast, input: Json): Promise<string> {
  const toolkits = await toolkitsOf(env, agent);
  const notes = await Promise.all(toolkits.map(async (toolkit) => toolkit.context?.({ ...infoOf(run), input })));
  const now = () => new Date().toLocaleString('en-GB', { dateStyle: 'full', timeStyle: 'long' });
  return [agent.addDate && `It is now ${now()}.`, ...notes].filter(Boolean).join('\n\n');
}
