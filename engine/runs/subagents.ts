// Reads subagents' progress and effects from the store, which is more up to date than their reports.
import { preview } from '../../core/ref.ts';
import type { SubagentEnd } from '../../core/run.ts';
import type { State } from '../../core/state.ts';
import { reportOf, usageOf } from '../../core/status.ts';
import { type Effect, effectsIn } from '../../store/calls/effects.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { ownEvents } from '../../store/log/events.ts';

const MOST_LISTED = 20;

/** The state, with the reports that its running subagents would give now. */
export async function withSubagents(store: Store, state: State): Promise<State> {
  const calls = state.calls.map(async (call) => {
    const row = call.child ? await store.runs.get(call.child) : undefined;
    if (!row) return call;
    return { ...call, report: reportOf(await withSubagents(store, store.runs.stateOf(row)), call.id) };
  });
  return { ...state, calls: await Promise.all(calls) };
}

export async function subagentEnd(store: Store, id: string): Promise<SubagentEnd | undefined> {
  const run = await store.runs.get(id);
  if (!run) return undefined;
  const state = await withSubagents(store, store.runs.stateOf(run));
  const effects = await repeatable(store, run);
  const list = (title: string, sure: boolean) => {
    const named = effects.filter((one) => one.sure === sure).map(({ call }) => `${call.name} ${preview(call.input)}`);
    const more = named.length > MOST_LISTED ? `, and ${named.length - MOST_LISTED} more` : '';
    return named.length > 0 ? `${title}: ${named.slice(0, MOST_LISTED).join(', ')}${more}.` : [];
  };
  const said = [list('These calls of it took effect', true), list('These may have', false)].flat().join(' ');
  return { usage: usageOf(state), worked: state.worked, ...(said && { effects: said }) };
}

/**
 * The subagent's effects that its parent could repeat by calling it again. A parent may do so if it failed, or left an
 * outcome unknown.
 */
async function repeatable(store: Store, run: RunRow): Promise<Effect[]> {
  const doubted = await store.doubts.unsettled(run);
  const completed = run.status === 'completed';
  if (completed && doubted.length === 0) return [];
  const all = await effectsBelow(store, run);
  const effects = all.filter(({ child }) => !child);
  if (!completed) return effects;
  // Another call of the tool in doubt needs approval anyway, so only the subagent's other effects matter here.
  const leftDoubt = all.some(({ call, sure }) => !sure && doubted.includes(call.name));
  return leftDoubt && effects.some(({ sure }) => sure) ? effects : [];
}

async function effectsBelow(store: Store, run: RunRow): Promise<Effect[]> {
  const effects: Effect[] = [];
  for (const effect of await ownEffects(store, run)) {
    const child = effect.child && (await store.runs.get(effect.child));
    effects.push(effect, ...(child ? await effectsBelow(store, child) : []));
  }
  return effects;
}

/** The effects in a run's log, and those that a reset took out of a flow's log. */
export async function ownEffects(store: Store, run: RunRow): Promise<Effect[]> {
  const logged = effectsIn(await ownEvents(store.sql, run));
  const repeated = new Set(logged.map(({ call }) => call.flow?.key));
  const undone = (await store.doubts.undoneIn(run)).filter(({ key }) => !repeated.has(key));
  return [...undone.map(({ key, name, input }) => ({ call: { id: key, name, input }, sure: false })), ...logged];
}
