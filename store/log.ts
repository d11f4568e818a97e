import { sql } from 'kysely';
import { PerdureError } from '../agents/errors.ts';
import type { Batch } from '../workflows/contract.ts';
import type { Of, RunEvent, TimedFact } from '../workflows/events.ts';
import { evolve, initialState, type State } from '../workflows/state.ts';
import { statusOf } from '../workflows/status.ts';
import type { Blobs } from './blobs.ts';
import { chunks, type Db, type RunRow, type Sql, type Tables } from './database.ts';
import { digest } from './hash.ts';
import { behind, lockRun } from './lock.ts';

export type EventRow = Tables['events'];
type Link = { id: string; parent: string | null; event: TimedFact };

/** `execution` is the Temporal execution that the events come from. */
export type Writer = { run: string; execution: string };

/**
 * An event's id is a hash of its run, its parent's id and itself. So an append that is repeated finds its events
 * there, and one from a run that was reset branches off instead of overwriting.
 */
export function link(run: string, after: string | null, events: TimedFact[]): Link[] {
  let parent = after;
  return events.map((event) => ({ parent, event, id: (parent = digest(JSON.stringify([run, parent, event]))) }));
}

export class Log {
  readonly #sql: Sql;
  readonly #blobs: Blobs;

  constructor(database: Sql, blobs: Blobs) {
    this.#sql = database;
    this.#blobs = blobs;
  }

  /** `head` is the id of the batch's last event. */
  async append(writer: Writer, batch: Batch, tx?: Db): Promise<{ head: string | null; run: RunRow }> {
    if (!tx) return this.#sql.write((own) => this.append(writer, batch, own));
    const { run, root } = await lockRun(this.#sql, tx, writer.run);
    const links = link(run.id, batch.after, batch.events);
    const head = links.at(-1)?.id ?? batch.after;
    const fresh = await this.#unseen(tx, run, batch.after, links);
    if (!fresh[0]) return { head, run };

    const rewound = run.head !== null && fresh[0].parent !== run.head;
    if (run.retired.includes(writer.execution) || (rewound && run.writer === writer.execution)) {
      throw new PerdureError('conflict', `The log of run ${run.id} has gone on without this execution.`);
    }
    const before = rewound ? await this.#stateAt(tx, run, fresh[0].parent) : this.#sql.codec.decode<State>(run.state);
    const state = fresh.reduce((folded, { event }) => evolve(folded, event), before);
    // The marker is for readers. It is off the chain, so the workflow and the store still agree on every id.
    const marker = rewound ? link(run.id, fresh[0].parent, [{ type: 'run_rewound', at: fresh[0].event.at }]) : [];
    const added = [...marker, ...fresh];

    const rows = added.map(({ id, parent, event }, index) => {
      const seq = root.seq + index + 1;
      return { root: run.root, seq, id, parent, run: run.id, data: this.#sql.codec.encode(event) };
    });
    for (const some of chunks(rows)) await tx.insertInto('events').values(some).execute();

    const seq = root.seq + added.length;
    if (run !== root) await tx.updateTable('runs').set({ seq }).where('id', '=', root.id).execute();

    const status = statusOf(state);
    const changes = {
      ...startOf(fresh[0]),
      ...(rewound && { retired: `${run.retired} ${run.writer}` }),
      // Only what changes is set, since setting an indexed column rewrites its index.
      ...(status.state !== run.status && { status: status.state }),
      ...(status.pending.length !== run.pending && { pending: status.pending.length }),
      ...((state.stop || run.stopping) && { stopping: state.stop && !state.ended ? (1 as const) : (0 as const) }),
      ...(run === root && { seq }),
      head,
      state: this.#sql.codec.encode(state),
      writer: writer.execution,
      updated_at: Date.now(),
    };
    await tx.updateTable('runs').set(changes).where('id', '=', run.id).execute();
    return { head, run: { ...run, ...changes } };
  }

  /** Appends the last events of a run whose workflow is closed, and shuts out whatever that left running. */
  seal(writer: Writer, batch: Batch): Promise<void> {
    return this.#sql.write(async (tx) => {
      const { run } = await this.append(writer, batch, tx);
      const retired = `${run.retired} ${writer.execution}`;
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
    for (const rows of chunks(await ancestry(this.#sql.db, head, bounds), 200)) yield this.#open(scope, rows, 'all');
  }

  async #open(scope: string, rows: EventRow[], values: 'all' | 'for readers'): Promise<RunEvent[]> {
    const events = rows.map(({ id, parent, run, seq, data }) => {
      return Object.assign(this.#sql.codec.decode<RunEvent>(data), { id, parent, run, seq });
    });
    await this.#blobs.resolve(scope, events, values);
    return events;
  }

  async #unseen(tx: Db, run: RunRow, after: string | null, links: Link[]): Promise<Link[]> {
    const ids = [after, ...links.map(({ id }) => id)];
    if (ids.includes(run.head)) return links.slice(ids.indexOf(run.head));

    const stored = new Set<string | null>([null]);
    for (const some of chunks(ids)) {
      for (const { id } of await tx.selectFrom('events').select('id').where('id', 'in', some).execute()) stored.add(id);
    }
    if (!stored.has(after)) throw behind(`event ${after} of run ${run.id}`);
    return links.filter(({ id }) => !stored.has(id));
  }

  async #stateAt(tx: Db, run: RunRow, head: string | null): Promise<State> {
    const rows = head ? await ancestry(tx, head, { since: run.first }) : [];
    const own = rows.filter((row) => row.run === run.id && row.seq > 0);
    return own.reduce((state, { data }) => evolve(state, this.#sql.codec.decode(data)), initialState(run.id));
  }
}

/** `since` is the oldest event wanted, and `known` the newest that is not. */
type Bounds = { since?: string | null; known?: string | null };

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

function startOf({ id, event }: Link): Partial<RunRow> {
  return event.type === 'run_started' ? { first: id, since: event.since === 'start' ? id : (event.since ?? null) } : {};
}
