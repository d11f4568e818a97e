// Events as rows. Each event names the one before it as its parent, so a conversation is a chain that can branch.
import { sql } from 'kysely';
import { PerdureError } from '../../agents/errors.ts';
import { FORMAT, type RunEvent, type StampedEvent } from '../../core/events.ts';
import { upgradeEvent } from '../../core/upgrade.ts';
import { digest } from '../../util/hash.ts';
import type { Db, RunRow, Sql } from '../database.ts';
import type { Tables } from '../tables.ts';

export type EventRow = Tables['events'];
/** An event with its id, and the id of the event before it. */
export type Link = { id: string; parent: string | null; event: StampedEvent };

/**
 * Gives each event its id and parent. The id is a hash of the run's id, the parent's id, and the event's type and time.
 * So a repeated append gets the same ids, even if a later release changes the events' other fields, and a run that was
 * reset gets new ids. Event format 1 hashed the whole event, and its events keep those ids: an event takes the id of
 * its counterpart in `stored`, if it has one.
 */
export function link(run: string, after: string | null, events: StampedEvent[], stored: Link[] = []): Link[] {
  let parent = after;
  return events.map((event, index) => {
    const known = stored[index];
    const isKnown = known && known.parent === parent && known.event.type === event.type && known.event.at === event.at;
    const identity = (event.v ?? 1) === 1 ? event : [event.type, event.at];
    return { parent, event, id: (parent = isKnown ? known.id : digest(JSON.stringify([run, parent, identity]))) };
  });
}

/** Decodes a row's event and upgrades it to the current format. Its large values are still references. */
export function eventIn({ codec }: Sql, { id, parent, run, seq, data }: EventRow): RunEvent & StampedEvent {
  const event = upgradeEvent(codec.decode<RunEvent>(data));
  if (event.v <= FORMAT) return Object.assign(event, { id, parent, run, seq });
  throw new PerdureError('unavailable', `Run ${run} has events from a newer Perdure. Upgrade Perdure.`);
}

/** Event ids that limit a chain. It starts at `since`, or just after `known`. */
export type Bounds = { since?: string | null; known?: string | null };

/** The events that lead to `head`, oldest first. */
export async function ancestry(db: Db, head: string, { since, known }: Bounds): Promise<EventRow[]> {
  const { rows } = await sql<EventRow>`
    with recursive chain (id, parent, depth) as (
      select id, parent, 0 from events where id = ${head}
      union all
      select events.id, events.parent, depth + 1 from chain join events on events.id = chain.parent
      where chain.id <> ${since ?? ''} and events.id <> ${known ?? ''}
    )
    select events.* from chain join events on events.id = chain.id order by depth desc`.execute(db);
  return rows;
}

/**
 * The run's own events up to `head`, without those of its subagents, of earlier runs in its session, or of a fork's
 * source.
 */
export async function ownEvents(database: Sql, run: RunRow, head = run.head, db = database.db) {
  const rows = head ? await ancestry(db, head, { since: run.first }) : [];
  return rows.filter((row) => row.run === run.id && row.seq > 0).map((row) => eventIn(database, row));
}
