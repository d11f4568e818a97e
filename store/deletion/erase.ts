// Deletes all that is stored for a run, a session or a user. A new table with such rows has to be added to `TABLES_BY`.
import { PerdureError } from '../../agents/errors.ts';
import { OPEN } from '../../core/run.ts';
import { chunks, type Db, type RunRow, selectRuns, type Sql } from '../database.ts';
import { locked } from '../lock.ts';
import { lockUser } from '../memories.ts';
import { sessionName } from '../../core/session-key.ts';
import { inTenant } from '../tenants.ts';
import { addTombstones, ownerOf } from './tombstones.ts';

/** The tables to delete from, grouped by the column that names a row's owner. */
const TABLES_BY = {
  root: ['events', 'claims', 'requests', 'messages', 'notifications', 'eval_tries', 'feedback', 'incidents'],
  run: ['memory_writes', 'quota_starts'],
  scope: ['blobs', 'snapshots', 'doubts', 'sessions'],
  source: ['eval_tries'],
  eval: ['eval_tries'],
  user: ['memories', 'eval_tries', 'feedback'],
} as const;

/** A session with all its runs, or a root run that has no session. */
export type Erasable = ({ session: string } | { root: string }) & {
  scope: string;
  /** Makes it a `conflict` to erase something that is open, or that was used at or after this time. */
  idleSince?: number;
};

/** All the runs of the target, subagents included. */
export function runsIn({ db }: Sql, target: Erasable): Promise<RunRow[]> {
  return selectRunsIn(db, target).execute();
}

function selectRunsIn(db: Db, target: Erasable) {
  const runs = selectRuns(db).where('scope', '=', target.scope);
  return 'session' in target ? runs.where('session', '=', target.session) : runs.where('root', '=', target.root);
}

/** A user's sessions, and their root runs outside a session, such as forks. */
export async function ownedBy({ db }: Sql, user: string, tenant?: string): Promise<Erasable[]> {
  const sessions = db.selectFrom('sessions').select(['id as session', 'scope']).where('user', '=', user);
  const runs = db.selectFrom('runs').select(['id as root', 'scope']).where('user', '=', user);
  const roots = runs.where('parent', 'is', null).where('turn', 'is', null);
  const own = inTenant(tenant);
  return [...(await sessions.where(own).execute()), ...(await roots.where(own).execute())];
}

/** Deletes everything that is stored for the target, and returns its runs as they were by then. */
export async function erase(sql: Sql, target: Erasable): Promise<RunRow[]> {
  const runs = await sql.write(async (tx) => {
    await hold(sql, tx, target);
    const held = await selectRunsIn(tx, target).execute();
    for (const ids of chunks(held.map(({ id }) => id))) {
      await addTombstones(sql, tx, ids);
      for (const table of TABLES_BY.root) await tx.deleteFrom(table).where('root', 'in', ids).execute();
      for (const table of TABLES_BY.run) await tx.deleteFrom(table).where('run', 'in', ids).execute();
      for (const column of ['source', 'eval'] as const)
        for (const table of TABLES_BY[column]) await tx.deleteFrom(table).where(column, 'in', ids).execute();
      await tx.deleteFrom('runs').where('id', 'in', ids).execute();
    }
    await addTombstones(sql, tx, [ownerOf(target.scope)]);
    for (const table of TABLES_BY.scope) await tx.deleteFrom(table).where('scope', '=', target.scope).execute();
    return held;
  });
  await sql.writeLive(async (tx) => {
    for (const ids of chunks(runs.map(({ id }) => id)))
      await tx.deleteFrom('deltas').where('root', 'in', ids).execute();
  });
  return runs;
}

/** Deletes what is stored for a user outside their sessions and runs. */
export function eraseUser(sql: Sql, user: string, tenant?: string): Promise<void> {
  return sql.write(async (tx) => {
    await lockUser(sql, tx, user);
    for (const table of TABLES_BY.user)
      await tx.deleteFrom(table).where('user', '=', user).where(inTenant(tenant)).execute();
  });
}

/**
 * Locks the target, so that no run joins it or appends to it. Throws if `idleSince` is set and the target is in use.
 */
async function hold(sql: Sql, tx: Db, target: Erasable): Promise<void> {
  const session = tx.selectFrom('sessions').select('updated_at').where('scope', '=', target.scope);
  const entered = await locked(sql, session).executeTakeFirst();
  const runs = selectRunsIn(tx, target).clearSelect().select('id');
  await locked(sql, runs.where('parent', 'is', null).orderBy('id')).execute();

  const { idleSince } = target;
  if (idleSince === undefined) return;
  const active = runs.where((run) => run.or([run('status', 'in', OPEN), run('updated_at', '>=', idleSince)]));
  if ((entered?.updated_at ?? 0) >= idleSince || (await active.limit(1).executeTakeFirst())) {
    throw new PerdureError(
      'conflict',
      `${'session' in target ? sessionName(target.session) : target.root} is still in use.`,
    );
  }
}
