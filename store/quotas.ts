// Counts what users and tenants have used. Checking a count and adding to it happen in one transaction, under a lock on
// the count's owner, so quotas hold across processes.
import { sql as raw } from 'kysely';
import type { Cap, Quotas } from '../agents/quotas.ts';
import { type Db, insertNew, type Sql } from './database.ts';
import type { Secret } from './encryption/secret.ts';
import { inTenant } from './tenants.ts';

/** A reservation lapses this long after its last renewal, in case its worker has died. */
export const RESERVATION_MS = 20_000;
/** A start that was counted, and whose run is not in the store yet, counts as an open run for this long. */
const ARRIVAL_MS = 60_000;
const HOUR = 3_600_000;

/** A user or a tenant, with the caps that hold for them. `owner` is a hash of the other three names. */
export type Account = { of: keyof Quotas; user?: string; tenant?: string; owner: string; caps: Cap[] };
export type Spend = { tokens: number; cost: number };
/** A cap with its count. `resetsAt` is unset while no period is running. */
export type Reading = Cap & { of: keyof Quotas; used: number; reserved: number; resetsAt?: number };

export const isSpend = (cap: Cap): cap is Cap & { measure: keyof Spend } =>
  cap.measure === 'tokens' || cap.measure === 'cost';

/** Sums of dollars have rounding errors: ten times 0.1 is just under 1. */
const reaches = (amount: number, limit: number) => amount >= limit - 1e-12;
export const isUsedUp = ({ used, limit }: Reading) => reaches(used, limit);
/** Whether the model calls that are under way could use up what is left. */
export const isReserved = ({ used, reserved, limit }: Reading) => reaches(used + reserved, limit);

const ownersOf = (accounts: Account[]) => accounts.map(({ owner }) => owner);

export class QuotaCounts {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async read(accounts: Account[], db = this.#sql.db): Promise<Reading[]> {
    if (accounts.length === 0) return [];
    const [owners, now] = [ownersOf(accounts), Date.now()];
    const running = db.selectFrom('quota_counts').selectAll().where('ends_at', '>', now);
    const counts = await running.where('owner', 'in', owners).execute();
    const live = db.selectFrom('quota_reservations').selectAll().where('expires_at', '>', now);
    const hasSpend = accounts.some(({ caps }) => caps.some(isSpend));
    const reservations = hasSpend ? await live.where('owner', 'in', owners).execute() : [];

    const readings: Reading[] = [];
    for (const account of accounts) {
      const own = reservations.filter(({ owner }) => owner === account.owner);
      for (const cap of account.caps) {
        const count = counts.find(({ owner, period }) => owner === account.owner && period === cap.period);
        const used = cap.measure === 'open' ? await openRuns(db, account) : (count?.[cap.measure] ?? 0);
        const reserved = isSpend(cap) ? own.reduce((total, one) => total + one[cap.measure], 0) : 0;
        readings.push({ ...cap, of: account.of, used, reserved, resetsAt: count?.ends_at });
      }
    }
    return readings;
  }

  /** Counts a run's start, unless it was counted before. If any caps are used up, it returns those and counts nothing. */
  countStart(accounts: Account[], run: string): Promise<Reading[]> {
    return this.#locked(accounts, async (tx) => {
      const counted = await tx.selectFrom('quota_starts').select('owner').where('run', '=', run).execute();
      const fresh = accounts.filter((account) => !counted.some(({ owner }) => owner === account.owner));
      if (fresh.length === 0 || ((await statusOf(tx, run)) ?? 'queued') !== 'queued') return [];
      const usedUp = (await this.read(fresh, tx)).filter(isUsedUp);
      if (usedUp.length > 0) return usedUp;

      // Once a run has left the queue, its own row shows that it was counted.
      const begun = raw<boolean>`exists (select 1 from runs where id = quota_starts.run and status <> 'queued')`;
      await tx.deleteFrom('quota_starts').where('owner', 'in', ownersOf(fresh)).where(begun).execute();
      const starts = fresh.map(({ owner }) => ({ owner, run, created_at: Date.now() }));
      await tx.insertInto('quota_starts').values(starts).execute();
      await add(tx, fresh, ({ measure }) => measure === 'runs', { runs: 1, tokens: 0, cost: 0 });
      return [];
    });
  }

  /** Takes back the count of a start that failed. If the run begins after all, its worker counts it. */
  uncountStart(accounts: Account[], run: string): Promise<void> {
    return this.#locked(accounts, async (tx) => {
      if (await statusOf(tx, run)) return;
      const starts = tx.deleteFrom('quota_starts').where('run', '=', run).where('owner', 'in', ownersOf(accounts));
      for (const { owner, created_at } of await starts.returningAll().execute()) {
        const counts = tx.updateTable('quota_counts').where('owner', '=', owner).where('runs', '>', 0);
        // A period that began later does not include this start.
        const included = counts.where(raw<boolean>`ends_at - period <= ${created_at + 1000}`);
        await included.set({ runs: raw`runs - 1` }).execute();
      }
    });
  }

  /** Reserves the most that a model call may spend. If any caps have no room, it returns those and reserves nothing. */
  reserve(accounts: Account[], id: string, most: Spend): Promise<Reading[]> {
    return this.#locked(accounts, async (tx) => {
      // An earlier try may have committed although its answer was lost.
      await release(tx, accounts, id);
      const full = (await this.read(accounts, tx)).filter(isReserved);
      if (full.length > 0) return full;
      const rows = accounts.map(({ owner }) => ({ owner, id, ...most, expires_at: Date.now() + RESERVATION_MS }));
      await insertNew(tx.insertInto('quota_reservations').values(rows));
      return [];
    });
  }

  async renew(accounts: Account[], id: string): Promise<void> {
    await this.#locked(accounts, (tx) => {
      const update = tx.updateTable('quota_reservations').set({ expires_at: Date.now() + RESERVATION_MS });
      return update.where('owner', 'in', ownersOf(accounts)).where('id', '=', id).execute();
    });
  }

  /** Replaces a reservation with what the call spent. Safe to repeat. */
  settle(accounts: Account[], id: string, spent: Spend): Promise<void> {
    return this.#locked(accounts, async (tx) => {
      const wasReserved = await release(tx, accounts, id);
      if (wasReserved && spent.tokens + spent.cost > 0) await add(tx, accounts, isSpend, { ...spent, runs: 0 });
    });
  }

  /** Deletes the counts of periods that have ended, and what dead processes left behind. */
  async prune(now = Date.now()): Promise<void> {
    const queued = raw<boolean>`exists (select 1 from runs where id = quota_starts.run and status = 'queued')`;
    const old = now - HOUR;
    await this.#sql.write((tx) => tx.deleteFrom('quota_counts').where('ends_at', '<=', now).execute());
    await this.#sql.write((tx) => tx.deleteFrom('quota_reservations').where('expires_at', '<', old).execute());
    await this.#sql.write((tx) => {
      const starts = tx.deleteFrom('quota_starts').where('created_at', '<', old);
      return starts.where((where) => where.not(queued)).execute();
    });
  }

  #locked<T>(accounts: Account[], work: (tx: Db) => Promise<T>): Promise<T> {
    return this.#sql.write(async (tx) => {
      // Locks are taken in one order, to avoid deadlocks. SQLite runs one write transaction at a time, and needs none.
      for (const owner of this.#sql.kind === 'postgres' ? ownersOf(accounts).sort() : [])
        await raw`select pg_advisory_xact_lock(hashtext('perdure quotas'), hashtext(${owner}))`.execute(tx);
      return work(tx);
    });
  }
}

async function statusOf(db: Db, run: string) {
  return (await db.selectFrom('runs').select('status').where('id', '=', run).executeTakeFirst())?.status;
}

/** One statement, so that a run which leaves the queue meanwhile is counted exactly once. */
async function openRuns(db: Db, { owner, user, tenant }: Account): Promise<number> {
  const ofUser = user === undefined ? raw`` : raw`and "user" = ${user}`;
  const { rows } = await raw<{ open: number }>`select
    (select count(*) from runs
      where parent is null and status in ('running', 'waiting') and eval is null and ${inTenant(tenant)} ${ofUser}) +
    (select count(*) from quota_starts left join runs on id = run
      where owner = ${owner}
      and (status = 'queued' or id is null and quota_starts.created_at > ${Date.now() - ARRIVAL_MS})) as open`.execute(
    db,
  );
  return rows[0]!.open;
}

/** Returns whether the reservation existed. */
async function release(tx: Db, accounts: Account[], id: string): Promise<boolean> {
  const own = tx.deleteFrom('quota_reservations').where('owner', 'in', ownersOf(accounts)).where('id', '=', id);
  return (await own.executeTakeFirst()).numDeletedRows > 0;
}

/** Adds to the count of each period that a chosen cap has. A period that has ended begins again. */
async function add(tx: Db, accounts: Account[], isChosen: (cap: Cap) => boolean, amounts: Spend & { runs: number }) {
  const now = Date.now();
  const rows = accounts.flatMap(({ owner, caps }) => {
    const periods = new Set(caps.filter(isChosen).map(({ period }) => period));
    return [...periods].map((period) => ({ owner, period, ends_at: now + period, ...amounts }));
  });
  if (rows.length === 0) return;
  await tx.deleteFrom('quota_counts').where('owner', 'in', ownersOf(accounts)).where('ends_at', '<=', now).execute();
  const sum = (name: string) => raw<number>`quota_counts.${raw.ref(name)} + excluded.${raw.ref(name)}`;
  const sums = { runs: sum('runs'), tokens: sum('tokens'), cost: sum('cost') };
  const insert = tx.insertInto('quota_counts').values(rows);
  await insert.onConflict((same) => same.columns(['owner', 'period']).doUpdateSet(sums)).execute();
}

/** When a store gets its first key, its hashes change. This moves the counts to the new hashes. */
export async function concealOwners(tx: Db, secret: Secret): Promise<void> {
  for (const table of ['quota_counts', 'quota_starts'] as const) {
    for (const { owner } of await tx.selectFrom(table).select('owner').distinct().execute())
      await tx.updateTable(table).set('owner', secret.conceal(owner)).where('owner', '=', owner).execute();
  }
}
