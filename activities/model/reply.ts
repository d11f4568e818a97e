// Checks a model's reply, and works out how the workflow is to run each of its calls.
import { randomBytes } from 'node:crypto';
import type { ModelReply, ModelRequest } from '../../agents/adapter.ts';
import { type AgentDefinition, listedTurns } from '../../agents/agent.ts';
import { needsApproval } from '../../agents/approval.ts';
import { withCall } from '../../agents/call.ts';
import { withCode } from '../../agents/errors.ts';
import { answerSchemaOf, check, jsonSchemaOf, type Schema, unwrapAnswer } from '../../agents/schema.ts';
import { isIdempotent } from '../../agents/tool.ts';
import { FIND_TOOLS, unwrap, USE_TOOL } from '../../core/conversation/tool-search.ts';
import type { Call, Failure, NewEvent, Of } from '../../core/events.ts';
import { preview } from '../../core/ref.ts';
import { parsedFrom } from '../../engine/approved.ts';
import { redact, safeMessage } from '../../engine/secrets.ts';
import { type AgentTool, checkInput } from '../../engine/toolset.ts';
import { INLINE } from '../../store/blobs.ts';
import { isObject, type Json, type JsonObject, parseAnswer, parseJson, toJson } from '../../util/json.ts';
import { ruleFor } from '../approval.ts';
import { callInfoOf, type RunContext, withoutContext } from '../context.ts';
import type { Checker } from '../guards/checker.ts';
import { checkAsked } from '../guards/reply.ts';
import { howToTransfer, whyNoTransfer } from './transfer.ts';

/** One reply's calls have to fit in a Temporal payload. */
const MAX_CALLS = 1000;
/** Once a reply's arguments pass this many bytes, the rest go to the store by reference unless they are short. */
const MAX_INLINE = 400_000;
/** The results of quick calls share a payload too, so any past this number run as ordinary activities. */
const MAX_QUICK_CALLS = 64;

type Verdicts = Pick<Of<NewEvent, 'model_replied'>, 'calls' | 'output' | 'fault' | 'paused'> & { thoughts: string[] };
/** The request that the reply answers, and what is needed to check its calls. */
type Asked = {
  request: ModelRequest;
  toolset: Map<string, AgentTool>;
  /** Says why a call could repeat an effect, if it could. */
  doubtAbout: (call: Call) => Call['doubt'];
  /** Unset in a replay, whose calls have been through the guards. */
  checker?: Checker;
};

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
  if (reply.calls.length > 0) return { ...cutOff, ...(await readCalls(context, asked, reply)) };
  if (cutOff) return cutOff;
  if (reply.stop === 'pause') return { calls: [], thoughts: [], paused: true };

  const { output } = asked.request;
  if (!output) return { calls: [], thoughts: [] };
  const answer = await readAnswer(context.agent, output, reply.text);
  if ('problem' in answer) return faulty('invalid_output', `The answer does not fit its schema: ${answer.problem}.`);
  return { calls: [], thoughts: [], output: context.stash.keep(answer.output, INLINE.public) };
}

async function readCalls(context: RunContext, { request, toolset, doubtAbout, checker }: Asked, reply: ModelReply) {
  const { worker, run, agent, stash } = context;
  const { toolSearch, tools } = (await context.conversation()).definition;
  const listed = request.tools.map(({ name }) => name);
  const offered = new Set(toolSearch ? [...listed, ...tools.map(({ name }) => name)] : listed);
  const advice = toolSearch ? `Search with ${FIND_TOOLS.name}.` : `There are: ${listed.join(', ') || 'none'}`;
  const calls: Call[] = [];
  const thoughts: string[] = [];
  let inline = 0;
  function keep(value: Json): Json {
    const kept = stash.keep(value, inline < MAX_INLINE ? INLINE.public : 200);
    inline += Buffer.byteLength(JSON.stringify(kept));
    return kept;
  }

  for (const { cut, ...written } of reply.calls) {
    const isWrapper = toolSearch && written.name === USE_TOOL.name;
    const inner = isWrapper ? unwrap(parseJson(written.arguments)) : undefined;
    const { name, arguments: text } = inner ?? written;
    const input = parseJson(text.trim() || '{}');
    const call = {
      id: newCallId(),
      name: preview(name),
      ...(inner && { wrapped: true }),
    };
    const tool = toolset.get(name);
    const refuseWith = (shown: Json | undefined, problem: string) =>
      calls.push({ ...call, input: keep(isObject(shown) ? shown : {}), problem: preview(redact(problem, agent), 800) });
    // A call guard sees only valid calls, so the arguments of any other call stay out of the log.
    const isUnseen = checker?.has('call');
    const refuse = (problem: string) =>
      isUnseen ? refuseWith({}, `Your arguments are not shown. ${problem}`) : refuseWith(input, problem);
    const noTransfer = tool?.handoff && (await whyNoTransfer(context, tool.handoff, calls));

    if (cut) refuse('This call was truncated at the limit of output tokens, and was not run. Make it shorter.');
    else if (toolSearch && name === USE_TOOL.name)
      refuse('It takes the "name" of another tool, and an object as "input".');
    else if (!offered.has(name)) refuse(`There is no tool "${call.name}". ${advice}`);
    else if (!tool) refuse(`The tool "${name}" is no longer available.`);
    else if (!isObject(input))
      refuse(`The arguments must be one JSON object${isUnseen ? '.' : `, not: ${preview(text)}`}`);
    else if (noTransfer) refuse(noTransfer);
    else if (tool.agent && worker.store.runs.stateOf(run).limits.depth === 0)
      refuse('Subagents cannot be nested any deeper.');
    else {
      const checked = await checkInput(tool, input);
      const hint = listed.includes(name) ? '' : `. For its schema, give its name to ${FIND_TOOLS.name}.`;
      if (checked.problem !== undefined) refuse(`Invalid arguments: ${checked.problem}${hint}`);
      else {
        const given = { input, value: checked.value };
        const allowed = checker
          ? await checkAsked(context, checker, call, tool, given)
          : { value: given, blocked: undefined };
        if (allowed.blocked !== undefined) {
          refuseWith({}, `This call was not run, and its arguments are left out. ${allowed.blocked}`);
          continue;
        }
        const { value, ...asked } = allowed.value;
        await withCode('hook_error', `A rule of the tool "${name}" threw`, async () => {
          const parsed = parsedFrom(asked.input, value);
          const valid = {
            ...call,
            ...asked,
            input: keep(asked.input),
            ...(parsed !== undefined && { parsed: keep(parsed) }),
          };
          const doubt = doubtAbout(valid);
          const how = await howToRun(context, tool, value, { id: call.id, place: calls.length });
          // A local activity has no heartbeat, so a slow result guard would escape the time limit.
          if (how.via === 'quick' && checker?.has('result')) delete how.via;
          const startsAtOnce = how.via === 'quick' && how.parallel && !(doubt ?? how.approval ?? how.waitFor);
          calls.push({ ...valid, ...(doubt && { doubt }), ...how, ...(startsAtOnce && { askedAt: Date.now() }) });
          if (tool.reasoning) thoughts.push(tool.reasoning(value));
        });
      }
    }
  }
  return { calls, thoughts };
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
  const isQuick = tool.quick && isIdempotent(tool) && place < MAX_QUICK_CALLS;
  const via = tool.agent ? 'agent' : !tool.run ? 'caller' : isQuick ? 'quick' : undefined;
  return {
    ...(via && { via }),
    ...(tool.agent && { agent: tool.agent }),
    ...(approval && { approval: true }),
    ...(rule && { rule }),
    ...(tool.readOnly && { readOnly: true }),
    ...(!tool.ordered && (via || isIdempotent(tool) || agent.parallel) && { parallel: true }),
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
