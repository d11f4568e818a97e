// Turns what a flow's function has asked for into calls, like those of a model's reply.
import type { AgentDefinition } from '../../agents/agent.ts';
import { jsonSchemaOf, type Schema } from '../../agents/schema.ts';
import type { Call, FlowCall } from '../../core/call-types.ts';
import type { NewEvent } from '../../core/events.ts';
import { preview } from '../../core/ref.ts';
import { parsedFrom } from '../../engine/approved.ts';
import { requireAgent } from '../../engine/catalog.ts';
import { type Advance, type Asked, hashOf } from '../../engine/flow/instance.ts';
import { readInput } from '../../engine/runs/checks.ts';
import { safeMessage, withoutContext } from '../../engine/secrets.ts';
import { type AgentTool, checkInput, takesObject } from '../../engine/toolset.ts';
import { doubtOfUndone, type Undone } from '../../store/calls/doubts.ts';
import { isObject, type Json, present } from '../../util/json.ts';
import { untilStopped } from '../attempt.ts';
import type { RunContext } from '../context.ts';
import { Checker } from '../guards/checker.ts';
import { guardsOf } from '../guards/list.ts';
import { checkCall } from '../guards/reply.ts';
import { howToRun, newCallId } from '../model/reply.ts';

/**
 * A flow's open calls are part of its state, which has to fit in a Temporal payload. So a value of more bytes than this goes
 * to the store. Past `FEW_CALLS` open calls, the limit is about the size of a reference.
 */
const MAX_INLINE = { few: 1024, many: 350 };
const FEW_CALLS = 50;
/** One `flow_advanced` has to fit in a payload too. Once its calls take this many bytes, the rest are left for the next. */
const MAX_EVENT = 600_000;

type Named = Pick<Call, 'id' | 'name'>;
/** Gives the value, or a reference to it if it is large. */
type Keep = (value: Json) => Json;
type How = Partial<Call> & Pick<FlowCall, 'until' | 'timeout' | 'unlisted'>;

/** `verdicts` are those of the guards of the agents above the flow. */
export async function callsFor(
  context: RunContext,
  { asked: all, open }: Advance,
): Promise<{ calls: Call[]; verdicts: NewEvent[] }> {
  const inline = open + all.length > FEW_CALLS ? MAX_INLINE.many : MAX_INLINE.few;
  const keep: Keep = (value) => context.stash.keep(value, inline, 'The input');
  const guards = await guardsOf(context);
  const undone = await undoneIn(context);
  return untilStopped(context, async (stopped) => {
    const checker = new Checker(context, guards, stopped);
    const calls: Call[] = [];
    let bytes = 0;
    for (const asked of all) {
      if (bytes > MAX_EVENT) break;
      calls.push(await callFor(context, checker, keep, withDoubt(asked, undone)));
      bytes += Buffer.byteLength(JSON.stringify(calls.at(-1)));
    }
    return { calls, verdicts: checker.verdicts };
  });
}

/** Only a run that was reset, or a retry, can ask again for a call that a reset undid. */
async function undoneIn({ worker: { store }, run }: RunContext): Promise<Undone[]> {
  const { undone, isRetry } = store.runs.stateOf(run);
  return undone || isRetry ? store.doubts.undoneIn(run) : [];
}

function withDoubt(asked: Asked, undone: Undone[]): Asked {
  if (undone.length === 0) return asked;
  return { ...doubtOfUndone(undone, { place: asked.place, hash: hashOf(asked.request) }), ...asked };
}

async function callFor(context: RunContext, checker: Checker, keep: Keep, asked: Asked): Promise<Call> {
  const { request, place, doubt, key, reason } = asked;
  const named = { id: newCallId(), name: request.name };
  const { until, timeout, unlisted, ...how } = await howToAsk(context, checker, keep, named, asked).catch(
    (error: unknown): How => {
      if (checker.wasCutShort) throw error;
      return { input: {}, problem: preview(withoutContext(context, safeMessage(error, context.agent)), 800) };
    },
  );
  const step = request.kind === 'step' || undefined;
  const flow = { place, hash: hashOf(request), ...present({ step, key, reason, until, timeout, unlisted }) };
  const input = how.input ?? keep(request.input);
  return { ...named, ...how, input, parallel: true, flow, ...(doubt && { doubt }) };
}

/** Throws why the call is invalid, which the function then gets as a `CallError`. */
async function howToAsk(
  context: RunContext,
  checker: Checker,
  keep: Keep,
  named: Named,
  { request }: Asked,
): Promise<How> {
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
      const { parsed: _, ...how } = await howToCall(context, checker, keep, named, tool, given);
      return { ...how, unlisted };
    }
    default: {
      const how = await howToCall(context, checker, keep, named, request.tool, request.input);
      // A flow's log has no tool definitions, so the call carries the schema for an approver's edit.
      return { ...how, ...(how.approval && described(request.tool.input)) };
    }
  }
}

async function howToCall(
  context: RunContext,
  checker: Checker,
  keep: Keep,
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
  // A step's own activity also hands its result to the function, so a local activity would save nothing.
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
