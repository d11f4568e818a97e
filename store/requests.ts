// The approvals and questions that runs have put to people, and how each ended. The rows are derived from the log, and
// written in the same transaction as the events.
import { sql as raw } from 'kysely';
import type { StampedEvent } from '../core/events.ts';
import { isStopping } from '../core/flow.ts';
import type { Pending } from '../core/pending.ts';
import type { State } from '../core/state.ts';
import { openCalls } from '../core/status.ts';
import { digest } from '../util/hash.ts';
import type { Json } from '../util/json.ts';
import { type Db, type RunRow, type Sql, stateIn } from './database.ts';
import { lockRun } from './lock.ts';
import { olderThan, type Paging } from './paging.ts';
import type { Tables } from './tables.ts';
import { inTenant } from './tenants.ts';

export const OUTCOMES = ['waiting', 'approved', 'rejected', 'answered', 'expired', 'cancelled', 'replaced'] as const;

/** A decision that has been signalled to Temporal, and that no worker has carried out yet. */
export type SentDecision = {
  /** What was decided. */
  decision: 'approve' | 'reject' | 'respond';
  /** Who decided. */
  by?: string;
  /** When the decision was sent, in milliseconds since 1970. */
  at: number;
  /** The input that the approver gave in place of the model's. */
  edit?: Json;
  /** The reason for a rejection. */
  reason?: string;
};

export type RequestData = Pick<Pending, 'tool' | 'input' | 'parsed' | 'roles' | 'notRequester' | 'requesters'> & {
  /** `replaced`: another request about the same call took its place. `cancelled`: the run stopped. */
  outcome: (typeof OUTCOMES)[number];
  /** Who ended the wait. */
  by?: string;
  /** When the wait ended, in milliseconds since 1970. */
  at?: number;
  /** The input that the approver gave in place of the model's. */
  edit?: Json;
  /** Why it was rejected. */
  reason?: string;
};

/** An event, with the run's state before it. */
export type Change = { event: StampedEvent; before: State };

export type RequestRow = Tables['requests'];

export const requestKey = ({ id, kind }: Pick<Pending, 'id' | 'kind'>) => `${kind} ${id}`;

export class Requests {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Records the requests that these events open and close. `last` is the run's state after all of them. */
  async note(tx: Db, run: RunRow, changes: Change[], last: State): Promise<void> {
    const touched = new Map<string, { wait: Pending; end?: End }>();
    for (const [index, { event, before }] of changes.entries()) {
      const [was, now] = [waitsIn(before), waitsIn(changes[index + 1]?.before ?? last)];
      for (const wait of was) if (!now.has(wait)) touched.set(requestKey(wait), { wait, end: endOf(wait, event) });
      for (const wait of now) if (!was.has(wait)) touched.set(requestKey(wait), { wait });
    }
    for (const { wait, end } of touched.values()) {
      const { sent, ...row } = this.#row(run, wait, end);
      await upsert(tx, { ...row, sent }, end ? { ...row, sent } : row);
    }
  }

  /** Sets or clears the decision that has been sent for a request. Does nothing if the request no longer waits. */
  setSent(pending: Pending, sent: SentDecision | undefined): Promise<void> {
    const { codec } = this.#sql;
    return this.#sql.write(async (tx) => {
      const { run } = await lockRun(this.#sql, tx, pending.run);
      const wait = [...waitsIn(stateIn(this.#sql, run))].find((one) => requestKey(one) === requestKey(pending));
      if (!wait) return;
      const change = { sent: sent ? codec.encode(sent) : null };
      await upsert(tx, { ...this.#row(run, wait), ...change }, change);
    });
  }

  /** The decisions that were left waiting for a worker in a root run and its subagents, by `requestKey`. */
  async sent(root: string): Promise<Map<string, SentDecision>> {
    const query = this.#sql.db.selectFrom('requests').select(['id', 'kind', 'sent']).where('root', '=', root);
    const rows = await query.where('sent', 'is not', null).execute();
    return new Map(rows.map((row) => [requestKey(row), this.#sql.codec.decode(row.sent!)]));
  }

  dataOf(row: RequestRow): RequestData {
    return this.#sql.codec.decode(row.data);
  }

  /** Oldest first. */
  withIds(ids: string[], tenant?: string): Promise<RequestRow[]> {
    const query = this.#of(tenant).where('id', 'in', ids);
    return query.orderBy('updated_at').orderBy('kind').execute();
  }

  /** Newest first, and without the requests of evals. */
  decidedBy(name: string, paging: Paging, tenant?: string): Promise<RequestRow[]> {
    // Rows from before the store had a key have the plain hash.
    const hashes = [this.#sql.codec.digest(name), digest(name)];
    const inEval = raw<boolean>`exists (select 1 from runs where runs.id = requests.run and runs.eval is not null)`;
    const query = this.#of(tenant)
      .where('decider', 'in', hashes)
      .where((row) => row.not(inEval));
    return olderThan(query, 'updated_at', paging).execute();
  }

  /** The requests of one tenant, or of all. */
  #of(tenant: string | undefined) {
    const all = this.#sql.db.selectFrom('requests').selectAll();
    return tenant === undefined ? all : all.where(inTenant(tenant));
  }

  #row(run: RunRow, wait: Pending, end: End = { outcome: 'waiting' }): RequestRow {
    const { codec } = this.#sql;
    const { id, kind, tool, input, parsed, roles, notRequester, requesters } = wait;
    const data = codec.encode({ tool, input, parsed, roles, notRequester, requesters, ...end } satisfies RequestData);
    const decider = end.by === undefined ? null : codec.digest(end.by);
    const { root, tenant } = run;
    return { id, kind, root, run: run.id, tenant, decider, updated_at: end.at ?? Date.now(), sent: null, data };
  }
}

async function upsert(tx: Db, row: RequestRow, change: Partial<RequestRow>): Promise<void> {
  const insert = tx.insertInto('requests').values(row);
  await insert.onConflict((same) => same.columns(['id', 'kind']).doUpdateSet(change)).execute();
}

/** `evolve` keeps the same object for a request while it waits, so requests can be compared by identity. */
export function waitsIn(state: State): Set<Pending> {
  return new Set(isStopping(state) ? [] : openCalls(state).flatMap(({ waiting }) => waiting ?? []));
}

type End = Omit<RequestData, 'tool' | 'input' | 'parsed'>;

export function endOf({ deadline = Infinity }: Pending, event: StampedEvent): End {
  const { at } = event;
  switch (event.type) {
    case 'approval_granted':
      return { outcome: 'approved', at, by: event.by, edit: event.input };
    case 'approval_rejected':
      return { outcome: event.expired ? 'expired' : 'rejected', at, by: event.by, reason: event.reason };
    case 'memory_set':
      return { outcome: 'answered', at, by: event.by };
    case 'tool_finished':
      if (event.outcome === 'ok') return { outcome: 'answered', at, by: event.by };
      return { outcome: at >= deadline ? 'expired' : 'cancelled', at };
    case 'call_changed':
      return { outcome: 'replaced', at, by: event.by, edit: event.input };
    case 'message_received':
    case 'memory_offered':
    case 'run_upgraded':
      return { outcome: 'replaced', at };
    default:
      return { outcome: 'cancelled', at };
  }
}
