// The claim protocol: a tool that is not idempotent starts at most once for each call.
import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import { INLINE } from '../../store/blobs.ts';
import type { Claim } from '../../store/claims.ts';
import type { Db, RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { finish, notStarted } from '../../workflows/calls.ts';
import type { Batch, Done, ToolCall } from '../../workflows/contract.ts';
import type { Fact } from '../../workflows/events.ts';
import { Attempt } from '../attempt.ts';
import { type Environment, writerFor } from '../environment.ts';
import { untilStopped } from '../lifeline.ts';
import { execute, IN_DOUBT, type Job, report, timeoutOf } from './execute.ts';
import { prepare, type Prepared } from './prepare.ts';
import type { Ran } from './result.ts';

/** Bytes of a result that can go back through Temporal alone. */
const MAX_UNSTORED = 300_000;
/** After so many starts that ended with their worker, a call runs apart from others like it, and then is given up. */
const STARTS = { suspect: 2, most: 4 };
/** A quick call that starts within this time of the reply cannot be the repeat of one whose worker died. */
const FIRST_TRY_MS = 5000;

export async function tool(env: Environment, batch: Batch, call: ToolCall): Promise<Done> {
  // All that can fail comes before the claim: once a call is claimed, a retry cannot tell that it never began.
  const prepared = await prepare(env, batch, call);
  // Asked for out here, because transactions are grouped and so run in another activity's context.
  const writer = writerFor(env);
  const { stored, run, claim } = await env.store.sql.write(async (tx) => {
    const appended = await env.store.log.append(writer, batch, tx);
    const question = await questionAbout(prepared, batch, call, tx);
    return { ...appended, claim: await claimFor(env.store, appended.run, call, question, tx) };
  });
  return { ...stored, facts: await carryOut({ ...prepared, scene: { ...prepared.scene, run } }, claim) };
}

/** A first try spares the store its claim. Later ones are counted, in case it is this tool that ends its workers. */
export async function quickTool(env: Environment, batch: Batch, call: ToolCall): Promise<Fact[]> {
  const { store } = env;
  const prepared = await prepare(env, batch, call);
  const { run } = prepared.scene;
  const question = await questionAbout(prepared, batch, call, store.sql.db);
  if (question || Date.now() - (call.askedAt ?? 0) > FIRST_TRY_MS) {
    const claim = await store.sql.write((tx) => claimFor(store, run, call, question, tx));
    return carryOut({ ...prepared, ...(call.askedAt && { earlierTry: 'possible' }) }, claim);
  }
  return untilStopped(env, run, async (stopped) => {
    const job = { ...prepared, stopped };
    const { facts, stash } = await report(job, await execute(job), INLINE.internal);
    await store.blobs.save(run.scope, stash);
    return facts;
  });
}

/** What a person has to be asked before the call starts: about its arguments, or about a doubt that is new. */
async function questionAbout({ env, scene, changed }: Prepared, batch: Batch, call: ToolCall, db: Db) {
  // A run under the rules of format 1 has no way to ask.
  if (changed || !batch.time) return changed;
  const doubt = (await env.store.doubts.in(scene.run.scope, db))(call);
  return doubt && doubt.id !== call.doubt?.id ? ({ type: 'call_doubted', call: call.id, doubt } as const) : undefined;
}

async function claimFor({ claims }: Store, run: RunRow, call: ToolCall, question: Fact | undefined, tx: Db) {
  if (question && !run.stopping && !(await claims.find(call.id, tx))) return [question];
  return claims.claim(tx, run, call.id, run.stopping ? [notStarted(call)] : undefined);
}

async function carryOut(job: Prepared, claim: Claim): Promise<Fact[]> {
  if (Array.isArray(claim)) return claim;
  const underWay = job.env.running.get(job.call.id);
  // A copy, since each attempt adds its own time.
  if (underWay) return [...(await underWay)];
  // A store that was restored from a backup may have lost the claim that an earlier attempt won.
  return claim === 'won' && !Attempt.current.claimed ? start(job) : takeOver(job);
}

/** Someone has started the call. Waits for them while they live, and then starts it again if that is safe. */
async function takeOver(job: Prepared): Promise<Fact[]> {
  const { env, scene, call, ready } = job;
  const { store } = env;
  const { starts = 1, outcome } = (await Attempt.current.waiting(() => outliveHolder(store, call.id))) ?? {};
  if (outcome) return outcome;
  if (!ready.tool?.idempotent) return giveUp(store, scene.run, call);
  if (starts >= STARTS.most)
    return giveUp(store, scene.run, call, `Its worker died each of the ${starts} times that it ran.`);

  const restart = async () =>
    (await store.claims.restart(call.id, starts)) ? start({ ...job, earlierTry: 'certain' }) : undefined;
  if (starts < STARTS.suspect) return (await restart()) ?? takeOver(job);
  // One at a time, so that only the call which ends its workers uses up its starts.
  const ahead = env.suspects;
  const alone = Attempt.current.waiting(() => ahead).then(restart);
  env.suspects = alone.catch(() => {});
  return (await alone) ?? takeOver(job);
}

/** Gives the claim once it has an outcome, or no worker renews it. */
async function outliveHolder({ claims }: Store, call: string) {
  // Twice, since a holder needs a moment to find a store that has just come back.
  for (let missed = 0; ; await sleep(700, undefined, { signal: cancellationSignal() })) {
    missed = (await claims.presence.isFresh(call)) ? 0 : missed + 1;
    const claim = await claims.find(call);
    if (!claim || claim.outcome || missed === 2) return claim;
  }
}

async function start(job: Prepared): Promise<Fact[]> {
  const { env, scene, call, ready } = job;
  Attempt.current.claimed = true;
  const work = env.store.claims.presence.holding(call.id, timeoutOf(ready.tool), () =>
    untilStopped(env, scene.run, (stopped) => runClaimed({ ...job, stopped })),
  );
  env.running.set(call.id, work);
  return [...(await work.finally(() => env.running.delete(call.id)))];
}

async function runClaimed(job: Job): Promise<Fact[]> {
  const { env, scene, call } = job;
  const close = async (ran: Ran) => {
    const { facts, stash } = await report(job, ran, INLINE.internal);
    return env.store.claims.close(scene.run, call.id, facts, stash);
  };
  const ran = await execute({ ...job, onLate: (late) => void close(late).catch(() => {}) });

  for (;;) {
    try {
      return await close(ran);
    } catch {
      // The store is down. Temporal can keep the result instead, unless it is too large.
      const { facts, stash } = await report(job, ran, MAX_UNSTORED);
      if (stash.blobs.size === 0) return facts;
      await sleep(1000, undefined, { signal: job.stopped });
    }
  }
}

export async function settle(env: Environment, batch: Batch, call: ToolCall): Promise<Done> {
  const { stored, run } = await env.store.log.append(writerFor(env, batch.store), batch);
  return { ...stored, facts: await outcomeOf(env.store, run, call) };
}

/** Makes a call's outcome final, whoever may still be holding it. */
export async function outcomeOf(store: Store, run: RunRow, call: ToolCall): Promise<Fact[]> {
  const claim = await store.sql.write((tx) => store.claims.claim(tx, run, call.id, [notStarted(call)]));
  return Array.isArray(claim) ? claim : giveUp(store, run, call);
}

function giveUp(store: Store, run: RunRow, call: ToolCall, why = 'The call was interrupted.'): Promise<Fact[]> {
  return store.claims.close(run, call.id, [finish(call, 'unknown', `${why} ${IN_DOUBT}`)]);
}
