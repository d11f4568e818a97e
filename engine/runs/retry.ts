// Which runs can be retried. The client checks to fail early, and the worker because any Temporal client can start a
// run.
import { PerdureError } from '../../agents/errors.ts';
import type { FlowState } from '../../core/state.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { ownEvents } from '../../store/log/events.ts';
import { digest } from '../../util/hash.ts';
import { truncate } from '../../util/text.ts';
import { MAX_NAME } from './checks.ts';

/** The id comes from the source's, so a run can have only one retry. */
export function retryIdOf(id: string): string {
  const plain = `${id}-retry`;
  return plain.length <= MAX_NAME ? plain : `${truncate(id, MAX_NAME - 30)}-${digest(id)}-retry`;
}

export const cannotRetry = (id: string, why: string) =>
  new PerdureError('conflict', `Run ${id} cannot be retried: ${why}.`);

/** `position` is the retry's place in the session, once it has one. */
export async function checkRetry(store: Store, source: RunRow, position?: number | null): Promise<void> {
  const why = await whyNotRetry(store, source, position);
  if (why) throw cannotRetry(source.id, why);
}

/** Why the run cannot be retried, if it cannot. */
export async function whyNotRetry(store: Store, source: RunRow, position?: number | null): Promise<string | undefined> {
  if (source.parent !== null) return `it is a subagent. Retry the run ${source.root}`;
  if (source.status !== 'failed') return `it is ${source.status}, and only a failed run can be`;
  const { stop: { code } = {}, flow } = store.runs.stateOf(source);
  if (flow && hasCleanedUp(flow)) return 'its flow has cleaned up, so its earlier steps may have been undone';
  if (code === 'rejected') return 'it was rejected';
  if (code === 'blocked') return 'a guard blocked it';
  if (code === 'store_behind') return 'the store lacks some of what it did, which a retry would do again';
  if (await wasLeftAtItsGate(store, source)) return 'nobody had approved it';
  if (source.session === null) return undefined;

  const session = await store.sessions.get(source.session);
  if (!session || session.cleared >= source.position!) return 'its session has been cleared since';
  // Once the retry has joined the session, a run that failed before it started does not count as a later one.
  const isLast = position
    ? (await store.sessions.latest(session.id, 1, position))[0]?.id === source.id
    : session.runs === source.position;
  return isLast ? undefined : 'its session has a later run';
}

function hasCleanedUp({ end, cleanedUp }: FlowState): boolean {
  return cleanedUp === true || (end !== undefined && 'failure' in end && !end.redo);
}

async function wasLeftAtItsGate(store: Store, run: RunRow): Promise<boolean> {
  const { rules, upgraded, traits } = store.runs.stateOf(run);
  if (rules > 1 && !upgraded && !traits.gate) return false;
  const gate = (await store.log.started(run))?.gate;
  if (!gate) return false;
  return !(await ownEvents(store.sql, run)).some((event) => event.type === 'approval_granted' && event.call === gate);
}

/**
 * The id of the run that this one is a retry of. The retry of a run that never started looks like a new run, and is
 * known only by its id.
 */
export async function retriedIn(store: Store, run: RunRow): Promise<string | undefined> {
  const { retryOf } = await store.runs.sourceOf(run);
  if (retryOf || !run.id.endsWith('-retry')) return retryOf;
  const stem = await store.runs.get(run.id.replace(/-retry$/, ''));
  const isSameJob =
    stem?.user === run.user && stem.tenant === run.tenant && stem.agent === run.agent && stem.session === run.session;
  return isSameJob && stem.status === 'failed' && !stem.first ? stem.id : undefined;
}
