import type { RunRow, Sql } from './database.ts';

/** A session with all its runs, or a root run that has no session. */
export type Erasable = { scope: string; session: string } | { scope: string; root: string };

export function runsIn(sql: Sql, target: Erasable, db = sql.db) {
  const runs = db.selectFrom('runs');
  return 'session' in target ? runs.where('session', '=', target.session) : runs.where('root', '=', target.root);
}

/** Deletes everything that is stored for the target, and leaves tombstones that refuse its runs' appends. */
export async function erase(sql: Sql, target: Erasable): Promise<void> {
  const roots = await sql.write(async (tx) => {
    // The lock keeps a new run from joining, and running ones from appending, half-way through.
    if ('session' in target) await tx.deleteFrom('sessions').where('id', '=', target.session).execute();
    const ids = runsIn(sql, target, tx).select('id');
    const runs: Pick<RunRow, 'root'>[] = await tx
      .updateTable('runs')
      .set({ stopping: 0 })
      .where('id', 'in', ids)
      .returning('root')
      .execute();

    const tombstones = tx
      .insertInto('tombstones')
      .columns(['run', 'created_at'])
      .expression(ids.select((row) => row.lit(Date.now()).as('created_at')));
    await tombstones.onConflict((same) => same.doNothing()).execute();
    for (const table of ['events', 'claims'] as const) await tx.deleteFrom(table).where('root', 'in', ids).execute();
    for (const table of ['blobs', 'snapshots'] as const) {
      await tx.deleteFrom(table).where('scope', '=', target.scope).execute();
    }
    await tx.deleteFrom('runs').where('id', 'in', ids).execute();
    return new Set(runs.map(({ root }) => root));
  });
  await sql.writeLive(async (tx) => {
    for (const root of roots) await tx.deleteFrom('deltas').where('root', '=', root).execute();
  });
}
