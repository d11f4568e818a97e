// Which runs can be retried. The client asks in order to fail early, and the worker because any client can start a run.
import { PerdureError } from '../../agents/errors.ts';
import type { RunRow } from '../../store/database.ts';
import { ownEvents } from '../../store/events.ts';
import { digest } from '../../store/hash.ts';
import type { Store } from '../../store/index.ts';
import { head } from '../../workflows/json.ts';
import { MAX_NAME } from './start.ts';

/** A run has one retry at most, since that has this id. */
export function retryIdOf(id: string): string {
  const plain = `${id}-retry`;
  return plain.length <= MAX_NAME ? plain : `${head(id, MAX_NAME - 30)}-${digest(id)}-retry`;
}

export const cannotRetry = (id: string, why: string) =>
  new PerdureError('conflict', `Run ${id} cannot be retried: ${why}.`);

/** `turn` is the retry's place in the session, once it has one. */
export async function checkRetry(store: Store, source: RunRow, turn?: number | null): Promise<void> {
  const why = await obstacle(store, source, turn);
  if (why) throw cannotRetry(source.id, why);
}

/** Why the run cannot be retried, if it cannot. */
export async function obstacle(store: Store, source: RunRow, turn?: number | null): Promise<string | undefined> {
  if (source.parent !== null) return `it is a subagent. Retry the run ${source.root}`;
  if (source.status !== 'failed') return `it is ${source.status}, and only a failed run can be`;
  if (store.runs.stateOf(source).stop?.code === 'rejected') return 'it was rejected';
  if (await wasLeftAtItsGate(store, source)) return 'nobody had approved it';
  if (source.session === null) return undefined;

  const session = await store.sessions.get(source.session);
  if (!session || session.cleared >= source.turn!) return 'its session has been cleared since';
  // By the time that a retry opens, only runs that started can have changed the conversation.
  const isLast = turn
    ? (await store.sessions.latest(session.id, 1, turn))[0]?.id === source.id
    : session.turns === source.turn;
  return isLast ? undefined : 'its session has a later run';
}

async function wasLeftAtItsGate(store: Store, run: RunRow): Promise<boolean> {
  const { rules, upgraded, traits } = store.runs.stateOf(run);
  if (rules > 1 && !upgraded && !traits.gate) return false;
  const gate = (await store.log.started(run))?.gate;
  if (!gate) return false;
  return !(await ownEvents(store.sql, run)).some((event) => event.type === 'approval_granted' && event.call === gate);
}
