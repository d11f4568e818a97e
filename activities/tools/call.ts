// The claim protocol: a tool that is not idempotent starts at most once for each call.
import { setTimeout as sleep } from 'node:timers/promises';
import { INLINE } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { finish, notStarted } from '../../workflows/calls.ts';
import type { Batch, Done } from '../../workflows/contract.ts';
import type { Call, Fact } from '../../workflows/events.ts';
import { type Environment, peek, type Scene, writerFor } from '../environment.ts';
import { untilStopped } from '../lifeline.ts';
import { equipmentOf } from './equipment.ts';
import { execute, IN_DOUBT, type Job, report } from './execute.ts';
import type { Ran } from './result.ts';

/** Bytes of a result that can go back through Temporal alone. */
const MAX_UNSTORED = 300_000;

export async function tool(env: Environment, batch: Batch, call: Call): Promise<Done> {
  // All that can fail comes before the claim: once a call is claimed, a retry cannot tell that it never began.
  const prepared = await prepare(env, await peek(env, batch), call);
  const { store } = env;
  // Asked for out here, because transactions are grouped and so run in another activity's context.
  const writer = writerFor(env);
  const { head, run, claim } = await store.sql.write(async (tx) => {
    const appended = await store.log.append(writer, batch, tx);
    const refusal = appended.run.stopping ? [notStarted(call)] : undefined;
    return { ...appended, claim: await store.claims.claim(tx, appended.run, call.id, refusal) };
  });
  if (Array.isArray(claim)) return { head, facts: claim };

  const underWay = env.running.get(call.id);
  if (underWay) return { head, facts: await underWay };
  if (claim === 'started' && !prepared.tool?.idempotent) return { head, facts: await giveUp(store, run, call) };

  const work = untilStopped(env, run, (stopped) => runClaimed({ ...prepared, stopped }));
  env.running.set(call.id, work);
  return { head, facts: await work.finally(() => env.running.delete(call.id)) };
}

async function prepare(env: Environment, scene: Scene, call: Call): Promise<Omit<Job, 'stopped'>> {
  const input = await env.store.blobs.load(scene.run.scope, call.input);
  const equipment = await equipmentOf(env, scene.agent, scene.run);
  return { env, scene, call: { ...call, input }, tool: equipment.get(call.name) };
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

export async function quickTool(env: Environment, batch: Batch, call: Call): Promise<Fact[]> {
  const prepared = await prepare(env, await peek(env, batch), call);
  const { run } = prepared.scene;
  return untilStopped(env, run, async (stopped) => {
    const job = { ...prepared, stopped };
    const { facts, stash } = await report(job, await execute(job), INLINE.internal);
    await env.store.blobs.save(run.scope, stash);
    return facts;
  });
}

export async function settle(env: Environment, batch: Batch, call: Call): Promise<Done> {
  const { head, run } = await env.store.log.append(writerFor(env, batch.store), batch);
  return { head, facts: await outcomeOf(env.store, run, call) };
}

/** Makes a call's outcome final, whoever may still be holding it. */
export async function outcomeOf(store: Store, run: RunRow, call: Call): Promise<Fact[]> {
  const claim = await store.sql.write((tx) => store.claims.claim(tx, run, call.id, [notStarted(call)]));
  return Array.isArray(claim) ? claim : giveUp(store, run, call);
}

function giveUp(store: Store, run: RunRow, call: Call): Promise<Fact[]> {
  return store.claims.close(run, call.id, [finish(call, 'unknown', `The call was interrupted. ${IN_DOUBT}`)]);
}
