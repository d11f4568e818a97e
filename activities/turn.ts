// A turn is one message to the model and the steps that follow. Most runs have one.
import { isDeepStrictEqual } from 'node:util';
import { type AgentDefinition, modelsFor, toTurn, type Turn } from '../agents/agent.ts';
import { PerdureError, withCode } from '../agents/errors.ts';
import { type Model, modelName, SAMPLING, samplingOf, toModel } from '../agents/model.ts';
import { answerSchemaOf } from '../agents/schema.ts';
import { wireName } from '../agents/tool.ts';
import { isText } from '../core/conversation/attached.ts';
import type { Conversation } from '../core/conversation/fold.ts';
import type { Definition } from '../core/definition.ts';
import type { NewEvent } from '../core/events.ts';
import { asApproved } from '../engine/approved.ts';
import { readInput } from '../engine/runs/checks.ts';
import { toolkitsOf } from '../engine/toolset.ts';
import { contextWindow } from '../integrations/models/index.ts';
import { INLINE, type Stash } from '../store/blobs.ts';
import { asText, type Json, toJson } from '../util/json.ts';
import type { ActivityResult, Batch } from '../workflows/contract.ts';
import { afterAppend, type RunContext, type WorkerContext } from './context.ts';
import { doubtReplaced } from './open/chat.ts';
import { instructionsOf } from './open/definition.ts';
import { withToolSearch } from './open/tool-search.ts';

type Progress = Pick<Conversation, 'base' | 'input' | 'files' | 'edited' | 'answers'> &
  Partial<Pick<Conversation, 'definition' | 'shelved'>>;
export function turn(worker: WorkerContext, batch: Batch): Promise<ActivityResult> {
  return afterAppend(worker, batch, async (context) => {
    const { run, agent, stash } = context;
    const progress = await context.conversation();
    const { input, approved } = progress;
    const { gate } = worker.store.runs.stateOf(run).traits;
    const value = await readInput(agent, input);
    const isHeldToApproval = gate && batch.time && approved !== undefined;
    const same = isHeldToApproval ? await asApproved({ schema: agent.input, input, value }, approved) : { value };
    // A run that needed approval had no turn when it opened, so its model has not been told of replaced calls yet.
    const isFirst = progress.answers.length === 0 && run.position !== null;
    const replaced = isFirst ? await doubtReplaced(worker.store, run) : undefined;
    if (same) return [await nextTurn(context, progress, same.value, [replaced])];
    const keep = (json: Json) => stash.keep(json, INLINE.public);
    return [{ type: 'call_changed', call: gate!, input: keep(input), parsed: keep(toJson(value)) }];
  });
}

/**
 * The event that starts the next turn, or says that there is none. `input` is the run's, as the agent's schema parsed
 * it. `more` are notes to put before the first message.
 */
export async function nextTurn(
  context: RunContext,
  progress: Progress,
  input: unknown,
  more: (string | undefined)[] = [],
): Promise<NewEvent> {
  const { agent, stash } = context;
  const isFirst = progress.answers.length === 0;
  const planned = await withCode('hook_error', 'turns threw', () => plannedTurn(context, input, progress.answers));
  if (!planned && !isFirst) return closingTurn(progress, stash) ?? { type: 'turns_ended' };

  // A function of turns decides for itself what the model sees of the input.
  const given = isFirst && !(planned && typeof agent.turns === 'function') ? toJson(input) : undefined;
  const parts = [given === undefined || asText(given) === '{}' ? '' : asText(given), planned?.prompt];
  const content = planned ? parts.filter(Boolean).join('\n\n') : (given ?? '');
  const notes = isFirst ? [await notesFor(context, progress.input), ...more].filter(Boolean).join('\n\n') : '';
  const definition = await definitionFor(context, progress, input, planned);
  const files =
    isFirst &&
    progress.files?.map((file) => ({
      ...file,
      data: typeof file.data === 'string' ? stash.keep(file.data, 0) : file.data,
    }));
  // Numbers and tables take about a token for every two characters, so this leaves half of the window free.
  const fileRoom = files && files.some(isText) && (await contextWindow(modelsFor(agent, definition)[0]!));
  return {
    type: 'turn_started',
    content: stash.keep(content, INLINE.internal, 'The message'),
    ...(files && { files }),
    ...(fileRoom && { fileRoom }),
    ...(notes && { context: stash.keep(notes, INLINE.internal) }),
    ...(planned?.examples?.length && { examples: stash.keep(planned.examples, INLINE.internal) }),
    ...(JSON.stringify(definition) !== JSON.stringify(progress.base) && { definition: stash.keep(definition, 0) }),
    ...(planned?.isolated && { isolated: true }),
    ...(planned?.maxSteps && { maxSteps: planned.maxSteps }),
  };
}

/**
 * A function of turns shows which turn was its last only afterwards. If that turn's answer did not follow the agent's
 * output schema, one more turn asks for it.
 */
function closingTurn({ base: { output }, definition, shelved, answers }: Progress, stash: Stash): NewEvent | undefined {
  if (!output || !definition || isDeepStrictEqual(definition.output, output)) return undefined;
  const unseen = shelved ? `${asText(answers.at(-1)!)}\n\n` : '';
  return {
    type: 'turn_started',
    content: stash.keep(`${unseen}Give the final answer.`, INLINE.internal),
    definition: stash.keep({ ...definition, output }, 0),
    closing: true,
  };
}

async function plannedTurn(
  { agent, run, info }: RunContext,
  input: unknown,
  answers: Json[],
): Promise<Turn | undefined> {
  const { turns = [], output } = agent;
  const startedAt = new Date(run.created_at);
  const context = { ...info, input, answers: structuredClone(answers), startedAt };
  const next = typeof turns === 'function' ? turns : turns[answers.length];
  const written = typeof next === 'function' ? await next(context) : next;
  if (written === undefined) return undefined;
  const isLast = Array.isArray(turns) && answers.length === turns.length - 1;
  return { ...(isLast && { output }), ...toTurn(written, 'A turn') };
}

async function definitionFor(context: RunContext, { base, edited }: Progress, input: unknown, planned?: Turn) {
  const { agent } = context;
  const definition: Definition = { ...base };
  if (edited || planned?.instructions !== undefined) {
    definition.instructions = await instructionsOf(context, input, planned?.instructions);
  }
  if (!planned) return definition;

  definition.output = planned.output && answerSchemaOf(planned.output);
  if (planned.model) definition.model = modelName(toModel(planned.model));
  const settings = {
    ...(typeof planned.model === 'object' && samplingOf(toModel(planned.model))),
    ...planned.settings,
  };
  if (Object.keys(settings).length > 0) definition.settings = settings;
  await withCode('hook_error', 'A turn has no model', () => checkModel(agent, definition, planned));
  definition.tools = (planned.tools ?? base.tools.map(({ name }) => name)).map((name) => {
    const found = base.tools.find((tool) => tool.name === wireName(name));
    if (found) return found;
    throw new PerdureError('hook_error', `A turn names the tool "${name}", which the agent does not have.`);
  });
  return base.toolSearch ? withToolSearch(agent, definition) : definition;
}

/**
 * The log holds only a model's name, by which each step looks it up. This checks that the lookup finds the same model,
 * and not one with another address or key.
 */
function checkModel(agent: AgentDefinition, definition: Definition, { model }: Turn): void {
  if (typeof model !== 'object') return;
  const rest = (whole: Model) => Object.entries(whole).filter(([key]) => !(key in SAMPLING));
  const found = modelsFor(agent, definition)[0]!;
  if (isDeepStrictEqual(new Map(rest(found)), new Map(rest(toModel(model))))) return;
  // Two AI SDK models that look alike may have different keys.
  const advice = found.languageModel ? ' Create the model once, and use that object everywhere.' : '';
  throw new Error(`list ${modelName(found)} in otherModels, and give the agent no other model of that name.${advice}`);
}

/** What the agent is told before its first step, such as the date and its memories of the user. */
export async function notesFor({ worker, agent, info }: RunContext, input: Json): Promise<string> {
  const toolkits = await toolkitsOf(worker, agent);
  const notes = await Promise.all(
    toolkits.map(async (toolkit) => {
      const note = () => toolkit.context?.({ ...info, input });
      // A built-in toolkit's errors have their own codes, or are the store's and are retried.
      return agent.tools?.includes(toolkit) ? withCode('hook_error', "A toolkit's context threw", note) : note();
    }),
  );
  const now = () => new Date().toLocaleString('en-GB', { dateStyle: 'full', timeStyle: 'long' });
  return [agent.addDate && `It is now ${now()}.`, ...notes].filter(Boolean).join('\n\n');
}
