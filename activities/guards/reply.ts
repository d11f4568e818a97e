// The guards on a model's reply, and on the calls that it asks for.
import { isDeepStrictEqual } from 'node:util';
import type { ModelReply } from '../../agents/adapter.ts';
import type { Call } from '../../core/call-types.ts';
import { unwrap, USE_TOOL } from '../../core/conversation/tool-search.ts';
import { type Filter, filterJson, filterOf } from '../../engine/guard-text.ts';
import { type AgentTool, checkInput, takesObject } from '../../engine/toolset.ts';
import { isObject, type Json, type JsonObject, parseAnswer, parseJson, stringsIn, toJson } from '../../util/json.ts';
import type { RunContext } from '../context.ts';
import type { Checker, Outcome } from './checker.ts';
import { checkSent } from './input.ts';
import { guardsBy } from './list.ts';

/** Ids, names of types and signatures, which say nothing to a reader. */
const OPAQUE = /^(?=.*[a-z])[\w+/=.-]*$/i;

/** `isThought` says whether a tool's arguments are shown as reasoning. */
export function checkReply(checker: Checker, given: ModelReply, isThought: (tool: string) => boolean) {
  return checker.check('reply', given, async (reply, guard, ask) => {
    const filter = filterOf(guard, 'reply', ask);
    const checked = { ...reply, text: await filterText(filter, reply.text), calls: [] as ModelReply['calls'] };
    checked.reasoning = await filter(reply.reasoning);
    for (const call of reply.calls) checked.calls.push(await filterThought(filter, call, isThought));

    // What hosted tools did, and the native form, may hold more than the text does. Neither can be edited, so they
    // go if the guard would change them.
    const hosted = toJson([...(reply.hostedCalls ?? []), ...(reply.sources ?? [])]) as Json[];
    const isHostedClean = hosted.length === 0 || isDeepStrictEqual(await filterJson(filter, hosted), hosted);
    const rest = onlyInNative(reply, hosted);
    if ((await filter(rest)) === rest && isHostedClean && isDeepStrictEqual(checked, reply)) return reply;
    return { ...checked, native: undefined, ...(!isHostedClean && { hostedCalls: undefined, sources: undefined }) };
  });
}

/** Checks the call's arguments if they are shown as reasoning, also where the call comes through `use_tool`. */
async function filterThought(filter: Filter, call: ModelReply['calls'][number], isThought: (tool: string) => boolean) {
  const inner = call.name === USE_TOOL.name ? unwrap(parseJson(call.arguments)) : undefined;
  const { name, arguments: given } = inner ?? call;
  const input = isThought(name) ? await filterText(filter, given) : given;
  return input === given ? call : { ...call, arguments: inner ? JSON.stringify({ name, input }) : input };
}

/** The text that the native form has, and the rest of the reply does not. */
function onlyInNative({ text, reasoning, calls, native = null }: ModelReply, hosted: Json): string {
  const inputs = calls.map((call) => [call.arguments, parseJson(call.arguments) ?? null]);
  const seen = [...stringsIn([text, reasoning, inputs, hosted])].join('\n');
  return [...new Set(stringsIn(native))].filter((one) => !OPAQUE.test(one) && !seen.includes(one)).join('\n');
}

/** A typed answer is checked as the value that it stands for, since JSON can spell any character as an escape. */
async function filterText(filter: Filter, text: string): Promise<string> {
  const value = parseAnswer(text);
  if (typeof value !== 'object' || value === null) return filter(text);
  const checked = await filterJson(filter, value);
  if (!isDeepStrictEqual(checked, value)) return JSON.stringify(checked);
  // Parsing drops the first of two equal keys and rounds a long number, so the text may say more than its value does.
  return text.replace(/\s/g, '') === JSON.stringify(value).replace(/\s/g, '') ? text : filter(text);
}

type Named = Pick<Call, 'id' | 'name'>;

/** A call's arguments, and what its tool's schema makes of them. */
export type Arguments = { input: JsonObject; value: unknown };

/**
 * A call of a subagent is also checked by that agent's input guards. The subagent would apply them itself, but by then
 * its input would be in its parent's log and history.
 */
export async function checkAsked(
  context: RunContext,
  own: Checker,
  call: Named,
  tool: AgentTool,
  given: Arguments,
): Promise<Outcome<Arguments & { checked?: true }>> {
  const allowed = await checkCall(own, call, tool, given);
  const child = tool.agent === undefined ? undefined : await context.worker.catalog.find(tool.agent);
  if (allowed.blocked !== undefined || !child) return allowed;
  const checker = own.forSubagent(await guardsBy(context, child));
  if (!checker.has('input')) return allowed;

  const { input: asked } = allowed.value;
  const sent = await checkSent(checker, { input: takesObject(child) ? asked : (asked.task ?? null) }, call.id);
  if (sent.blocked !== undefined) return sent;
  const input = takesObject(child) ? sent.value.input : { ...asked, task: sent.value.input };
  const valid = await checkInput(tool, input);
  if (valid.problem !== undefined || !isObject(input))
    return { blocked: `A guard changed the input, which no longer fits ${call.name}.` };
  return { value: { input, value: valid.value, checked: true } };
}

export function checkCall(
  checker: Checker,
  call: Named,
  tool: AgentTool,
  given: Arguments,
): Promise<Outcome<Arguments>> {
  return checker.check(
    'call',
    given,
    async (valid, guard, ask) => {
      const shown = () => ({ name: call.name, input: structuredClone(valid.input), parsed: toJson(valid.value) });
      const verdict = await ask(valid.input, (run) => guard.call!(shown(), run));
      const input: Json = verdict === undefined ? valid.input : toJson(verdict);
      if (isDeepStrictEqual(input, valid.input)) return valid;
      if (!isObject(input)) throw new TypeError('It returned neither nothing, nor arguments, nor block(reason).');
      const { value, problem } = (await checkInput(tool, input)) as { value?: unknown; problem?: string };
      if (problem !== undefined) throw new TypeError(`Its replacement does not fit ${call.name}: ${problem}`);
      return { input, value };
    },
    call.id,
  );
}
