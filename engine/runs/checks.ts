// Checks a run's arguments. The client does so to fail early, and the worker because any Temporal client can start a
// run.
import type { AgentDefinition } from '../../agents/agent.ts';
import { checkOptions, PerdureError } from '../../agents/errors.ts';
import { readLimits } from '../../agents/limits.ts';
import { check } from '../../agents/schema.ts';
import type { ChatOptions, EvalMark, RunArgs } from '../../core/run.ts';
import { messageOf } from '../../util/errors.ts';
import { isObject, type Json, present } from '../../util/json.ts';

export const MAX_NAME = 200;

/** Longer than `MAX_NAME`, since a subagent's id adds to its parent's. */
export const MAX_RUN_ID = 1000;

const MAX_CONTEXT = 32_768;

export function checkName(what: string, name: unknown, longest = MAX_NAME): void {
  const isName = typeof name === 'string' && name.trim() !== '' && name.length <= longest;
  if (isName && name.isWellFormed() && !/\p{Cc}/u.test(name)) return;
  throw new PerdureError('invalid_input', `${what} must be text of 1 to ${longest} characters, on one line.`);
}

export function conflict(id: string): PerdureError {
  return new PerdureError('conflict', `Run ${id} exists, and was started with other arguments.`);
}

export function readArgs(raw: unknown): RunArgs {
  try {
    if (!isObject(raw)) throw new Error('A run takes one argument: { agent, input, session?, user?, limits? }.');
    checkOptions(
      'A run',
      raw,
      'agent input session user tenant context by limits files chat store fork retry parent eval',
    );
    // Clients in other languages send null for a field that they leave out.
    const args = present(raw) as unknown as RunArgs;
    checkName('agent', args.agent);
    for (const key of ['session', 'user', 'tenant', 'by', 'store'] as const)
      if (args[key] !== undefined) checkName(key, args[key]);
    if (args.fork) checkName('fork.run', args.fork.run, MAX_RUN_ID);
    if (args.retry) checkName('retry.run', args.retry.run, MAX_RUN_ID);
    if (args.parent) checkName('parent.run', args.parent.run, MAX_RUN_ID);
    if (args.files && !(Array.isArray(args.files) && args.files.every(isObject))) {
      throw new Error('files must be a list of { name, data }, with data in base64.');
    }
    if (args.context !== undefined && !(isObject(args.context) && JSON.stringify(args.context).length <= MAX_CONTEXT)) {
      throw new Error(`context must be a JSON object of at most ${MAX_CONTEXT} characters.`);
    }
    if (args.eval !== undefined) checkEval(args.eval);
    if (args.chat) checkChat(args.chat);
    readLimits(args.limits);
    return args;
  } catch (error) {
    throw new PerdureError('invalid_input', messageOf(error));
  }
}

function checkEval(mark: EvalMark): void {
  checkOptions('eval', mark, 'id try source asSource');
  checkName('eval.id', mark.id);
  if (mark.source !== undefined) checkName('eval.source', mark.source, MAX_RUN_ID);
  if (mark.try !== undefined && mark.try !== (mark.try | 0)) throw new Error('eval.try must be a whole number.');
}

/** A front end's tools and context travel in the workflow's arguments, whose size Temporal limits. */
const MAX_CHAT = 200_000;
const MAX_FRONT_END_TOOLS = 64;

function checkChat(chat: ChatOptions): void {
  checkOptions('chat', chat, 'message replaces tools context');
  const { message, replaces = 1, tools = [], context = '' } = chat;
  if (message !== undefined) checkName('chat.message', message);
  if (!Number.isSafeInteger(replaces) || replaces < 1) throw new Error("chat.replaces must be a run's position.");
  if (typeof context !== 'string') throw new Error("The front end's context must be text.");
  if (!Array.isArray(tools) || tools.length > MAX_FRONT_END_TOOLS) {
    throw new Error(`A front end may offer a list of at most ${MAX_FRONT_END_TOOLS} tools.`);
  }
  if (JSON.stringify(chat).length > MAX_CHAT) {
    throw new Error(`The front end's tools and context may have at most ${MAX_CHAT} characters together.`);
  }
  for (const [index, tool] of tools.entries()) {
    checkOptions("A front end's tool", tool, 'name description input');
    const { name, description, input } = tool;
    const what = `The front end's tool ${JSON.stringify(name)}`;
    if (typeof name !== 'string' || !/^[a-zA-Z_][\w-]{0,63}$/.test(name)) {
      throw new Error(`${what} needs a name of up to 64 letters, digits, _ and -, that starts with a letter or _.`);
    }
    if (tools.findIndex((other) => other.name === name) < index) throw new Error(`${what} is listed twice.`);
    if (typeof description !== 'string' || !isObject(input) || input.type !== 'object') {
      throw new Error(`${what} needs a description, and the JSON Schema of an object as its parameters.`);
    }
  }
}

/** Returns the input as the agent's schema gives it back. */
export async function readInput(agent: AgentDefinition | undefined, input: Json | undefined): Promise<unknown> {
  if (!isObject(input) && !(typeof input === 'string' && input.trim())) {
    throw new PerdureError('invalid_input', 'The input must be text that is not blank, or a JSON object.');
  }
  if (!agent?.input) return input;
  const checked = await check(agent.input, input);
  if (checked.problem === undefined) return checked.value;
  throw new PerdureError('invalid_input', `The input does not fit the agent "${agent.id}": ${checked.problem}`);
}
