// Opens a run that is neither a fork nor a retry. In a session, it goes on from the conversation so far.
import { historyWindowOf } from '../../agents/agent.ts';
import { PerdureError } from '../../agents/errors.ts';
import { parsedFrom } from '../../engine/approved.ts';
import { holdersFor } from '../../engine/handoffs.ts';
import { readInput } from '../../engine/runs/checks.ts';
import { takesObject } from '../../engine/toolset.ts';
import { INLINE } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { isObject } from '../../util/json.ts';
import { heldBy } from '../context.ts';
import { nextTurn } from '../turn.ts';
import { startOfSource } from './backtest.ts';
import { checkGate, doubtReplaced } from './chat.ts';
import { type Opened, type Opener, pin } from './pin.ts';

export async function openFresh(named: Opener): Promise<Opened> {
  const { worker, args, run, stash } = named;
  const given = await worker.store.blobs.load(run.scope, args.input ?? null);
  const raw = args.parent && isObject(given) && !takesObject(named.agent) ? (given.task ?? null) : given;
  const forNamed = await readInput(named.agent, raw);
  const last = await runBefore(worker.store, run);
  const source = args.eval?.asSource ? await startOfSource(named) : undefined;
  const holders = await holdersFor(
    worker.catalog,
    source ? source.holders : last && worker.store.runs.stateOf(last).holders,
    named.agent,
    raw,
    worker.store.runs.contextOf(run),
  );
  const opener = holders ? { ...(await heldBy(named, holders)), holders } : named;
  const { agent } = opener;
  const input = holders ? await readInput(agent, raw) : forNamed;

  if (agent.flow && args.files?.length)
    throw new PerdureError('invalid_input', `The flow "${agent.id}" takes no files. Put what it needs in its input.`);
  checkGate(named.agent, args.chat);
  const { started, base, isGated } = await pin(opener, raw, input);
  const replaced = run.position === null ? undefined : await doubtReplaced(worker.store, run);
  if (source?.files) started.files = source.files;
  const head = (source ?? last)?.head ?? null;
  const since = last && (await startOfWindow(worker.store, last, historyWindowOf(agent)));
  if (isGated || agent.flow) {
    const parsed = parsedFrom(raw, input);
    const pinned = parsed !== undefined && { parsed: stash.keep(parsed, INLINE.public) };
    return { head, events: [{ ...started, since, ...(isGated && { gate: started.traits.gate }), ...pinned }] };
  }
  const progress = { base, input: raw, files: started.files, edited: false, answers: [] };
  const turn = await nextTurn(opener, progress, input, [replaced, agent.approval ? undefined : args.chat?.context]);
  return { head, events: [{ ...started, since }, turn] };
}

/** The run whose conversation this one goes on with. */
export async function runBefore(store: Store, run: RunRow): Promise<RunRow | undefined> {
  const { session, position } = run;
  if (session === null || position === null) return undefined;
  const [latest] = await store.sessions.latest(session, 1, position);
  if (!latest) return undefined;
  await store.doubts.adopt(latest);
  const from = await store.runs.replacedFrom(run);
  return from === position ? latest : (await store.sessions.latest(session, 1, from))[0];
}

/**
 * The id of the first event of the last `window` runs, or undefined if the session has no more than those. A retry and
 * its source count as one run, and a run that was replaced does not count.
 */
async function startOfWindow(store: Store, last: RunRow, window: number): Promise<string | undefined> {
  if (window === Infinity) return undefined;
  let since = 'start';
  for (let page = [last], left = window, before = Infinity; page.length > 0;) {
    for (const run of page) {
      if (run.position! >= before) continue;
      if (left === 0) return since;
      before = await store.runs.replacedFrom(run);
      if (!store.runs.stateOf(run).isRetry) [since, left] = [run.first!, left - 1];
    }
    page = await store.sessions.latest(last.session!, left + 1, Math.min(before, page.at(-1)!.position!));
  }
  return undefined;
}
