// Opens a run. It runs as a local activity, so all that it writes can be written again without harm.
import { type AgentDefinition, historyWindowOf, modelsOf } from '../../agents/agent.ts';
import { blame, PerdureError } from '../../agents/errors.ts';
import { needsApproval } from '../../agents/tool.ts';
import { INLINE, type Stash } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import { copyPrefix } from '../../store/fork.ts';
import type { Store } from '../../store/index.ts';
import { OPEN, type Opening, type RunArgs } from '../../workflows/contract.ts';
import type { Fact, FailureCode, Of } from '../../workflows/events.ts';
import { asText, isObject, type Json } from '../../workflows/json.ts';
import { resultOf } from '../../workflows/status.ts';
import { requireAgent } from '../catalog.ts';
import { extend, unfinishedIn } from '../conversation/fold.ts';
import { type Environment, infoOf, writerFor } from '../environment.ts';
import { attach, fileOf } from '../files.ts';
import { safeMessage } from '../secrets.ts';
import { modelsFor } from '../steps/ask.ts';
import { newCallId } from '../steps/judge.ts';
import { takesObject } from '../tools/equipment.ts';
import { definitionOf, lackingPrices, limitsOf } from './definition.ts';
import { runsAhead } from './queue.ts';
import { seal } from './seal.ts';
import { conflict, readArgs, readInput } from './start.ts';
import { nextTurn } from './turn.ts';

type Started = Of<Fact, 'run_started'>;
type Opened = { head: string | null; facts: Fact[] };
type Opener = { env: Environment; args: RunArgs; run: RunRow; agent: AgentDefinition; stash: Stash };

export async function open(env: Environment, raw: RunArgs, execution: string): Promise<Opening> {
  const { store } = env;
  const args = readArgs(raw);
  const run = await store.runs.enqueue(writerFor(env, args.store).run, execution, args);
  if (run.origin !== execution) return repeat(store, run, args);
  env.catalog.checkRun?.(run);

  let agent: AgentDefinition | undefined;
  try {
    agent = await requireAgent(env.catalog, args.agent);
    const opener = { env, args, run, agent, stash: store.blobs.stash() };
    const opened = args.fork ? await openFork(opener, args.fork) : await openFresh(opener);
    await store.blobs.save(run.scope, opener.stash);
    return { state: opened ? 'open' : 'queued', store: store.id, head: null, facts: [], ...opened };
  } catch (error) {
    if (!(error instanceof PerdureError) || error.code === 'unavailable') throw error;
    const code = (error.code === 'invalid_config' ? 'invalid_input' : error.code) as FailureCode;
    const facts: Fact[] = [{ type: 'run_stopping', code, message: safeMessage(error, agent) }];
    return { state: 'open', store: store.id, head: null, facts };
  }
}

/** Temporal lets a closed workflow's id be used again. The run that had it is still the answer. */
async function repeat(store: Store, run: RunRow, args: RunArgs): Promise<Opening> {
  if (!store.runs.wasStartedWith(run, args)) throw conflict(run.id);
  const terminated = { code: 'terminated', message: 'The run was terminated.' } as const;
  if (OPEN.includes(run.status)) await seal(store, run, run.writer, terminated);
  const state = store.runs.stateOf(run);
  if (state.ended === 'completed') return { state: 'done', result: resultOf(state) };
  const { code, message } = (state.ended && state.stop) || terminated;
  throw new PerdureError(code, message);
}

/** Gives nothing while an earlier run holds the session. */
async function openFresh(opener: Opener): Promise<Opened | undefined> {
  const { env, args, run, agent, stash } = opener;
  const given = await env.store.blobs.load(run.scope, args.input ?? null);
  const raw = args.parent && isObject(given) && !takesObject(agent) ? (given.task ?? null) : given;
  const input = await readInput(agent, raw);
  if ((await runsAhead(env.store, run)) > 0) return undefined;

  const { started, base } = await pin(opener, raw, input);
  const { head, since } = await placeInSession(env.store, run, agent);
  const gated = await blame('hook_error', 'approval threw', () => needsApproval(agent, input, infoOf(run)));
  if (gated) return { head, facts: [{ ...started, since, gate: newCallId() }] };
  const first = await nextTurn(opener, { base, input: raw, files: started.files, edited: false, answers: [] }, stash);
  return { head, facts: [{ ...started, since }, first] };
}

async function openFork(opener: Opener, { run: from, step, model }: NonNullable<RunArgs['fork']>): Promise<Opened> {
  const { env, args, run, agent, stash } = opener;
  const source = await env.store.runs.get(from);
  if (!source || source.user !== run.user) throw new PerdureError('invalid_input', `There is no run ${from} to fork.`);
  if (run.session) throw new PerdureError('invalid_input', 'A fork cannot join a session.');
  const head = await copyPrefix(env.store.sql, source, step, run);
  const inherited = await env.conversations.at(run, head);
  const message = args.input === undefined ? undefined : await env.store.blobs.load(run.scope, args.input);
  if (message !== undefined) await readInput(undefined, message);
  else if (extend(inherited, [{ type: 'step_started', step: 1, id: '' }]).messages.at(-1)?.role === 'assistant') {
    throw new PerdureError('invalid_input', `Step ${step} is an answer. Fork with a message, or from the step before.`);
  }

  const { started, base } = await pin(opener, inherited.input, await readInput(agent, inherited.input), model);
  for (const [key] of inherited.memory) if (started.traits.keys?.[key] === false) started.traits.keys[key] = true;
  // A fork of a run with turns goes on in the turn that it was in.
  const definition = agent.turns && { ...base, ...inherited.definition, ...(model && { model }) };
  const turn: Fact = {
    type: 'turn_started',
    resumed: true,
    ...(message !== undefined && { content: stash.keep(message, INLINE.internal) }),
    ...(definition && { definition: stash.keep(definition, 0) }),
  };
  const doubtful = [...new Set([...inherited.doubtful, ...unfinishedIn(inherited)])];
  // The rule is about an input, and says nothing of what a fork may add to it. So a fork always asks.
  const gate = agent.approval ? newCallId() : undefined;
  return { head, facts: [{ ...started, gate, fork: { run: from, step, doubtful } }, turn] };
}

async function pin({ env, args, run, agent, stash }: Opener, raw: Json, input: unknown, model?: string) {
  const { definition, traits } = await definitionOf(env, agent, run, input);
  const base = { ...definition, ...(model && { model }) };
  const models = await blame('invalid_input', 'No model', () => modelsFor(agent, base));
  const limits = limitsOf(agent, args);
  if (limits.cost !== undefined) {
    const usedBy = (member: AgentDefinition) => (member === agent ? models : modelsOf(member));
    for await (const lack of lackingPrices(env.catalog, agent, usedBy)) throw new PerdureError('invalid_input', lack);
  }

  const files = [];
  for (const { name, data } of args.files ?? []) {
    files.push(await attach(fileOf(name, asText(await env.store.blobs.load(run.scope, data))), stash));
  }
  const parent = run.parent === null ? undefined : await env.store.runs.get(run.parent);
  const started: Started = {
    type: 'run_started',
    agent: agent.id,
    input: stash.keep(raw, INLINE.public, 'The input'),
    ...(files.length > 0 && { files }),
    definition: stash.keep(base, 0),
    limits,
    traits,
    path: [...(parent ? env.store.runs.stateOf(parent).path : []), agent.id],
  };
  return { started, base };
}

async function placeInSession(store: Store, { session, turn }: RunRow, agent: AgentDefinition) {
  if (session === null || turn === null) return { head: null };
  const window = historyWindowOf(agent);
  const earlier = await store.sessions.latest(session, window === Infinity ? 1 : window + 1, turn);
  const since = earlier.length > window ? (earlier[window - 1]?.first ?? 'start') : undefined;
  return { head: earlier[0]?.head ?? null, since };
}
