// Opens a run. It runs as a local activity, so all that it writes can be written again without harm.
import { cancellationSignal } from '@temporalio/activity';
import { type AgentDefinition, historyWindowOf } from '../../agents/agent.ts';
import { blame, PerdureError } from '../../agents/errors.ts';
import { needsApproval } from '../../agents/tool.ts';
import { INLINE } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { OPEN, type Opening, type RunArgs } from '../../workflows/contract.ts';
import type { FailureCode } from '../../workflows/events.ts';
import { isObject } from '../../workflows/json.ts';
import { DEFAULT_LIMITS } from '../../workflows/limits.ts';
import { resultOf } from '../../workflows/status.ts';
import { parsedFrom } from '../approved.ts';
import { attempt } from '../attempt.ts';
import { requireAgent } from '../catalog.ts';
import { type Environment, infoOf, writerFor } from '../environment.ts';
import { orAbort } from '../lifeline.ts';
import { safeMessage } from '../secrets.ts';
import { takesObject } from '../tools/equipment.ts';
import { limitsOf } from './definition.ts';
import { type Opened, type Opener, pin } from './pin.ts';
import { runsAhead } from './queue.ts';
import { openFork, openRetry } from './resume.ts';
import { seal } from './seal.ts';
import { conflict, readArgs, readInput } from './start.ts';
import { nextTurn } from './turn.ts';

export async function open(env: Environment, raw: RunArgs, execution: string, scheduled = false): Promise<Opening> {
  const { store } = env;
  const args = readArgs(raw);
  const run = await store.runs.enqueue(writerFor(env, args.store).run, execution, args);
  if (run.origin !== execution) return repeat(store, run, args);
  env.catalog.checkRun?.(run);

  const opened = { state: 'open', store: store.id, head: null } as const;
  let agent: AgentDefinition | undefined;
  try {
    agent = await requireAgent(env.catalog, args.agent);
    const place = await runsAhead(store, run);
    if (place > 0) return { ...opened, state: 'queued', facts: [], place };

    const opener = { env, args, run, agent, scheduled, stash: store.blobs.stash() };
    const begun = await inTime(opener, args.retry ? openRetry : args.fork ? openFork : openFresh);
    await store.blobs.save(run.scope, opener.stash);
    return { ...opened, ...begun, next: await store.sessions.after(run) };
  } catch (error) {
    if (!(error instanceof PerdureError) || error.code === 'unavailable') throw error;
    const code = (error.code === 'invalid_config' ? 'invalid_input' : error.code) as FailureCode;
    return { ...opened, facts: [{ type: 'run_stopping', code, message: safeMessage(error, agent) }] };
  }
}

/** The agent's hooks run before the workflow knows its limits, so here the activity keeps the time. */
function inTime(opener: Opener, begin: (opener: Opener) => Promise<Opened>): Promise<Opened> {
  const { env, agent, args } = opener;
  // Temporal lets a local activity hold up its workflow task for only so long.
  const limit = Math.min(limitsOf(agent, args).time, DEFAULT_LIMITS.time);
  const message = `The run did not start within ${limit / 1000} s: its instructions, tools or rules have not answered.`;
  return attempt(env, undefined, async (own) => {
    const timer = new AbortController();
    const cancel = env.clock.after(limit, () => timer.abort(new PerdureError('time_limit', message)));
    const { head, facts } = await orAbort(begin(opener), AbortSignal.any([timer.signal, cancellationSignal()])).finally(
      cancel,
    );
    return { head, facts: facts.map((fact) => ({ ...fact, worked: own.worked })) };
  });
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

async function openFresh(opener: Opener): Promise<Opened> {
  const { env, args, run, agent, stash } = opener;
  const given = await env.store.blobs.load(run.scope, args.input ?? null);
  const raw = args.parent && isObject(given) && !takesObject(agent) ? (given.task ?? null) : given;
  const input = await readInput(agent, raw);

  const { started, base } = await pin(opener, raw, input);
  const { head, since } = await placeInSession(env.store, run, agent);
  if (await blame('hook_error', 'approval threw', () => needsApproval(agent, input, infoOf(run)))) {
    const parsed = parsedFrom(raw, input);
    const shown = parsed !== undefined && { parsed: stash.keep(parsed, INLINE.public) };
    return { head, facts: [{ ...started, since, gate: started.traits.gate, ...shown }] };
  }
  const progress = { base, input: raw, files: started.files, edited: false, answers: [] };
  return { head, facts: [{ ...started, since }, await nextTurn(opener, progress, input, stash)] };
}

async function placeInSession(store: Store, { session, turn }: RunRow, agent: AgentDefinition) {
  if (session === null || turn === null) return { head: null };
  const [last] = await store.sessions.latest(session, 1, turn);
  if (!last) return { head: null };
  await store.doubts.adopt(last);
  return { head: last.head, since: await startOfWindow(store, last, historyWindowOf(agent)) };
}

/** The first event of the last `window` runs, or nothing if those are all. A retry counts as one with its source. */
async function startOfWindow(store: Store, last: RunRow, window: number): Promise<string | undefined> {
  if (window === Infinity) return undefined;
  let since = 'start';
  for (let page = [last], left = window; page.length > 0;) {
    for (const run of page) {
      if (left === 0) return since;
      if (!store.runs.stateOf(run).isRetry) [since, left] = [run.first!, left - 1];
    }
    page = await store.sessions.latest(last.session!, left + 1, page.at(-1)!.turn!);
  }
  return undefined;
}
