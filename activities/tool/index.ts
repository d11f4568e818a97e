// The `tool` and `quickTool` activities. A worker claims a call in the store before it runs the tool, and only the
// first claim wins. That is why a tool that is not idempotent starts at most once.
import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo, cancellationSignal } from '@temporalio/activity';
import { isIdempotent, type Tool } from '../../agents/tool.ts';
import { notStarted } from '../../core/calls.ts';
import type { NewEvent } from '../../core/events.ts';
import { giveUp } from '../../engine/runs/outcome.ts';
import { INLINE } from '../../store/blobs.ts';
import type { Claim } from '../../store/calls/claims.ts';
import { doubtOfUndone } from '../../store/calls/doubts.ts';
import type { Db, RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import type { Appended } from '../../store/log/index.ts';
import type { ActivityCall, ActivityResult, Batch } from '../../workflows/contract.ts';
import { Attempt, untilStopped } from '../attempt.ts';
import { append, loadRun, type WorkerContext, writerFor } from '../context.ts';
import { advanceAfter, divergence } from '../flow/index.ts';
import { execute, type Job, report, timeoutOf } from './execute.ts';
import type { Execution } from './execution.ts';
import { prepare, type Prepared } from './prepare.ts';
import { simulate } from './simulate.ts';

/** While the store is down, a result of up to this many bytes is returned through Temporal instead. */
const MAX_UNSTORED = 300_000;
/**
 * A tool may be what crashes its worker. After `suspect` such starts a call runs apart from other suspects, and after
 * `most` it is given up.
 */
const STARTS = { suspect: 2, most: 4 };
/** A quick call that starts within this time of the reply cannot be the repeat of one whose worker died. */
const FIRST_TRY_MS = 5000;
/** A lease has to be missing for this long, since a live worker needs a moment to reconnect to a store that is back. */
const RECONNECT_MS = 700;
/** The same for an early call that has just been handed over. Its worker may still be starting its thread for leases. */
const FIRST_LEASE_MS = 3000;
/** The pause between two looks at a claim that another worker holds. It grows with the wait, up to `longest`. */
const LOOK_MS = { first: 50, longest: 700 };

export async function tool(worker: WorkerContext, batch: Batch, call: ActivityCall): Promise<ActivityResult> {
  return withClaim(worker, batch, call, async (job, claim) => {
    const events = await carryOut(job, claim);
    return call.ofFlow?.isAlone ? [...events, ...(await advanceAfter(job, batch, events))] : events;
  });
}

/** Appends the batch and claims the call in one transaction, and then does `work`. `canRun` is as for `prepare`. */
export async function withClaim(
  worker: WorkerContext,
  batch: Batch,
  call: ActivityCall,
  work: (job: Prepared, claim: Claim) => Promise<NewEvent[]>,
  canRun?: (tool: Tool) => unknown,
): Promise<ActivityResult> {
  // Everything that can fail comes before the claim. After it, a retry has to assume that the tool began.
  const context = await loadRun(worker, batch);
  const prepared = await prepare(context, batch, call, canRun).catch((error: unknown) =>
    divergence(context, error, call.ofFlow?.diverged),
  );
  if (Array.isArray(prepared)) return { ...(await append(worker, batch)).stored, facts: prepared };
  // Read before the transaction, which is batched with others and may run in another activity's async context.
  const writer = writerFor(worker);
  const { stored, run, added, claim } = await worker.store.sql.write(async (tx) => {
    const appended = await worker.store.log.append(writer, batch, tx);
    const question =
      (await questionAbout(prepared, batch, call, tx)) ?? (await repeatsUndone(worker.store, appended, call, tx));
    return { ...appended, claim: await claimFor(worker.store, appended.run, call, question, tx) };
  });
  worker.conversations.note(run, added);
  return { ...stored, facts: await work({ ...prepared, run }, claim) };
}

/**
 * A quick tool's first try skips the claim, for speed. Later tries claim, so that a tool which crashes its worker is
 * counted.
 */
export async function quickTool(worker: WorkerContext, batch: Batch, call: ActivityCall): Promise<NewEvent[]> {
  const { store } = worker;
  const prepared = await prepare(await loadRun(worker, batch), batch, call);
  const { run } = prepared;
  const question = await questionAbout(prepared, batch, call);
  if (question || Date.now() - (call.askedAt ?? 0) > FIRST_TRY_MS) {
    const claim = await store.sql.write((tx) => claimFor(store, run, call, question, tx));
    return carryOut({ ...prepared, ...(call.askedAt && { earlierTry: 'possible' }) }, claim);
  }
  return untilStopped(prepared, async (stopped) => {
    const job = { ...prepared, stopped };
    const { events, stash } = await report(job, await execute(job), INLINE.internal);
    await store.blobs.save(run.scope, stash);
    return events;
  });
}

/**
 * An event that sends the call back for approval instead of starting it: its arguments changed, or a new doubt has
 * arisen.
 */
async function questionAbout({ worker, run, changed }: Prepared, batch: Batch, call: ActivityCall, db?: Db) {
  // A run under the rules of format 1 has no way to ask, and a flow has no doubts about whole tools.
  if (changed || !batch.time || call.ofFlow) return changed;
  const doubt = (await worker.store.doubts.in(run.scope, db))(call);
  return doubt && doubt.id !== call.doubt?.id ? ({ type: 'call_doubted', call: call.id, doubt } as const) : undefined;
}

/**
 * A slow worker may start a step after a reset, when the new execution has already asked for that step without a doubt.
 * The append before the claim has then shown the store what was undone.
 */
async function repeatsUndone({ doubts }: Store, { run, state }: Appended, { id, doubt }: ActivityCall, tx: Db) {
  const flow = state.undone && !doubt && state.calls.find((call) => call.id === id)?.flow;
  const found = flow && doubtOfUndone(await doubts.undoneIn(run, tx), flow);
  return found ? ({ type: 'call_doubted', call: id, ...found } as const) : undefined;
}

async function claimFor({ claims }: Store, run: RunRow, call: ActivityCall, question: NewEvent | undefined, tx: Db) {
  if (question && !run.stopping && !(await claims.find(call.id, tx))) return [question];
  return claims.claim(tx, run, call.id, run.stopping ? [notStarted(call)] : undefined);
}

async function carryOut(job: Prepared, claim: Claim): Promise<NewEvent[]> {
  if (Array.isArray(claim)) return claim;
  const underWay = job.worker.running.get(job.call.id);
  // A copy, since each attempt adds its own working time to the last event.
  if (underWay) return [...(await untilStopped(job, () => underWay))];
  // Our own heartbeat may show an earlier start that the store has lost, if it was restored from a backup.
  return claim === 'won' && !Attempt.current.claimed ? start(job) : takeOver(job);
}

/**
 * The call has been started before. This waits while that worker lives, and then starts it again only if it is
 * idempotent.
 */
async function takeOver(job: Prepared): Promise<NewEvent[]> {
  const { worker, run, call, ready } = job;
  const { store } = worker;
  // At a first attempt, the holder is the worker that started the call early. Waiting for it is work, and not an outage.
  const isHandedOver = ready.tool?.readOnly && activityInfo().attempt === 1;
  const claim = isHandedOver
    ? outliveHolder(store, call.id, LOOK_MS.first, FIRST_LEASE_MS)
    : Attempt.current.waiting(() => outliveHolder(store, call.id, LOOK_MS.longest, RECONNECT_MS));
  const { starts = 1, outcome } = (await claim) ?? {};
  if (outcome) return outcome;
  // In an eval, what runs in place of a tool has no effect, so it may always run again.
  const mayRepeat = isIdempotent(ready.tool) || (ready.tool && (await simulate(job, call, ready.tool)));
  if (!mayRepeat) return giveUp(store, run, call);
  if (starts >= STARTS.most)
    return giveUp(store, run, call, `Its worker died each of the ${starts} times that it ran.`);

  const restart = async () =>
    (await store.claims.restart(call.id, starts)) ? start({ ...job, earlierTry: 'certain' }) : undefined;
  if (starts < STARTS.suspect) return (await restart()) ?? takeOver(job);
  // Suspects run one at a time, so that a further crash counts only against the call that causes it.
  const ahead = worker.suspects.last;
  const alone = Attempt.current.waiting(async () => ahead).then(restart);
  worker.suspects.last = alone.catch(() => {});
  return (await alone) ?? takeOver(job);
}

/** Waits until the claim has an outcome, or has had no lease for `patience` milliseconds, and returns the claim. */
async function outliveHolder({ claims }: Store, call: string, pause: number, patience: number) {
  // Pauses are added up instead of reading a clock, so that one slow query cannot make a live worker seem dead.
  for (let missing = 0; ; pause = Math.min(pause * 1.1, LOOK_MS.longest)) {
    missing = (await claims.leases.isFresh(call)) ? 0 : missing + pause;
    const claim = await claims.find(call);
    if (!claim || claim.outcome || missing > patience) return claim;
    await sleep(pause, undefined, { signal: cancellationSignal() });
  }
}

async function start(job: Prepared): Promise<NewEvent[]> {
  Attempt.current.claimed = true;
  return [...(await holdClaim(job, () => untilStopped(job, (stopped) => runClaimed({ ...job, stopped }))))];
}

/** Shows that this worker has the call until `work` has ended: by a lease to other workers, and in `running` to this one. */
export function holdClaim({ worker, call, ready }: Prepared, work: () => Promise<NewEvent[]>): Promise<NewEvent[]> {
  const held = worker.store.claims.leases.holding(call.id, timeoutOf(ready.tool), work);
  worker.running.set(call.id, held);
  return held.finally(() => worker.running.delete(call.id));
}

async function runClaimed(job: Job): Promise<NewEvent[]> {
  return storeResult(job, await execute({ ...job, onLate: (late) => void closeClaim(job, late).catch(() => {}) }));
}

async function closeClaim(job: Job, ran: Execution): Promise<NewEvent[]> {
  const { events, stash } = await report(job, ran, INLINE.internal);
  return job.worker.store.claims.close(job.run, job.call.id, events, stash);
}

/** Stores the outcome of a claimed call, and returns the outcome that counts. */
export async function storeResult(job: Job, ran: Execution): Promise<NewEvent[]> {
  for (;;) {
    try {
      return await closeClaim(job, ran);
    } catch {
      // The store is down. Temporal can keep the result instead, unless it is too large.
      const { events, stash } = await report(job, ran, MAX_UNSTORED);
      if (stash.blobs.size === 0) return events;
      await sleep(1000, undefined, { signal: job.stopped });
    }
  }
}
