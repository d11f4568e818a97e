// Replays a recorded run against the current agent. What came from outside (replies, results, people's decisions) is
// taken as recorded. What the agent's code or the engine decided is worked out again, and compared.
import { bind, heldBy, type RunContext, type WorkerContext } from '../../activities/context.ts';
import { guardTraits } from '../../activities/guards/list.ts';
import { handedOff } from '../../activities/handoff.ts';
import { readReply } from '../../activities/model/reply.ts';
import { definitionOf } from '../../activities/open/definition.ts';
import { limitsFor } from '../../activities/open/pin.ts';
import { Unresolved } from '../../activities/resolve.ts';
import { nextTurn } from '../../activities/turn.ts';
import type { ModelReply } from '../../agents/adapter.ts';
import { type AgentDefinition, historyWindowOf, modelsFor } from '../../agents/agent.ts';
import { needsApproval } from '../../agents/approval.ts';
import { readContext } from '../../agents/context.ts';
import { PerdureError } from '../../agents/errors.ts';
import { modelName } from '../../agents/model.ts';
import { isToolkit } from '../../agents/tool.ts';
import type { RecordedRun } from '../../client/direct/recording.ts';
import type { Call } from '../../core/call-types.ts';
import { type Conversation, emptyConversation, extend } from '../../core/conversation/fold.ts';
import { decide } from '../../core/decide.ts';
import type { Definition } from '../../core/definition.ts';
import type { NewEvent, Of, RunEvent, StampedEvent } from '../../core/events.ts';
import { evolve } from '../../core/evolve.ts';
import { initialState, type State } from '../../core/state.ts';
import type { Catalog } from '../../engine/catalog.ts';
import { requestOf } from '../../engine/conversation/request.ts';
import { withAgent } from '../../engine/flow/catalog.ts';
import { frontEndToolsIn, withFrontEnd } from '../../engine/front-end.ts';
import { readInput } from '../../engine/runs/checks.ts';
import { checkInput, toolkitsOf, toolsOf } from '../../engine/toolset.ts';
import { Inline } from '../../store/blobs.ts';
import { messageOf } from '../../util/errors.ts';
import type { Json } from '../../util/json.ts';
import { type Difference, type Expect, type Ignorable, isSame, needs } from './difference.ts';
import { FlowReplay } from './flow.ts';

/** A run being replayed, as it is before the current event. */
type Rerun = Omit<RunContext, 'conversation'> & {
  recorded: RecordedRun;
  state: State;
  conversation: Conversation;
  expect: Expect;
};

const contextOf = (fold: Rerun): RunContext => ({ ...fold, conversation: async () => fold.conversation });

/**
 * `base` has a scratch store. Gives the first difference, if there is one. `catalogs` has the catalog of each subagent by
 * its run's id, since a flow may call agents that the config lacks. This adds those of the run's own subagents.
 */
export async function rerun(
  base: WorkerContext,
  recorded: RecordedRun,
  ignore: Ignorable[],
  catalogs: Map<string, Catalog>,
) {
  const worker = { ...base, catalog: catalogs.get(recorded.id) ?? base.catalog };
  const { id, user, session, tenant, runContext: context } = recorded;
  const found = await worker.catalog.find(recorded.agent);
  const gone = { run: id, step: 0, what: 'The agent is gone', recorded: recorded.agent, current: undefined };
  if (!found) return { kind: 'agent', ...gone } satisfies Difference;

  const [started] = recorded.events;
  const wasFlow = started?.type === 'run_started' && started.traits.flow;
  if (started?.type === 'run_started' && Boolean(wasFlow) !== Boolean(found.flow)) {
    const [was, now] = wasFlow ? ['a flow', 'an agent'] : ['an agent', 'a flow'];
    return {
      kind: 'agent',
      ...gone,
      what: `"${found.id}" is of another kind`,
      recorded: was,
      current: now,
    } satisfies Difference;
  }

  let step = 0;
  let first: Difference | undefined;
  const row = await worker.store.runs.enqueue(crypto.randomUUID(), id, { agent: found.id, tenant, context });
  const bound = await bind(worker, { ...row, id, user: user ?? null, session: session ?? null }, found).catch(
    (error: unknown) => (error instanceof Unresolved ? error : Promise.reject(error)),
  );
  if (bound instanceof Unresolved)
    return {
      kind: 'course',
      run: id,
      step,
      what: 'The run would wait',
      recorded: 'It went on.',
      current: bound.message,
    } satisfies Difference;
  const fold: Rerun = {
    ...bound,
    recorded,
    agent: await withoutLookups(worker, bound.agent),
    // A recording holds its large values inline.
    stash: new Inline(),
    state: initialState(id),
    conversation: extend(emptyConversation(), recorded.context),
    expect(kind, what, was, now) {
      if (ignore.some((ignored) => ignored === kind) || isSame(was, now)) return;
      first ??= { kind, run: id, step, what, recorded: was, current: now };
    },
  };

  const flow = wasFlow ? new FlowReplay(contextOf(fold), recorded, fold.expect) : undefined;
  for (const event of recorded.events) {
    if (event.type === 'step_started') step = event.step;
    const changes = await redo(fold, event).catch((error: unknown) => {
      if (!(error instanceof PerdureError)) throw error;
      fold.expect(
        error.code === 'invalid_input' ? 'input' : 'course',
        'The run would fail',
        'It went on.',
        messageOf(error),
      );
    });
    if (!first) await flow?.follow(event, fold.state);
    if (first) return first;
    if (event.type === 'tool_started' && event.child) {
      const called = flow?.agentOf(event.call);
      const isListed = !called || called === (await worker.catalog.find(called.id));
      catalogs.set(event.child, isListed ? worker.catalog : withAgent(worker.catalog, called));
    }
    const current = { ...event, ...changes } as RunEvent;
    fold.state = evolve(fold.state, current as StampedEvent);
    if (!flow) fold.conversation = extend(fold.conversation, [current]);
    if (event.type === 'run_started') fold.run = worker.store.runs.withState(fold.run, fold.state);
  }
  return undefined;
}

/** What a toolkit looks up for a turn, such as knowledge, is in the recording and must not be looked up again. */
async function withoutLookups(worker: WorkerContext, agent: AgentDefinition): Promise<AgentDefinition> {
  const toolkits = (await toolkitsOf(worker, agent)).map((toolkit) => ({ ...toolkit, context: undefined }));
  const tools = [...(agent.tools ?? []).filter((item) => !isToolkit(item)), ...toolkits];
  return { ...agent, tools, knowledge: undefined, userMemory: undefined };
}

/** Gives the fields of the event as they would be now. */
async function redo(fold: Rerun, event: RunEvent): Promise<Partial<NewEvent> | void> {
  switch (event.type) {
    case 'run_started':
      return start(fold, event);
    case 'turn_started':
    case 'turns_ended':
      return turn(fold, event);
    case 'handed_off':
      return handOff(fold, event);
    case 'model_replied':
      return reply(fold, event);
    case 'approval_granted':
      return event.input === undefined || fold.state.flow ? undefined : edit(fold, event.call, event.input);
    default: {
      const decided = decisionIn(event);
      // What a flow does as it winds down depends on which tasks were running, and the log does not say.
      if (!decided || fold.state.flow?.end || fold.state.flow?.stop) return;
      const [next] = decide(fold.state, event.at, true);
      const otherwise = next?.type === 'tool_finished' ? `give up ${next.name}` : 'wait';
      fold.expect('course', 'The run takes another course', decided, (next && decisionIn(next)) ?? otherwise);
    }
  }
}

/** In words, for the events that only `decide` makes. */
function decisionIn(event: NewEvent): string | undefined {
  switch (event.type) {
    case 'step_started':
      return `start step ${event.step}${event.answerNow ? ', which has to answer' : ''}`;
    case 'tool_started':
      return `run ${event.name}`;
    case 'approval_requested':
      return `wait for approval of ${event.approval.tool}`;
    case 'response_requested':
    case 'memory_awaited':
      return `wait for ${event.request.keys?.join(', ') ?? 'a response'} for ${event.request.tool}`;
    case 'turn_finished':
      return 'end the turn';
    case 'run_completed':
      return `complete with ${JSON.stringify(event.output)}`;
    case 'flow_stopping':
    case 'run_stopping':
      return event.code.endsWith('_limit') ? `stop with ${event.code}` : undefined;
    default:
      return undefined;
  }
}

async function start(fold: Rerun, event: Of<RunEvent, 'run_started'>): Promise<Partial<NewEvent>> {
  if (event.holders) await giveTo(fold, event.holders);
  const { agent, run, recorded } = fold;
  const input = await readInput(agent, event.input);
  await readContext(agent, recorded.runContext);
  const { definition, traits } = await definitionOf(contextOf(fold), input, frontEndToolsIn(event.definition));
  // Format 1 had no tool search, however many tools there were.
  if (event.v === 1 && !agent.toolSearch) delete definition.toolSearch;
  compareDefinitions(fold, event.definition, definition);
  // The log has no text that a guard has yet to see, so guards are compared by name and not run again.
  const { guards } = await guardTraits(fold, event.traits.guards);
  fold.expect('guards', 'The guards differ', event.traits.guards, guards);

  // A retry has the limits of its source, which the recording does not hold.
  const args = recorded.started && !event.retry && { agent: run.agent, ...recorded.started };
  const { limits, runLimits } = args ? limitsFor({ agent, run, args }) : event;
  fold.expect('limits', 'The limits differ', event.limits, limits);

  if (!event.fork && !event.retry) {
    const gated = await needsApproval(agent, input, fold.info);
    fold.expect(
      'approval',
      "The run's approval rule differs",
      needs(event.gate, event.traits.rule),
      needs(gated, { ...(event.path.length > 1 && event.traits.rule), ...gated }),
    );
    const seen = recorded.context.filter((earlier) => earlier.type === 'run_started' && !earlier.retry).length;
    const window = historyWindowOf(agent);
    const sees = window > seen && event.since ? `more than ${seen}` : Math.min(window, seen);
    fold.expect('history', 'The model sees another number of earlier runs', seen, sees);
  }
  // `onStep` is not run again, and `gate` and `unattended` depend on how the run was started. So these stay as
  // recorded.
  const { onStep, keys, gate, unattended } = event.traits;
  return {
    definition: { ...definition, model: event.definition.model },
    limits,
    runLimits,
    traits: { ...traits, guards, onStep, gate, unattended, keys: { ...traits.keys, ...keys } },
  };
}

/** Goes on with the last of `holders` as the agent. */
async function giveTo(fold: Rerun, holders: string[]): Promise<void> {
  const id = holders.at(-1)!;
  if (!(await fold.worker.catalog.find(id))) return fold.expect('agent', 'The agent is gone', id, undefined);
  const { agent, info } = await heldBy(contextOf(fold), holders);
  Object.assign(fold, { info, agent: await withoutLookups(fold.worker, agent) });
}

async function handOff(fold: Rerun, event: Of<RunEvent, 'handed_off'>): Promise<Partial<NewEvent>> {
  await giveTo(fold, event.holders);
  const { definition, limits, traits } = await handedOff(contextOf(fold), fold.state, event.from, event.holders);
  compareDefinitions(fold, event.definition, definition as Definition);
  fold.expect('limits', 'The limits differ', event.limits, limits);
  fold.expect('guards', 'The guards differ', event.traits.guards, traits.guards);
  return {
    definition,
    limits,
    traits: { ...traits, onStep: event.traits.onStep, gate: event.traits.gate, rule: event.traits.rule },
  };
}

function compareDefinitions(fold: Rerun, was: Definition, now: Definition): void {
  const byName = ({ tools }: Definition) => new Map(tools.map((tool) => [tool.name, tool]));
  const [before, after] = [byName(was), byName(now)];
  fold.expect('instructions', 'The instructions differ', was.instructions, now.instructions);
  fold.expect('tools', 'The tools differ', [...before.keys()].sort().join('\n'), [...after.keys()].sort().join('\n'));
  for (const [name, tool] of before) fold.expect('tools', `The tool "${name}" differs`, tool, after.get(name));
  fold.expect('tools', 'Tool search differs', was.toolSearch ?? 'off', now.toolSearch ?? 'off');
  fold.expect('schema', 'The output schema differs', was.output, now.output);
  fold.expect('model', "The turn's settings differ", was.settings, now.settings);
}

async function turn(
  fold: Rerun,
  event: Of<RunEvent, 'turn_started' | 'turns_ended'>,
): Promise<Partial<NewEvent> | void> {
  const [started] = fold.recorded.events;
  // A fork or a retry opens in a turn of its source.
  if (started?.type !== 'run_started' || (event.type === 'turn_started' && event.resumed)) return;

  const { conversation } = fold;
  const input = await readInput(fold.agent, conversation.input);
  const now = (await nextTurn(contextOf(fold), conversation, input)) as typeof event;
  const said = ({ type }: typeof event) => (type === 'turn_started' ? 'start a turn' : 'take no more turns');
  fold.expect('course', 'The run takes another course', said(event), said(now));
  if (event.type !== 'turn_started' || now.type !== 'turn_started') return;

  fold.expect('message', 'The message to the model differs', event.content, now.content);
  fold.expect('message', "The turn's examples differ", event.examples, now.examples);
  fold.expect('history', 'The turn is isolated differently', event.isolated, now.isolated);
  fold.expect('course', "The turn's step limit differs", event.maxSteps, now.maxSteps);
  compareDefinitions(fold, event.definition ?? started.definition, now.definition ?? conversation.base);
  return { definition: now.definition };
}

async function reply(fold: Rerun, event: Of<RunEvent, 'model_replied'>): Promise<Partial<NewEvent> | void> {
  const { worker, agent, run, conversation } = fold;
  const models = modelsFor(agent, conversation.definition).map(modelName);
  if (!models.includes(event.model)) fold.expect('model', 'The model differs', event.model, models.join(', '));
  // A reply that was refused, cut off or paused would be so whatever the agent.
  if (event.paused || (event.fault && event.fault.code !== 'invalid_output')) return;

  const asked = event.calls.map(({ name, input }) => ({ name, arguments: JSON.stringify(input) }));
  const heard: ModelReply = { text: event.text, reasoning: '', calls: asked, stop: 'end' };
  const { request } = requestOf(run, conversation);
  const toolset = withFrontEnd(await toolsOf(worker, agent, run), conversation.base);
  const now = await readReply(contextOf(fold), { request, toolset, doubtAbout: () => undefined }, heard);
  const calls = event.calls.map((call, index) => compareCalls(fold, call, now.calls[index]!));
  const answer = ({ fault, output }: Pick<typeof now, 'fault' | 'output'>) => fault?.message ?? output;
  if (!(event.fault && now.fault)) fold.expect('output', 'The output differs', answer(event), answer(now));
  return { calls };
}

function compareCalls(fold: Rerun, was: Call, now: Call): Call {
  // Arguments that were not JSON were recorded as `{}`, which might be valid, so they are not checked again.
  if (was.problem && (now.problem || isSame(was.input, {}))) return was;
  const call = `${was.name} ${JSON.stringify(was.input)}`;
  fold.expect('arguments', `The call ${call} is judged differently`, was.problem ?? 'valid', now.problem ?? 'valid');
  fold.expect(
    'approval',
    `The approval rule differs for ${call}`,
    needs(was.approval, was.rule),
    needs(now.approval, now.rule),
  );
  return { ...now, id: was.id, doubt: was.doubt, rule: was.rule, wrapped: was.wrapped };
}

async function edit(fold: Rerun, id: string, input: Json): Promise<void> {
  const { worker, agent, run, state } = fold;
  if (state.gate) return readInput(agent, input).then(() => {});
  const name = state.calls.find((call) => call.id === id)?.name ?? '';
  const tool = (await toolsOf(worker, agent, run)).get(name);
  const problem = tool && (await checkInput(tool, input)).problem;
  fold.expect('arguments', `The approver's input for ${name} is judged differently`, 'valid', problem ?? 'valid');
}
