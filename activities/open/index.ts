// The `open` activity: checks a run's arguments and makes its first events. It is a local activity and may run twice,
// so all its writes are safe to repeat.
import { cancellationSignal } from '@temporalio/activity';
import type { AgentDefinition } from '../../agents/agent.ts';
import { readContext } from '../../agents/context.ts';
import { PerdureError } from '../../agents/errors.ts';
import { emptyConversation } from '../../core/conversation/fold.ts';
import type { NewEvent } from '../../core/events.ts';
import type { FailureCode } from '../../core/failure.ts';
import { DEFAULT_LIMITS } from '../../core/limits.ts';
import { OPEN, type RunArgs } from '../../core/run.ts';
import { requireAgent } from '../../engine/catalog.ts';
import { mayHaveInputGuards } from '../../engine/guards.ts';
import { countStart } from '../../engine/quotas.ts';
import { conflict, readArgs } from '../../engine/runs/checks.ts';
import { storedResult } from '../../engine/runs/outcome.ts';
import { seal } from '../../engine/runs/seal.ts';
import { safeMessage, withoutContext } from '../../engine/secrets.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { ownEvents } from '../../store/log/events.ts';
import { orAbort } from '../../util/abort.ts';
import type { Opening } from '../../workflows/contract.ts';
import { attempt } from '../attempt.ts';
import { bind, type WorkerContext, writerFor } from '../context.ts';
import { Checker } from '../guards/checker.ts';
import { guardsOf, inheritedBy } from '../guards/list.ts';
import { checkArgs } from '../guards/open.ts';
import { Unresolved } from '../resolve.ts';
import { openFresh, runBefore } from './fresh.ts';
import { limitsOf } from './limits.ts';
import type { Opened, Opener } from './pin.ts';
import { runsAhead } from './queue.ts';
import { openFork, openRetry } from './resume.ts';

export async function open(
  worker: WorkerContext,
  raw: RunArgs,
  execution: string,
  scheduled = false,
): Promise<Opening> {
  const { store } = worker;
  const args = readArgs(raw);
  const { run: id } = writerFor(worker, args.store);
  // A plain Temporal client's start is refused before it is stored, so that its id can be used later. A schedule's run
  // is stored and then fails, so that people can see it.
  if (args.store === undefined && !scheduled) await countStart(worker, id, args);
  const inherited = await inheritedBy(worker, args);
  const isGuarded =
    inherited.above !== undefined || (await mayHaveInputGuards(worker.catalog, args.agent, args.session));
  const run = await store.runs.enqueue(id, execution, args, isGuarded);
  if (run.origin !== execution) return repeat(store, run, args);
  worker.catalog.checkRun?.(run);
  await store.notifications.subscribe(run);

  const opened = { state: 'open', store: store.id, head: null } as const;
  let agent: AgentDefinition | undefined;
  let verdicts: NewEvent[] = [];
  try {
    agent = await requireAgent(worker.catalog, args.agent);
    // A retry goes on with a run that was under way, whatever the schema has become.
    if (!args.retry) await readContext(agent, store.runs.contextOf(run));
    await countStart(worker, id, args);
    const place = await runsAhead(store, run);
    if (place > 0) return { ...opened, state: 'queued', facts: [], place };

    const conversation = async () => emptyConversation();
    const opener = { ...(await bind(worker, run, agent)), args, scheduled, conversation, inherited };
    agent = opener.agent;
    const begin = args.retry ? openRetry : args.fork ? openFork : openFresh;
    const { head, events } = await inTime(opener, async (signal) => {
      const checker = new Checker(opener, await guardsOf(opener, inherited, await holdersAtStart(opener)), signal);
      ({ verdicts } = checker);
      const begun = await begin({ ...opener, args: await checkArgs(opener, checker, args) });
      // A run's first event has to be `run_started`.
      return { ...begun, events: begun.events.toSpliced(1, 0, ...verdicts) };
    });
    await store.blobs.save(run.scope, opener.stash);
    return { ...opened, head, facts: events, next: await store.sessions.after(run) };
  } catch (thrown) {
    // Later in a run, a bug in a `model` or `tools` function waits for a deploy. Here, nothing is lost by failing at once.
    const error =
      thrown instanceof Unresolved && thrown.isBug ? new PerdureError('hook_error', thrown.message) : thrown;
    if (!(error instanceof PerdureError) || error.code === 'unavailable') throw error;
    const code = (error.code === 'invalid_config' ? 'invalid_input' : error.code) as FailureCode;
    const said = safeMessage(error, agent);
    const message = code === 'hook_error' ? withoutContext({ worker, run }, said) : said;
    return { ...opened, facts: [...verdicts, { type: 'run_stopping', code, message }] };
  }
}

/**
 * The agent's hooks run here, before the workflow knows the run's limits. So this activity enforces the time limit
 * itself.
 */
function inTime(opener: Opener, begin: (signal: AbortSignal) => Promise<Opened>): Promise<Opened> {
  const { worker, agent, args } = opener;
  // Temporal lets a local activity hold up its workflow task for only so long.
  const limit = Math.min(limitsOf(agent, args).time, DEFAULT_LIMITS.time);
  const message = `The run did not start within ${limit / 1000} s: its instructions, tools or rules have not answered.`;
  return attempt(worker, undefined, async (own) => {
    const timer = new AbortController();
    const cancel = worker.clock.after(limit, () => timer.abort(new PerdureError('time_limit', message)));
    const signal = AbortSignal.any([timer.signal, cancellationSignal()]);
    const { head, events } = await orAbort(begin(signal), signal).finally(cancel);
    return { head, events: events.map((event) => ({ ...event, worked: own.worked })) };
  });
}

/**
 * Temporal lets a closed workflow's id be used again. The new workflow then gives the stored run's result, and runs
 * nothing.
 */
async function repeat(store: Store, run: RunRow, args: RunArgs): Promise<Opening> {
  if (!store.runs.wasStartedWith(run, args)) throw conflict(run.id);
  const terminated = { code: 'terminated', message: 'The run was terminated.' } as const;
  if (OPEN.includes(run.status)) await seal(store, run, run.writer, terminated);
  const result = storedResult(store, run);
  if (result) return { state: 'done', result };
  throw new PerdureError(terminated.code, terminated.message);
}

/** The agents that hand-offs have given this conversation to. Their input guards apply as well as the named agent's. */
async function holdersAtStart({ worker: { store, catalog }, run, agent, args }: Opener): Promise<string[]> {
  if (args.input === undefined || !(args.fork || (await mayHaveInputGuards(catalog, agent.id, args.session))))
    return [];
  const last = args.fork ? await store.runs.get(args.fork.run) : await runBefore(store, run);
  let holders = last && store.runs.stateOf(last).holders;
  if (last && args.fork) {
    const events = await ownEvents(store.sql, last);
    const end = events.findIndex((event) => event.type === 'step_started' && event.step > args.fork!.step);
    holders = (end < 0 ? events : events.slice(0, end))
      .flatMap((event) => ('holders' in event ? [event.holders] : []))
      .at(-1);
  }
  const found = await Promise.all((holders?.includes(agent.id) ? holders : []).map((id) => catalog.find(id)));
  return found.flatMap((holder) => holder?.id ?? []);
}
