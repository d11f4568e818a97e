// The worker behind `agent.run()`. It starts when a script needs it, and stops when the script no longer does.
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';
import type { Client as TemporalClient } from '@temporalio/client';
import { type AgentDefinition, familyOf } from '../agents/agent.ts';
import { PerdureError } from '../agents/errors.ts';
import type { DirectClient } from '../client/direct/client.ts';
import { OPEN } from '../core/run.ts';
import type { Catalog } from '../engine/catalog.ts';
import { messageOf } from '../util/errors.ts';
import { scriptConfig } from './script-config.ts';
import { shortenSetupErrors } from './script-errors.ts';
import type { LockedQueue } from './script-queues.ts';
import { type RunningWorker, startWorker } from './worker.ts';

/** How long an idle worker stays up: enough for the script to start its next run, and too little to delay its exit. */
const LINGER_MS = 100;

/** The run that a lease is taken for, and the key of that run's session. */
export type LeaseFor = { id?: string; session?: string };
/** Keeps the script's worker up until it is released. `agent` is the id that the worker knows the agent by. */
export type Lease = { client: DirectClient; agent: string; released: AbortSignal; release(): void };

type ScriptWorker = { worker: RunningWorker; unlock: () => void };

/** This module loads Temporal's SDK, so it is imported late, while the embedded server is starting. */
const queues = () => import('./script-queues.ts');

/** The agents that the worker can run, by id. `claims` are the runs and sessions that each is leased for now. */
const agents = new Map<string, { agent: AgentDefinition; original: AgentDefinition; claims: Set<LeaseFor> }>();
const catalog: Catalog = {
  find: async (id) => agents.get(id)?.agent,
  list: async () => [...agents.values()].map(({ agent }) => agent),
  // A run that a crashed process left is resumed only if the script asks for it. The agent that has its id now may be
  // a different one, such as one whose tools were built for another customer.
  checkRun({ agent, root, session }) {
    if ([...(agents.get(agent)?.claims ?? [])].some((claim) => claim.id === root || claim.session === session)) return;
    throw new PerdureError(
      'unavailable',
      `An earlier process left this run. To take it up, pass { id: ${JSON.stringify(root)} }.`,
    );
  },
};
let mainWorker: Promise<ScriptWorker> | undefined;
/** Extra workers, by task queue, that resume runs which an earlier process left. They stop with the main worker. */
const resumingWorkers = new Map<string, Promise<ScriptWorker | undefined>>();
let stopping: Promise<unknown> = Promise.resolve();
let leases = 0;
let linger: NodeJS.Timeout | undefined;

/** Keeps the worker up, and able to run `agent`, until the lease is released. */
export async function lease(agent: AgentDefinition, claim: LeaseFor = {}): Promise<Lease> {
  shortenSetupErrors();
  const entries = register(agent, claim);
  const released = new AbortController();
  clearTimeout(linger);
  leases++;
  const release = () => {
    released.abort();
    for (const entry of entries) entry.claims.delete(claim);
    if (--leases === 0) linger = setTimeout(stop, LINGER_MS);
  };
  try {
    const { worker } = await (mainWorker ??= stopping.then(() =>
      start(async (temporal) => (await queues()).lockFreeQueue(temporal)),
    ));
    const held = { client: worker.client, agent: entries[0]!.agent.id, released: released.signal, release };
    for (const run of await (await queues()).runsLeftFor(worker.client.backend.engine, held.agent, claim))
      void resume(held, run);
    return held;
  } catch (error) {
    release();
    throw error;
  }
}

/** Adds an agent and its subagents to the catalog. If another running agent has the root's id, it gets a suffix. */
function register(root: AgentDefinition, claim: LeaseFor) {
  const isTaken = (id: string, agent: AgentDefinition) =>
    agents.get(id)?.claims.size && agents.get(id)?.original !== agent;
  const family = [...familyOf([root]).values()];
  // A hand-off back to the root names its id, and would reach the other agent.
  const keepsId = family.some(({ handoffs }) => handoffs?.includes(root.id));
  const entries = family.map((original) => {
    let id = original.id;
    for (let copy = 2; original === root && !keepsId && isTaken(id, original); copy++) id = `${root.id}-${copy}`;
    if (isTaken(id, original)) throw new TypeError(`Two running agents have the id "${id}". Give each its own.`);
    const known = agents.get(id);
    return known?.original === original ? known : { agent: { ...original, id }, original, claims: new Set<LeaseFor>() };
  });
  for (const entry of entries) {
    entry.claims.add(claim);
    agents.set(entry.agent.id, entry);
  }
  return entries;
}

async function start(lock: (temporal: TemporalClient) => Promise<LockedQueue>): Promise<ScriptWorker> {
  let locked: LockedQueue | undefined;
  const unlock = () => locked?.unlock();
  const chooseQueue = async (temporal: TemporalClient) => (locked = await lock(temporal)).taskQueue;
  try {
    const worker = await startWorker(
      scriptConfig,
      { catalog },
      { chooseQueue, survive: 'tools', unattended: !isatty(0) },
    );
    return { worker, unlock };
  } catch (error) {
    unlock();
    throw error;
  }
}

/**
 * Resumes a run that an earlier process left, by starting a worker on its task queue once no other process serves it.
 */
async function resume(
  { client, released }: Lease,
  { id, taskQueue }: { id: string; taskQueue: string },
): Promise<void> {
  const { store, temporal } = client.backend.engine;
  async function tryStart(): Promise<ScriptWorker | undefined> {
    const locked = await (await queues()).lockQueue(temporal, taskQueue);
    try {
      return locked && (await start(async () => locked));
    } catch (error) {
      locked?.unlock();
      process.emitWarning(`Run ${id} cannot be taken up yet. ${messageOf(error)}`, 'Perdure');
      return undefined;
    }
  }
  for (let pause = 250; !released.aborted; pause = Math.min(pause * 2, 4000)) {
    const worker = resumingWorkers.get(taskQueue) ?? tryStart().catch(() => undefined);
    resumingWorkers.set(taskQueue, worker);
    if (await worker) return;
    if (resumingWorkers.get(taskQueue) === worker) resumingWorkers.delete(taskQueue);
    await sleep(pause, undefined, { signal: released }).catch(() => {});
    const run = await store.runs.get(id).catch(() => undefined);
    if (run && !OPEN.includes(run.status)) return;
  }
}

function stop(): void {
  const stopped = [mainWorker, ...resumingWorkers.values()].map(async (starting) => {
    const started = await starting;
    await started?.worker.stop().finally(started.unlock);
  });
  mainWorker = undefined;
  resumingWorkers.clear();
  stopping = Promise.allSettled(stopped).then(() => {
    for (const [id, entry] of agents) if (entry.claims.size === 0) agents.delete(id);
  });
}
