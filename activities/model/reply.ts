// Checks a model's reply, and works out how the workflow is to run each of its calls.
import { randomBytes } from 'node:crypto';
import type { ModelReply, ModelRequest, WrittenCall } from '../../agents/adapter.ts';
import { type AgentDefinition, listedTurns } from '../../agents/agent.ts';
import { needsApproval } from '../../agents/approval.ts';
import { withCall } from '../../agents/call.ts';
import { withCode } from '../../agents/errors.ts';
import { answerSchemaOf, check, jsonSchemaOf, type Schema, unwrapAnswer } from '../../agents/schema.ts';
import { isIdempotent, targetOf } from '../../agents/tool.ts';
import type { Call } from '../../core/call-types.ts';
import { FIND_TOOLS, unwrap, USE_TOOL } from '../../core/conversation/tool-search.ts';
import type { NewEvent, Of } from '../../core/events.ts';
import type { Failure } from '../../core/failure.ts';
import { preview } from '../../core/ref.ts';
import { parsedFrom } from '../../engine/approved.ts';
import { redact, safeMessage, withoutContext } from '../../engine/secrets.ts';
import { type AgentTool, checkInput } from '../../engine/toolset.ts';
import { INLINE } from '../../store/blobs.ts';
import { isObject, type Json, type JsonObject, parseAnswer, parseJson, toJson } from '../../util/json.ts';
import { ruleFor } from '../approval.ts';
import { callInfoOf, type RunContext } from '../context.ts';
import type { Checker } from '../guards/checker.ts';
import { type Arguments, checkAsked } from '../guards/reply.ts';
import { howToTransfer, whyNoTransfer } from './transfer.ts';

/** One reply's calls have to fit in a Temporal payload. */
const MAX_CALLS = 1000;
/** Once a reply's arguments pass this many bytes, the rest go to the store by reference unless they are short. */
const MAX_INLINE = 400_000;
/** The results of early and of quick calls share a payload too, so any past this number run as ordinary activities. */
export const MAX_SHARED_RESULTS = 64;

type Verdicts = Pick<Of<NewEvent, 'model_replied'>, 'calls' | 'output' | 'fault' | 'paused'> & { thoughts: string[] };
/** The request that the reply answers, and what is needed to check its calls. */
export type Asked = {
  request: ModelRequest;
  toolset: Map<string, AgentTool>;
  /** Says why a call could repeat an effect, if it could. */
  doubtAbout: (call: Call) => Call['doubt'];
  /** Unset in a replay, whose calls have been through the guards. */
  checker?: Checker;
  /** Reads the calls in place of a new `CallReader`, having read some of them while they streamed. */
  early?: { read(calls: WrittenCall[]): Promise<CallReader> };
};
type Named = Pick<Call, 'id' | 'name' | 'wrapped'>;

/**
 * Call ids are random and made in an activity. One from the workflow would repeat after a reset, and one from the model
 * can repeat at any time.
 */
export const newCallId = () => `call_${randomBytes(12).toString('hex')}`;

const faulty = (code: Failure['code'], message: string) => ({ calls: [], thoughts: [], fault: { code, message } });

/** Throws only if the run stops during a guard. So the reply's usage is recorded even if a rule of the agent throws. */
export function readReply(context: RunContext, asked: Asked, reply: ModelReply): Promise<Verdicts> {
  return verdictsOn(context, asked, reply).catch((error: unknown) => {
    if (asked.checker?.wasCutShort) throw error;
    return faulty('hook_error', withoutContext(context, safeMessage(error, context.agent)));
  });
}

async function verdictsOn(context: RunContext, asked: Asked, reply: ModelReply): Promise<Verdicts> {
  if (reply.stop === 'refusal') return faulty('model_refused', `The model refused. ${preview(reply.text, 500)}`.trim());
  if (reply.calls.length > MAX_CALLS) return faulty('model_error', `A reply may have at most ${MAX_CALLS} tool calls.`);

  const isCut = reply.stop === 'length' || reply.calls.some(({ cut }) => cut);
  const cutOff = isCut
    ? faulty('model_error', 'The reply was cut off at the limit of output tokens (maxTokens).')
    : undefined;
  if (reply.calls.length > 0) {
    const { calls, thoughts } = await readCalls(context, asked, reply);
    return { ...cutOff, calls, thoughts };
  }
  if (cutOff) return cutOff;
  if (reply.stop === 'pause') return { calls: [], thoughts: [], paused: true };

  const { output } = asked.request;
  if (!output) return { calls: [], thoughts: [] };
  const answer = await readAnswer(context.agent, output, reply.text);
  if ('problem' in answer) return faulty('invalid_output', `The answer does not fit its schema: ${answer.problem}.`);
  return { calls: [], thoughts: [], output: context.stash.keep(answer.output, INLINE.public) };
}

async function readCalls(context: RunContext, asked: Asked, { calls }: ModelReply): Promise<CallReader> {
  if (asked.early) return asked.early.read(calls);
  const reader = new CallReader(context, asked);
  for (const written of calls) await reader.read(written);
  return reader;
}

/** A call that may run. `input` is its arguments in full, and `ready` its tool with the value that it gets. */
type ValidCall = { call: Call; input: Json; ready: { tool: AgentTool; value: unknown } };

/** Checks the calls of one reply, in order. */
export class CallReader {
  readonly calls: Call[] = [];
  readonly valid: ValidCall[] = [];
  readonly thoughts: string[] = [];
  readonly #context: RunContext;
  readonly #asked: Asked;
  #inline = 0;

  constructor(context: RunContext, asked: Asked) {
    [this.#context, this.#asked] = [context, asked];
  }

  async read({ cut, ...written }: WrittenCall): Promise<void> {
    const context = this.#context;
    const { worker, run } = context;
    const { request, toolset, checker } = this.#asked;
    const { toolSearch, tools } = (await context.conversation()).definition;
    const isWrapper = toolSearch && written.name === USE_TOOL.name;
    const inner = isWrapper ? unwrap(parseJson(written.arguments)) : undefined;
    const { name, arguments: text } = inner ?? written;
    const input = parseJson(text.trim() || '{}');
    const call = { id: newCallId(), name: preview(name), ...(inner && { wrapped: true }) };
    const tool = toolset.get(name);
    const isListed = request.tools.some((listed) => listed.name === name);
    // A call guard sees only valid calls, so the arguments of any other call stay out of the log.
    const isUnseen = checker?.has('call');
    const refuse = (problem: string) =>
      isUnseen
        ? this.#refuse(call, {}, `Your arguments are not shown. ${problem}`)
        : this.#refuse(call, input, problem);
    const noTransfer = tool?.handoff && (await whyNoTransfer(context, tool.handoff, this.calls));

    if (cut) return refuse('This call was truncated at the limit of output tokens, and was not run. Make it shorter.');
    if (toolSearch && name === USE_TOOL.name)
      return refuse('It takes the "name" of another tool, and an object as "input".');
    if (!isListed && !(toolSearch && tools.some((pinned) => pinned.name === name))) {
      const names = request.tools.map((listed) => listed.name).join(', ') || 'none';
      const advice = toolSearch ? `Search with ${FIND_TOOLS.name}.` : `There are: ${names}`;
      return refuse(`There is no tool "${call.name}". ${advice}`);
    }
    if (!tool) return refuse(`The tool "${name}" is no longer available.`);
    if (!isObject(input))
      return refuse(`The arguments must be one JSON object${isUnseen ? '.' : `, not: ${preview(text)}`}`);
    if (noTransfer) return refuse(noTransfer);
    if (tool.agent && worker.store.runs.stateOf(run).limits.depth === 0)
      return refuse('Subagents cannot be nested any deeper.');

    const checked = await checkInput(tool, input);
    const hint = isListed ? '' : `. For its schema, give its name to ${FIND_TOOLS.name}.`;
    if (checked.problem !== undefined) return refuse(`Invalid arguments: ${checked.problem}${hint}`);
    const given = { input, value: checked.value };
    const allowed = checker
      ? await checkAsked(context, checker, call, tool, given)
      : { value: given, blocked: undefined };
    if (allowed.blocked !== undefined)
      return this.#refuse(call, {}, `This call was not run, and its arguments are left out. ${allowed.blocked}`);
    await withCode('hook_error', `A rule of the tool "${name}" threw`, () => this.#accept(call, tool, allowed.value));
  }

  async #accept(named: Named, tool: AgentTool, { value, ...asked }: Arguments): Promise<void> {
    const { doubtAbout, checker } = this.#asked;
    const parsed = parsedFrom(asked.input, value);
    const kept = this.#keep(asked.input);
    // A copy, since a tool that starts early may change the object that it is given.
    const input = tool.readOnly ? structuredClone(kept) : kept;
    const valid = { ...named, ...asked, input, ...(parsed !== undefined && { parsed: this.#keep(parsed) }) };
    const doubt = doubtAbout(valid);
    const how = await howToRun(this.#context, tool, value, { id: named.id, place: this.calls.length });
    // A local activity has no heartbeat, so a slow result guard would escape the time limit.
    if (how.via === 'quick' && checker?.has('result')) delete how.via;
    const startsAtOnce = how.via === 'quick' && how.parallel && !(doubt ?? how.approval ?? how.waitFor);
    const call = { ...valid, ...(doubt && { doubt }), ...how, ...(startsAtOnce && { askedAt: Date.now() }) };
    this.calls.push(call);
    if (tool.reasoning) this.thoughts.push(tool.reasoning(value));
    this.valid.push({ call, input: asked.input, ready: { tool, value } });
  }

  #refuse(call: Named, shown: Json | undefined, problem: string): void {
    const input = this.#keep(isObject(shown) ? shown : {});
    this.calls.push({ ...call, input, problem: preview(redact(problem, this.#context.agent), 800) });
  }

  #keep(value: Json): Json {
    const kept = this.#context.stash.keep(value, this.#inline < MAX_INLINE ? INLINE.public : 200);
    this.#inline += Buffer.byteLength(JSON.stringify(kept));
    return kept;
  }
}

/** How the workflow is to carry out a valid call. `place` is its index among the calls that are made together. */
export async function howToRun(
  context: RunContext,
  tool: AgentTool,
  input: unknown,
  { id, place }: { id: string; place: number },
): Promise<Partial<Call>> {
  const { agent } = context;
  if (tool.handoff) return howToTransfer(context, tool.handoff, input);
  const approval = await needsApproval(tool, input, withCall({ ...context.info }, callInfoOf(context, id)));
  const rule = await ruleFor(context, approval);
  const isQuick =
    tool.quick && tool.idempotent && !tool.readOnly && place < MAX_SHARED_RESULTS && context.run.eval === null;
  const own = tool.agent ? 'agent' : !tool.run && !targetOf(tool) ? 'caller' : isQuick ? 'quick' : undefined;
  const via = own ?? (targetOf(tool) && (tool.workflow ? 'workflow' : 'activity'));
  return {
    ...(via && { via }),
    ...(tool.agent && { agent: tool.agent }),
    ...(approval && { approval: true }),
    ...(rule && { rule }),
    ...(tool.readOnly && { readOnly: true }),
    ...(!tool.ordered && (own || isIdempotent(tool) || agent.parallel) && { parallel: true }),
    ...(tool.waitFor?.length && { waitFor: tool.waitFor }),
  };
}

async function readAnswer(agent: AgentDefinition, pinned: JsonObject, text: string) {
  const answer = parseAnswer(text);
  if (answer === undefined) return { problem: 'it has to be JSON and nothing else' };

  // The agent's own schema may have rules that JSON Schema lacks, so it is preferred while it matches the pinned one.
  const own = [agent, ...listedTurns(agent)].map(({ output }) => output);
  const isPinned = (schema?: Schema) => schema && JSON.stringify(answerSchemaOf(schema)) === JSON.stringify(pinned);
  const schema = own.find(isPinned) ?? unwrapAnswer(pinned);
  const isWrapped = jsonSchemaOf(schema).type !== 'object' && isObject(answer) && 'value' in answer;
  const checked = await check(schema, isWrapped ? answer.value : answer);
  if (checked.problem !== undefined) return { problem: checked.problem };
  return { output: toJson(checked.value) };
}
