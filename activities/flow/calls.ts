// Turns what a flow's function has asked for into calls, like those of a model's reply.
import { type AgentDefinition } from '../../agents/agent.ts';
import { jsonSchemaOf, type Schema } from '../../agents/schema.ts';
import type { Call, FlowCall, NewEvent } from '../../core/events.ts';
import { preview } from '../../core/ref.ts';
import { parsedFrom } from '../../engine/approved.ts';
import { requireAgent } from '../../engine/catalog.ts';
import { type Asked, hashOf } from '../../engine/flow/instance.ts';
import { readInput } from '../../engine/runs/checks.ts';
import { safeMessage, withoutContext } from '../../engine/secrets.ts';
import { type AgentTool, checkInput, takesObject } from '../../engine/toolset.ts';
import { isObject, type Json, present } from '../../util/json.ts';
import { untilStopped } from '../attempt.ts';
import { type RunContext } from '../context.ts';
import { Checker } from '../guards/checker.ts';
import { guardsOf } from '../guards/list.ts';
import { checkCall } from '../guards/reply.ts';
import { howToRun, newCallId } from '../model/reply.ts';

/** A flow may have hundreds of open calls in its state, so a value of more bytes than this goes to the store. */
const MAX_INLINE = 1024;

type Named = Pick<Call, 'id' | 'name'>;
type How = Partial<Call> & Pick<FlowCall, 'until' | 'timeout' | 'unlisted'>;

/** `verdicts` are those of the guards of the agents above the flow. */
export async function callsFor(context: RunContext, all: Asked[]): Promise<{ calls: Call[]; verdicts: NewEvent[] }> {
  const guards = await guardsOf(context);
  return untilStopped(context, async (stopped) => {
    const checker = new Checker(context, guards, stopped);
    const calls: Call[] = [];
    for (const asked of all) calls.push(await callFor(context, checker, asked));
    return { calls, verdicts: checker.verdicts };
  });
}

async function callFor(context: RunContext, checker: Checker, asked: Asked): Promise<Call> {
  const { request, place, doubt, key, reason } = asked;
  const named = { id: newCallId(), name: request.name };
  const { until, timeout, unlisted, ...how } = await howToAsk(context, checker, named, asked).catch(
    (error: unknown): How => {
      if (checker.wasCutShort) throw error;
      return { input: {}, problem: preview(withoutContext(context, safeMessage(error, context.agent)), 800) };
    },
  );
  const step = request.kind === 'step' || undefined;
  const flow = { place, hash: hashOf(request), ...present({ step, key, reason, until, timeout, unlisted }) };
  const input = how.input ?? context.stash.keep(request.input, MAX_INLINE);
  return { ...named, ...how, input, parallel: true, flow, ...(doubt && { doubt }) };
}

/** Throws why the call is invalid, which the function then gets as a `CallError`. */
async function howToAsk(context: RunContext, checker: Checker, named: Named, { request }: Asked): Promise<How> {
  const keep = (value: Json) => context.stash.keep(value, MAX_INLINE, 'The input');
  const input = keep(request.input);
  const described = (schema?: Schema) => schema && { schema: keep(jsonSchemaOf(schema)) };
  switch (request.kind) {
    case 'sleep':
      // An eval does not wait for days to pass.
      return {
        via: 'sleep',
        until: context.run.eval === null ? request.wakeAt(Date.now()) : Date.now(),
        readOnly: true,
      };
    case 'waitFor':
      return { via: 'provide', timeout: request.timeout, readOnly: true };
    case 'ask':
      return { input, via: 'caller', timeout: request.timeout, readOnly: true, ...described(request.schema) };
    case 'agent': {
      const { agent, unlisted } = await findAgent(context, request.agent);
      await readInput(agent, request.input);
      const tool = { name: agent.id, agent: agent.id, ...(takesObject(agent) && { input: agent.input }) };
      const given = takesObject(agent) ? request.input : { task: request.input };
      const { parsed: _, ...how } = await howToCall(context, checker, named, tool, given);
      return { ...how, unlisted };
    }
    default: {
      const how = await howToCall(context, checker, named, request.tool, request.input);
      // A run pins no definitions for a flow, so a form that edits the input gets its schema from the call.
      return { ...how, ...(how.approval && described(request.tool.input)) };
    }
  }
}

async function howToCall(
  context: RunContext,
  checker: Checker,
  named: Named,
  tool: AgentTool,
  given: Json,
): Promise<How> {
  if (!isObject(given)) throw new TypeError('The input must be an object.');
  const checked = await checkInput(tool, given);
  if (checked.problem !== undefined) throw new TypeError(`Invalid input: ${checked.problem}`);
  const allowed = await checkCall(checker, named, tool, { input: given, value: checked.value });
  if (allowed.blocked !== undefined) throw new Error(allowed.blocked);

  const { input, value } = allowed.value;
  const parsed = parsedFrom(input, value);
  const keep = (json: Json) => context.stash.keep(json, MAX_INLINE, 'The input');
  // A step's own activity also continues the flow's function, so a local activity would save nothing.
  const how = await howToRun(context, { ...tool, quick: false }, value, { id: named.id, place: 0 });
  return { ...how, input: keep(input), ...(parsed !== undefined && { parsed: keep(parsed) }) };
}

/** `unlisted` is set if workers cannot find the agent by its id, and have to get it from the flow's function. */
async function findAgent({ worker, run }: RunContext, given: AgentDefinition | string) {
  if (worker.store.runs.stateOf(run).limits.depth === 0) throw new Error('Subagents cannot be nested any deeper.');
  if (typeof given === 'string') return { agent: await requireAgent(worker.catalog, given) };
  if ((await worker.catalog.find(given.id).catch(() => undefined)) === given) return { agent: given };
  return { agent: given, unlisted: true };
}
