// The worker behind `agent.run()`. It starts when a script needs it, and stops when the script no longer does.
import { join } from 'node:path';
import type { Catalog } from '../activities/catalog.ts';
import { type AgentDefinition, familyOf } from '../agents/agent.ts';
import { PerdureError } from '../agents/errors.ts';
import type { DirectClient } from '../client/direct/client.ts';
import { tryLock } from '../client/embedded/lock.ts';
import { stateFolder } from '../client/site.ts';
import { shortDigest } from '../store/hash.ts';
import { TASK_QUEUE } from '../workflows/contract.ts';
import { type RunningWorker, startWorker } from './worker.ts';

/** Long enough for a script to go from one run to the next, and short enough not to be felt at its end. */
const LINGER_MS = 100;

/** The run that a lease is for, and the session whose earlier runs it has to wait for. */
export type Claim = { id?: string; session?: string };
export type Lease = { client: DirectClient; agent: string; released: AbortSignal; release(): void };

type Host = { worker: RunningWorker; unlock: () => void };

/** The agents since the worker started, and the claims of the leases that each has now. */
const agents = new Map<string, { agent: AgentDefinition; original: AgentDefinition; claims: Set<Claim> }>();
const catalog: Catalog = {
  find: async (id) => agents.get(id)?.agent,
  list: async () => [...agents.values()].map(({ agent }) => agent),
  // The agent that has this id now may close over another customer than the one that a crash interrupted.
  checkRun({ agent, root, session }) {
    if ([...(agents.get(agent)?.claims ?? [])].some((claim) => claim.id === root || claim.session === session)) return;
    throw new PerdureError(
      'unavailable',
      `An earlier process left this run. To take it up, pass { id: ${JSON.stringify(root)} }.`,
    );
  },
};
let host: Promise<Host> | undefined;
let stopping: Promise<unknown> = Promise.resolve();
let leases = 0;
let linger: NodeJS.Timeout | undefined;

/** Keeps the worker up, and able to run `agent`, until the lease is released. */
export async function lease(agent: AgentDefinition, claim: Claim = {}): Promise<Lease> {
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
    const { worker } = await (host ??= stopping.then(start));
    return { client: worker.client, agent: entries[0]!.agent.id, released: released.signal, release };
  } catch (error) {
    release();
    throw error;
  }
}

function register(root: AgentDefinition, claim: Claim) {
  const isTaken = (id: string, agent: AgentDefinition) =>
    agents.get(id)?.claims.size && agents.get(id)?.original !== agent;
  const entries = [...familyOf([root]).values()].map((original) => {
    let id = original.id;
    for (let copy = 2; original === root && isTaken(id, original); copy++) id = `${root.id}-${copy}`;
    if (isTaken(id, original)) throw new TypeError(`Two running agents have the id "${id}". Give each its own.`);
    const known = agents.get(id);
    return known?.original === original ? known : { agent: { ...original, id }, original, claims: new Set<Claim>() };
  });
  for (const entry of entries) {
    entry.claims.add(claim);
    agents.set(entry.agent.id, entry);
  }
  return entries;
}

/** The queue is the same on each run of a script, so that it can take up what a crash left; a second copy takes the next. */
async function start(): Promise<Host> {
  const script = shortDigest(process.argv[1] ?? 'interactive');
  for (let slot = 1; ; slot++) {
    const taskQueue = `${TASK_QUEUE}-script-${script}-${slot}`;
    const unlock = tryLock(join(stateFolder({}), `${taskQueue}.lock`));
    if (!unlock) continue;
    try {
      return { worker: await startWorker({ taskQueue }, { catalog }), unlock };
    } catch (error) {
      unlock();
      throw error;
    }
  }
}

function stop(): void {
  const stopped = host?.then(({ worker, unlock }) => worker.stop().finally(unlock));
  host = undefined;
  stopping = Promise.allSettled([stopped]).then(() => {
    for (const [id, entry] of agents) if (entry.claims.size === 0) agents.delete(id);
  });
}
