// A Temporal reset takes a run back to an earlier event. The tokens that it spent and the effects that it had after
// that event are not undone, so this file counts the tokens and raises a doubt for each effect.
import { isDeepStrictEqual } from 'node:util';
import { callsIn, isEnding, type StampedEvent } from '../../core/events.ts';
import { evolve } from '../../core/evolve.ts';
import { initialState, type State } from '../../core/state.ts';
import { addUsage, NO_USAGE, type Usage } from '../../core/usage.ts';
import { Doubts } from '../calls/doubts.ts';
import { effectsIn } from '../calls/effects.ts';
import { type Db, type RunRow, type Sql, stateIn } from '../database.ts';
import { type Link, ownEvents } from './events.ts';

/** `fresh` are the first events after the reset. Returns the state before them, and what the undone steps spent. */
export async function rewind(sql: Sql, tx: Db, run: RunRow, fresh: Link[]): Promise<{ state: State; usage: Usage }> {
  const kept = await ownEvents(sql, run, fresh[0]!.parent, tx);
  const state = kept.reduce(evolve, initialState(run.id));
  const keptIds = new Set(kept.map(({ id }) => id));
  // Some events are not really undone: Temporal gives the new execution the activity results from before the reset
  // point, and a call that is still open finds its outcome in its claim.
  const again = fresh.map(({ event }) => event);
  const open = new Set([...state.calls, ...again.flatMap(callsIn)].map(({ id }) => id));
  const lost = (await ownEvents(sql, run, run.head, tx)).filter(({ id }) => !keptIds.has(id));
  const undone = lost.filter((event) => !('call' in event && open.has(event.call)));

  let usage = NO_USAGE;
  for (const event of undone) {
    const isTotal = isEnding(event) || event.type === 'subagent_reported';
    if (!isTotal && 'usage' in event && !again.some((other) => isSameSpend(event, other)))
      usage = addUsage(usage, event.usage);
  }
  const acted = effectsIn(undone).map(({ call }) => call);
  await new Doubts(sql).raiseUndone(tx, run, acted, lost);

  return { usage, state: { ...state, undone: addUsage(usage, stateIn(sql, run).undone) } };
}

function isSameSpend(a: StampedEvent, b: StampedEvent): boolean {
  return a.type === b.type && 'usage' in a && 'usage' in b && isDeepStrictEqual(a.usage, b.usage);
}
