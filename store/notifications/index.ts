// The notifications that are yet to be delivered. A row is written in the same transaction as the event that causes
// it, and deleted once its handler has returned.
import { sql } from 'kysely';
import type { NotificationType } from '../../agents/notifications.ts';
import type { State } from '../../core/state.ts';
import { digest } from '../../util/hash.ts';
import { chunks, type Db, insertNew, type RunRow, type Sql } from '../database.ts';
import type { Change } from '../requests.ts';
import type { Tables } from '../tables.ts';
import { notificationsOf } from './derive.ts';
import { subscribed, type Subscription, subscriptionIn } from './subscription.ts';

export type NotificationRow = Tables['notifications'];

/** A worker that has taken a notification renews its lease well within this time. */
export const LEASE_MS = 10_000;

/** What became of a delivery. With an `error`, it is due again at `retryAt`, or never if that is null. */
export type Delivery = { row: NotificationRow; error?: string; retryAt?: number | null };

/** The undelivered notifications of one type. `oldest` is a time, and `error` is from the oldest one that has failed. */
export type Backlog = {
  type: NotificationType;
  undelivered: number;
  failing: number;
  givenUp: number;
  oldest: number;
  run?: string;
  error?: string;
};

export class Notifications {
  readonly #sql: Sql;
  /** What this process's config asks for. */
  readonly own: Subscription | undefined;
  /** Called for each notification that this process queues. */
  onQueued?: (type: NotificationType) => void;

  constructor(database: Sql, own?: Subscription) {
    this.#sql = database;
    this.own = own;
  }

  /** Adds this process's subscription to a run that another process queued. */
  async subscribe(run: RunRow): Promise<void> {
    const subscription = subscribed(run.subscription, this.own);
    if (subscription === run.subscription) return;
    await this.#sql.write((tx) => tx.updateTable('runs').set({ subscription }).where('id', '=', run.id).execute());
  }

  /**
   * Queues the notifications for these events, whose ids are `ids`, and returns their types. `last` is the run's state
   * after all the events.
   */
  async note(tx: Db, run: RunRow, changes: Change[], ids: string[], last: State): Promise<NotificationType[]> {
    if (run.subscription === null || run.eval !== null) return [];
    const { queue, types } = subscriptionIn(run.subscription);
    const now = Date.now();
    const common = { queue, root: run.root, run: run.id, created_at: now, due_at: now, attempts: 0, error: null };
    const rows = notificationsOf(changes, last)
      .filter(({ type }) => types.includes(type))
      .map(({ type, cause, about, data }) => ({
        ...common,
        id: `msg_${digest(JSON.stringify([ids[cause], type, about]))}`,
        type,
        data: this.#sql.codec.encode({ ...data, at: changes[cause]!.event.at }),
      }));
    for (const some of chunks(rows)) await insertNew(tx.insertInto('notifications').values(some));
    return rows.map(({ type }) => type);
  }

  /** Leases up to `limit` notifications that are due, those that have been due longest first. */
  async take(queue: string, type: NotificationType, limit: number): Promise<NotificationRow[]> {
    const now = Date.now();
    const due = (db: Db) => {
      const own = db.selectFrom('notifications').select('id').where('queue', '=', queue).where('type', '=', type);
      return own.where('due_at', '<=', now).orderBy('due_at');
    };
    // A write wakes every reader of the store, so an idle worker only reads.
    if (!(await due(this.#sql.db).limit(1).executeTakeFirst())) return [];
    return this.#sql.write(async (tx) => {
      const free = this.#sql.kind === 'postgres' ? due(tx).forUpdate().skipLocked() : due(tx);
      const ids = (await free.limit(limit).execute()).map(({ id }) => id);
      if (ids.length === 0) return [];
      // The lease grows with each attempt, so that a handler which ends its process does so less and less often.
      const due_at = sql<number>`${sql.lit(now)} + ${sql.lit(LEASE_MS)} * (attempts + 1)`;
      const update = tx.updateTable('notifications').set({ due_at, attempts: sql`attempts + 1` });
      return update.where('id', 'in', ids).returningAll().execute();
    });
  }

  /** Extends the leases of the notifications whose handlers are still running. */
  async renew(ids: string[]): Promise<void> {
    const due_at = Date.now() + LEASE_MS;
    await this.#sql.write((tx) =>
      tx.updateTable('notifications').set({ due_at }).where('id', 'in', ids).where('due_at', '<', due_at).execute(),
    );
  }

  /** Deletes what was delivered, and sets the next attempt of the rest. */
  settle(deliveries: Delivery[]): Promise<void> {
    const delivered = deliveries.flatMap(({ row, error }) => (error === undefined ? row.id : []));
    return this.#sql.write(async (tx) => {
      for (const ids of chunks(delivered)) await tx.deleteFrom('notifications').where('id', 'in', ids).execute();
      for (const { row, error, retryAt } of deliveries) {
        if (error === undefined) continue;
        const update = tx.updateTable('notifications').set({ due_at: retryAt, error: this.#sql.codec.encode(error) });
        // If the attempts differ, the lease ran out and another worker has the row now.
        await update.where('id', '=', row.id).where('attempts', '=', row.attempts).execute();
      }
    });
  }

  /** Makes every notification that has failed due now, with its attempts counted anew. Returns how many. */
  retryFailed(queue: string): Promise<number> {
    return this.#sql.write(async (tx) => {
      const update = tx.updateTable('notifications').set({ due_at: Date.now(), attempts: 0 });
      const failed = update.where('queue', '=', queue).where('error', 'is not', null);
      return Number((await failed.executeTakeFirst()).numUpdatedRows);
    });
  }

  async backlog(queue: string): Promise<Backlog[]> {
    const own = this.#sql.db.selectFrom('notifications').where('queue', '=', queue);
    const counts = own.select([
      'type',
      sql<number>`count(*)`.as('undelivered'),
      sql<number>`count(case when due_at is not null then error end)`.as('failing'),
      sql<number>`count(*) - count(due_at)`.as('givenUp'),
      sql<number>`min(created_at)`.as('oldest'),
    ]);
    const withError = async (count: Backlog) => {
      const failed = own.select(['run', 'error']).where('type', '=', count.type).where('error', 'is not', null);
      const first = await failed.orderBy('created_at').limit(1).executeTakeFirst();
      return { ...count, ...(first && { run: first.run, error: this.#sql.codec.decode<string>(first.error!) }) };
    };
    return Promise.all((await counts.groupBy('type').orderBy('type').execute()).map(withError));
  }

  /** Whether any of these root runs has a notification from after `since` that is still to be delivered. */
  async areDue(roots: string[], since: number): Promise<boolean> {
    const due = this.#sql.db.selectFrom('notifications').select('id').where('due_at', 'is not', null);
    for (const some of chunks(roots)) {
      if (await due.where('root', 'in', some).where('created_at', '>', since).limit(1).executeTakeFirst()) return true;
    }
    return false;
  }
}
