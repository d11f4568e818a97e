import { sql } from 'kysely';
import { PerdureError } from '../agents/errors.ts';
import type { Db, RunRow, Sql, Tables } from './database.ts';
import { olderThan, type Paging } from './paging.ts';

export type SessionRow = Tables['sessions'];

/** A session is a queue of runs, each of which goes on from the last event of the one before. */
export class Sessions {
  readonly #sql: Sql;

  constructor(database: Sql) {
    this.#sql = database;
  }

  get(id: string): Promise<SessionRow | undefined> {
    return this.#sql.db.selectFrom('sessions').selectAll().where('id', '=', id).executeTakeFirst();
  }

  list({ user, ...paging }: Paging & { user?: string }): Promise<SessionRow[]> {
    const all = this.#sql.db.selectFrom('sessions').selectAll().where('turns', '>', 0);
    return olderThan(user === undefined ? all : all.where('user', '=', user), 'updated_at', paging).execute();
  }

  /** The run that has this place in the session. */
  runAt(session: string, turn: number): Promise<RunRow | undefined> {
    return this.#runs(session).where('turn', '=', turn).executeTakeFirst();
  }

  /** Creates or locks the session, and refuses anyone but its user. */
  async enter(tx: Db, id: string, user: string | undefined): Promise<SessionRow> {
    const now = Date.now();
    const scope = `session:${crypto.randomUUID()}`;
    const session = await tx
      .insertInto('sessions')
      .values({ id, user: user ?? null, scope, turns: 0, cleared: 0, created_at: now, updated_at: now })
      .onConflict((same) => same.column('id').doUpdateSet({ updated_at: now }))
      .returningAll()
      .executeTakeFirstOrThrow();
    if (session.user === (user ?? null)) return session;
    throw new PerdureError('invalid_input', `The session "${id}" belongs to another user.`);
  }

  /** The run whose turn it is. */
  current(session: string): Promise<RunRow | undefined> {
    return this.#open(session).executeTakeFirst();
  }

  /** The id of the run that is next in line after this one. */
  async after({ session, turn }: RunRow): Promise<string | undefined> {
    if (session === null || turn === null) return undefined;
    return (await this.#open(session).where('turn', '>', turn).executeTakeFirst())?.id;
  }

  /** The latest runs that the conversation is made of, newest first. */
  async latest(session: string, count: number, beforeTurn = 2 ** 31 - 1): Promise<RunRow[]> {
    const cleared = this.#sql.db.selectFrom('sessions').select('cleared').where('id', '=', session);
    const started = this.#runs(session).where('first', 'is not', null).where('turn', '>', cleared);
    return started.where('turn', '<', beforeTurn).orderBy('turn', 'desc').limit(count).execute();
  }

  /** The next run starts a new conversation. The runs so far stay readable. */
  async clear(id: string): Promise<void> {
    await this.#sql.write((tx) => {
      const update = tx.updateTable('sessions').set((row) => ({ cleared: row.ref('turns') }));
      return update.where('id', '=', id).execute();
    });
  }

  #open(session: string) {
    // Spelt as in the index of open runs, so that both planners see that they can use it.
    const open = this.#runs(session).where(sql<boolean>`status in ('queued', 'running', 'waiting')`);
    return open.orderBy('turn').limit(1);
  }

  #runs(session: string) {
    return this.#sql.db.selectFrom('runs').selectAll().where('session', '=', session).where('turn', 'is not', null);
  }
}
