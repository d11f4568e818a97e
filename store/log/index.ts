// The event log. An append stores the events and updates the run's row, its doubts, its requests and its
// notifications in one transaction.
import { PerdureError } from '../../agents/errors.ts';
import type { NotificationType } from '../../agents/notifications.ts';
import { type Of, type RunEvent, stamp, type StampedEvent } from '../../core/events.ts';
import { evolve } from '../../core/evolve.ts';
import { isStopping } from '../../core/flow.ts';
import type { State } from '../../core/state.ts';
import { statusOf } from '../../core/status.ts';
import type { Batch, Stored } from '../../workflows/contract.ts';
import { type Blobs, referencesIn } from '../blobs.ts';
import { Doubts } from '../calls/doubts.ts';
import { chunks, type Db, type RunRow, type Sql, stateIn } from '../database.ts';
import { lockRun, storeLacks } from '../lock.ts';
import { dropUnchecked, hasDoneChecking } from '../unchecked.ts';
import type { Notifications } from '../notifications/index.ts';
import { subscribed } from '../notifications/subscription.ts';
import { type Change, Requests } from '../requests.ts';
import { changedFigures, noteIncident } from '../stats/count.ts';
import { ancestry, type Bounds, eventIn, type EventRow, type Link, link } from './events.ts';
import { rewind } from './rewind.ts';

/**
 * `execution` is the Temporal execution that the events come from. `isSealing` is set by a process that ends the log of
 * a closed workflow, which may belong to another project. `isReplaced` asks Temporal whether the run has a later
 * execution, since the store knows only those that have appended.
 */
export type Writer = { run: string; execution: string; isSealing?: boolean; isReplaced?(): Promise<boolean> };

/** `added` are the events that were new, each with the run's state before it. `queued` are their notifications. */
export type Appended = {
  stored: Stored;
  run: RunRow;
  state: State;
  added: (Change & Link)[];
  queued?: NotificationType[];
};

/** `before` is the run's state up to the event. */
export type Watcher = (event: StampedEvent, run: RunRow, before: State) => void;

/** The most events, and bytes of large values, in one page of a conversation. */
const PAGE = { events: 200, bytes: 4_000_000 };

/** A long run has thousands of executions, and only the latest can still have an activity under way. */
const MAX_RETIRED = 50;

export class Log {
  readonly #sql: Sql;
  readonly #blobs: Blobs;
  readonly #doubts: Doubts;
  readonly #requests: Requests;
  readonly #notifications: Notifications;
  readonly #watchers: Watcher[] = [];

  constructor(database: Sql, blobs: Blobs, notifications: Notifications) {
    this.#sql = database;
    this.#blobs = blobs;
    this.#doubts = new Doubts(database);
    this.#requests = new Requests(database);
    this.#notifications = notifications;
  }

  /** Calls `watcher` once for each new event that this process stores, however often the event's batch is sent. */
  watch(watcher: Watcher): void {
    this.#watchers.push(watcher);
  }

  async append(writer: Writer, batch: Batch, tx?: Db): Promise<Appended> {
    const appended = await (tx
      ? this.#append(tx, writer, batch)
      : this.#sql.write((own) => this.#append(own, writer, batch)));
    for (const { event, before } of appended.added)
      for (const watch of this.#watchers) watch(event, appended.run, before);
    for (const type of appended.queued ?? []) this.#notifications.onQueued?.(type);
    return appended;
  }

  async #append(tx: Db, writer: Writer, batch: Batch): Promise<Appended> {
    const { run, root } = await lockRun(this.#sql, tx, writer.run);
    const { head, fresh } = await this.#unseen(tx, run, batch);
    let state = stateIn(this.#sql, run);
    if (!fresh[0]) return { stored: { head, undone: state.undone }, run, state, added: [] };

    const rewound = run.head !== null && fresh[0].parent !== run.head;
    const isStale = run.writer === writer.execution ? rewound : await writer.isReplaced?.();
    if (isStale || run.retired.includes(writer.execution)) {
      throw new PerdureError('conflict', `The log of run ${run.id} has gone on without this execution.`);
    }
    const links = [...fresh];
    const reset: Change[] = rewound ? [{ event: { type: 'run_rewound', at: fresh[0].event.at }, before: state }] : [];
    if (rewound) {
      const { parent, event } = fresh[0];
      const undone = await rewind(this.#sql, tx, run, fresh);
      await this.#requests.note(tx, run, reset, undone.state);
      state = undone.state;
      // The marker only informs readers. No event has it as its parent, so the ids that the workflow knows stay valid.
      links.unshift(
        ...link(run.id, parent, [stamp({ type: 'run_rewound', usage: undone.usage }, event.at, event.v ?? 1)]),
      );
    }
    const added: Appended['added'] = [];
    for (const linked of fresh) {
      added.push({ ...linked, before: state });
      state = evolve(state, linked.event);
    }
    await this.#doubts.note(tx, run, added);
    await this.#requests.note(tx, run, added, state);
    for (const { event, before } of added) {
      const noted = noteIncident(tx, root, event, before.calls);
      if (noted) await noted;
    }
    if (hasDoneChecking(state)) await dropUnchecked(tx, run);
    // A run that began before its project had handlers gets them now.
    const subscription = subscribed(run.subscription, writer.isSealing ? undefined : this.#notifications.own);
    const ids = links.map(({ id }) => id);
    const queued = await this.#notifications.note(tx, { ...run, subscription }, [...reset, ...added], ids, state);

    const rows = links.map(({ id, parent, event }, index) => {
      const seq = root.seq + index + 1;
      return { root: run.root, seq, id, parent, run: run.id, data: this.#sql.codec.encode(event) };
    });
    const inserts = [...chunks(rows)].map((some) => tx.insertInto('events').values(some));
    // Postgres can make the last insert part of the update below, which saves a round trip.
    const joined = this.#sql.kind === 'postgres' && inserts.pop();
    for (const insert of inserts) await insert.execute();

    const seq = root.seq + links.length;
    if (run !== root) await tx.updateTable('runs').set({ seq }).where('id', '=', root.id).execute();

    const status = statusOf(state);
    const changes = {
      ...startOf(fresh[0]),
      // Even if a reset had nothing to undo, a slow activity from before it must not take the log back.
      ...(run.writer !== writer.execution && { retired: withRetired(run, run.writer) }),
      ...(rewound && { cancelled: 0 as const }),
      // Only what changes is set, since setting an indexed column rewrites its index.
      ...(status.state !== run.status && { status: status.state }),
      ...(status.pending.length !== run.pending && { pending: status.pending.length }),
      ...((isStopping(state) || run.stopping) && {
        stopping: isStopping(state) && !state.ended ? (1 as const) : (0 as const),
      }),
      ...changedFigures(run, state, status.state),
      ...(run === root && { seq }),
      subscription,
      head,
      state: this.#sql.codec.encode(state),
      writer: writer.execution,
      updated_at: Date.now(),
    };
    const writing = joined ? tx.with('added', () => joined) : tx;
    await writing.updateTable('runs').set(changes).where('id', '=', run.id).execute();
    return { stored: { head, undone: state.undone }, run: { ...run, ...changes }, state, added, queued };
  }

  /**
   * Appends the last events of a run whose workflow is closed, and refuses later appends from its leftover activities.
   */
  seal(writer: Writer, batch: Batch): Promise<void> {
    return this.#sql.write(async (tx) => {
      const { run } = await this.append({ ...writer, isSealing: true }, batch, tx);
      const retired = withRetired(run, writer.execution);
      await tx.updateTable('runs').set({ retired }).where('id', '=', run.id).execute();
    });
  }

  /** A page of the events of a root run and its subagents, in order. */
  async read({ root, scope }: RunRow, after: number, limit = 500): Promise<RunEvent[]> {
    const from = Math.min(after, Number.MAX_SAFE_INTEGER);
    const query = this.#sql.db.selectFrom('events').selectAll().where('root', '=', root).where('seq', '>', from);
    return this.#open(scope, await query.orderBy('seq').limit(limit).execute(), 'for readers');
  }

  /** One event, with every value in it, if it belongs to `scope`. */
  async get(scope: string, id: string): Promise<RunEvent | undefined> {
    const query = this.#sql.db.selectFrom('events').innerJoin('runs', 'runs.id', 'events.root').selectAll('events');
    const rows = await query.where('events.id', '=', id).where('runs.scope', '=', scope).execute();
    return (await this.#open(scope, rows, 'all'))[0];
  }

  /** The run's first event, unless it never started. */
  async started({ scope, first }: RunRow): Promise<Of<RunEvent, 'run_started'> | undefined> {
    const event = first ? await this.get(scope, first) : undefined;
    return event?.type === 'run_started' ? event : undefined;
  }

  /** The events that lead to `head`, oldest first and with every value in them, a page at a time. */
  async *chain(scope: string, head: string, bounds: Bounds = {}): AsyncGenerator<RunEvent[]> {
    const rows = await ancestry(this.#sql.db, head, bounds);
    yield* this.pages(
      scope,
      rows.map((row) => eventIn(this.#sql, row)),
    );
  }

  /** Replaces the references in the events with their values, a page at a time. */
  async *pages<Event extends object>(scope: string, events: Iterable<Event>): AsyncGenerator<Event[]> {
    let page: Event[] = [];
    let bytes = 0;
    const resolved = () => this.#blobs.resolve(scope, page, 'all').then(() => page);
    for (const event of events) {
      page.push(event);
      for (const { ref } of referencesIn(event)) bytes += ref.bytes;
      if (page.length < PAGE.events && bytes < PAGE.bytes) continue;
      yield await resolved();
      [page, bytes] = [[], 0];
    }
    if (page.length > 0) yield await resolved();
  }

  async #open(scope: string, rows: EventRow[], values: 'all' | 'for readers'): Promise<RunEvent[]> {
    const events = rows.map((row) => eventIn(this.#sql, row));
    await this.#blobs.resolve(scope, events, values);
    return events;
  }

  /** The batch's events that are not stored yet, and the id of the batch's last event. */
  async #unseen(tx: Db, run: RunRow, { after, events }: Batch): Promise<{ head: string | null; fresh: Link[] }> {
    let links = link(run.id, after, events);
    const ids = () => [after, ...links.map(({ id }) => id)];
    const known = ids().indexOf(run.head);
    if (known >= 0) return { head: ids().at(-1)!, fresh: links.slice(known) };

    if (run.head && events[0] && events[0].v === undefined) {
      const rows = await ancestry(tx, run.head, { since: run.first, known: after });
      const stored = rows.map((row) => ({ id: row.id, parent: row.parent, event: eventIn(this.#sql, row) }));
      links = link(run.id, after, events, stored);
    }
    const stored = new Set<string | null>([null]);
    for (const some of chunks(ids())) {
      for (const { id } of await tx.selectFrom('events').select('id').where('id', 'in', some).execute()) stored.add(id);
    }
    if (!stored.has(after)) throw storeLacks(`event ${after} of run ${run.id}`);
    return { head: ids().at(-1)!, fresh: links.filter(({ id }) => !stored.has(id)) };
  }
}

function withRetired({ retired }: RunRow, execution: string): string {
  return [...retired.split(' '), execution].slice(-MAX_RETIRED).join(' ');
}

function startOf({ id, event }: Link): Partial<RunRow> {
  if (event.type !== 'run_started') return {};
  return { first: id, since: event.since === 'start' ? id : (event.since ?? null), input: null };
}
