// What people thought of runs. Feedback is kept beside the log and not in it, since it comes after a run has ended and
// can be changed or taken back.
import { sql as raw } from 'kysely';
import { type Feedback, type FeedbackKind, type FeedbackOptions, POSITIVE_FROM } from '../core/feedback.ts';
import type { RunRow, Sql } from './database.ts';
import { lockRun } from './lock.ts';

/** Replaces what one person said of a root run. Returns whether that removed a comment. */
export function setFeedback(sql: Sql, id: string, { score, comment, by }: FeedbackOptions): Promise<boolean> {
  return sql.write(async (tx) => {
    const { run } = await lockRun(sql, tx, id);
    const user = by ?? run.user ?? '';
    // Unlike an update, a delete also clears the earlier comment from SQLite's files.
    const own = tx.deleteFrom('feedback').where('root', '=', id).where('user', '=', user);
    const earlier = await own.returning('comment').executeTakeFirst();
    if (score !== null) {
      const row = { root: id, user, tenant: run.tenant, score, created_at: Date.now() };
      const text = comment?.trim() ? sql.codec.encode(comment) : null;
      await tx
        .insertInto('feedback')
        .values({ ...row, comment: text })
        .execute();
      if (!run.rated) await tx.updateTable('runs').set({ rated: 1 }).where('id', '=', id).execute();
    }
    return Boolean(earlier?.comment);
  });
}

/** Oldest first. */
export async function feedbackOf({ db, codec }: Sql, run: RunRow): Promise<Feedback[]> {
  if (!run.rated) return [];
  const rows = db.selectFrom('feedback').selectAll().where('root', '=', run.id).orderBy('created_at').orderBy('user');
  return (await rows.execute()).map(({ score, comment, user, created_at }) => ({
    score,
    ...(comment !== null && { comment: codec.decode<string>(comment) }),
    ...(user !== '' && { by: user }),
    at: created_at,
  }));
}

const SCORES = {
  positive: raw`score >= ${raw.lit(POSITIVE_FROM)}`,
  negative: raw`score < ${raw.lit(POSITIVE_FROM)}`,
  any: raw`true`,
};

/** The condition that a row of `runs` has feedback of this kind, from `by` or else from anyone. */
export function hasFeedback(kind: FeedbackKind, by?: string) {
  const from = by === undefined ? raw`true` : raw`feedback."user" = ${by}`;
  return raw<boolean>`rated = 1 and exists (
    select 1 from feedback where feedback.root = runs.id and ${SCORES[kind]} and ${from}
  )`;
}
