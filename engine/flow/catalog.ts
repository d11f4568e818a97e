// A flow may call an agent that the config does not list, even one that its function has just made. The runs below such
// a flow therefore see a catalog of their own, which gets that agent from the function.
import { LRUCache } from 'lru-cache';
import { type AgentDefinition, familyOf } from '../../agents/agent.ts';
import { PerdureError } from '../../agents/errors.ts';
import type { Call } from '../../core/call-types.ts';
import { callsIn } from '../../core/events.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { ownEvents } from '../../store/log/events.ts';
import type { Catalog } from '../catalog.ts';
import type { Flows } from './cache.ts';

type Found = { catalog: Catalog; root: RunRow };

/** The catalog with this agent and its subagents, which hide any others of the same id. */
export function withAgent(above: Catalog, agent: AgentDefinition): Catalog {
  const family = familyOf([agent]);
  return {
    ...above,
    find: async (id, source) => family.get(id) ?? above.find(id, source),
    list: async (which) => [...family.values(), ...(await above.list(which))],
  };
}

/** Makes a function that gives the catalog of a run below a flow. `parent` is needed until the run has a row. */
export function catalogsBelowFlows(store: Store, flows: Flows, base: Catalog) {
  const known = new LRUCache<string, Found>({ max: 5000, ttl: 60_000 });

  async function find(id: string, given?: string): Promise<Found> {
    const cached = known.get(id);
    if (cached) return cached;
    const parent = await store.runs.get(given ?? (await store.runs.get(id))?.parent ?? '');
    if (!parent) throw new PerdureError('store_behind', `The store lacks the run above ${id}.`);
    const above = parent.parent === null ? { catalog: base, root: parent } : await find(parent.id, parent.parent);
    base.checkRun?.(above.root);
    const found = { ...above, catalog: await withCalled(above.catalog, parent, id) };
    known.set(id, found);
    return found;
  }

  async function withCalled(above: Catalog, parent: RunRow, child: string): Promise<Catalog> {
    if (!store.runs.stateOf(parent).flow) return above;
    const { call, after } = await callOf(store, parent, child);
    if (call && !call.flow?.unlisted) return above;
    const flow = await above.find(parent.agent);
    const request = flow && call && (await flows.requestOf(parent, flow, { after, events: [] }, call.id));
    if (request?.kind !== 'agent' || typeof request.agent === 'string')
      throw new PerdureError('unavailable', `This worker cannot tell which agent the flow "${parent.agent}" called.`);
    return withAgent(above, request.agent);
  }

  // The look-up is put off until an agent is needed, so that other activities never wait for the flow's code.
  return (id: string, parent?: string): Catalog => {
    async function own(): Promise<Catalog> {
      const { catalog, root } = await find(id, parent);
      base.checkRun?.(root);
      return catalog;
    }
    return {
      ...base,
      checkRun: undefined,
      find: async (agent, source) => (await own()).find(agent, source),
      list: async (which) => (await own()).list(which),
    };
  };
}

/** The flow's call that started a subagent, and an event after which that call was open. */
async function callOf(store: Store, flow: RunRow, child: string): Promise<{ call?: Call; after: string | null }> {
  const open = store.runs.stateOf(flow).calls.find((call) => call.child === child);
  if (open) return { call: open, after: flow.head };
  // A terminated flow has no open calls any more, while its subagents still have to clean up.
  const events = await ownEvents(store.sql, flow);
  const started = events.find((event) => event.type === 'tool_started' && event.child === child);
  if (started?.type !== 'tool_started') return { after: null };
  return { call: events.flatMap(callsIn).find(({ id }) => id === started.call), after: started.id };
}
