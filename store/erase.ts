import { PerdureError } from '../agents/errors.ts';
import { OPEN } from '../workflows/contract.ts';
import { chunks, type Db, type Sql } from './database.ts';
import { locked } from './lock.ts';

/** A session with all its runs, or a root run that has no session. */
export type Erasable = ({ session: string } | { root: string }) & {
  scope: string;
  /** Makes it a `conflict` to erase something that is open, or that was used at or after this time. */
  idleSince?: number;
};

export function runsIn(sql: Sql, target: Erasable, db = sql.db) {
  const runs = db.selectFrom('runs').where('scope', '=', target.scope);
  return 'session' in target ? runs.where('session', '=', target.session) : runs.where('root', '=', target.root);
}

/** Deletes everything that is stored for the target, and leaves tombstones that refuse its runs' appends. */
export async function erase(sql: Sql, target: Erasable): Promise<void> {
  const roots = await sql.write(async (tx) => {
    const held = await hold(sql, tx, target);
    const ids = runsIn(sql, target, tx).select('id');
    const graves = ids.select((row) => row.lit(Date.now()).as('created_at'));
    const tombstones = tx.insertInto('tombstones').columns(['run', 'created_at']).expression(graves);
    await tombstones.onConflict((same) => same.doNothing()).execute();

    for (const table of ['events', 'claims'] as const) await tx.deleteFrom(table).where('root', 'in', ids).execute();
    await tx.deleteFrom('memory_writes').where('run', 'in', ids).execute();
    for (const table of ['blobs', 'snapshots', 'doubts', 'sessions'] as const) {
      await tx.deleteFrom(table).where('scope', '=', target.scope).execute();
    }
    await tx.deleteFrom('runs').where('id', 'in', ids).execute();
    return held;
  });
  await sql.writeLive(async (tx) => {
    for (const some of chunks(roots)) await tx.deleteFrom('deltas').where('root', 'in', some).execute();
  });
}

/** Keeps new runs from joining the target, and its runs from appending. Returns the ids of its root runs. */
async function hold(sql: Sql, tx: Db, target: Erasable): Promise<string[]> {
  const session = tx.selectFrom('sessions').select('updated_at').where('scope', '=', target.scope);
  const entered = await locked(sql, session).executeTakeFirst();
  const runs = runsIn(sql, target, tx).select('id');
  const roots = await locked(sql, runs.where('parent', 'is', null).orderBy('id')).execute();

  const { idleSince } = target;
  if (idleSince !== undefined) {
    const active = runs.where((run) => run.or([run('status', 'in', OPEN), run('updated_at', '>=', idleSince)]));
    if ((entered?.updated_at ?? 0) >= idleSince || (await active.limit(1).executeTakeFirst())) {
      throw new PerdureError('conflict', `${'session' in target ? target.session : target.root} is still in use.`);
    }
  }
  return roots.map(({ id }) => id);
}
