import { sql } from 'kysely';
import { PerdureError } from '../agents/errors.ts';
import type { RunArgs } from '../core/run.ts';
import { sessionKey } from '../core/session-key.ts';
import { type Db, type RunRow, selectRuns, type Sql } from './database.ts';
import { olderThan, type Paging } from './paging.ts';
import type { Tables } from './tables.ts';
import { inTenant, tenantOfList } from './tenants.ts';

/** A row of `sessions`. `runs` is the number of runs that have joined the session. */
export type SessionRow = Omit<Tables['sessions'], 'turns'> & { runs: number };

/** Which sessions `client.sessions.list()` returns. */
export type SessionFilter = Paging & {
  /** Only this user's sessions. */
  user?: string;
  /** Only this tenant's sessions, or with `''` those with no tenant. Default: all, or none with `user`. */
  tenant?: string;
};

/**
 * A session is a queue of runs. Each run continues the conversation from the last event of the run before it. Only
 * `enter` takes a session's name. The other methods take its key.
 */
export class Sessions {
  readonly #sql: Sql;

  constructor(database: Sql) {
    this.#sql = database;
  }

  get(id: string): Promise<SessionRow | undefined> {
    return this.#all().where('id', '=', id).executeTakeFirst();
  }

  list(filter: SessionFilter): Promise<SessionRow[]> {
    let query = this.#all().where('turns', '>', 0).where('eval', 'is', null);
    const tenant = tenantOfList(filter);
    if (tenant !== undefined) query = query.where(inTenant(tenant));
    if (filter.user !== undefined) query = query.where('user', '=', filter.user);
    return olderThan(query, 'updated_at', filter).execute();
  }

  runAt(session: string, position: number): Promise<RunRow | undefined> {
    return this.#runs(session).where('turn', '=', position).executeTakeFirst();
  }

  /** Creates or locks the session, and refuses anyone but its user. */
  async enter(tx: Db, name: string, args: Pick<RunArgs, 'user' | 'tenant' | 'eval'>): Promise<SessionRow> {
    const { user, tenant } = args;
    const owner = { user: user ?? null, tenant: tenant ?? null, eval: args.eval?.id ?? null };
    const now = Date.now();
    const scope = `session:${crypto.randomUUID()}`;
    const session = await tx
      .insertInto('sessions')
      .values({ id: sessionKey(name, tenant), ...owner, scope, turns: 0, cleared: 0, created_at: now, updated_at: now })
      .onConflict((same) => same.column('id').doUpdateSet({ updated_at: now }))
      .returningAll()
      .returning('turns as runs')
      .executeTakeFirstOrThrow();
    if (session.eval !== owner.eval)
      throw new PerdureError('invalid_input', `An eval's runs and other runs cannot share the session "${name}".`);
    if (session.user === owner.user) return session;
    throw new PerdureError('invalid_input', `The session "${name}" belongs to another user.`);
  }

  /** The session's earliest open run. Every later run waits for it. */
  current(session: string): Promise<RunRow | undefined> {
    return this.#open(session).executeTakeFirst();
  }

  /** The id of the run to wake when `ended` has ended, if its session has an open run. */
  async next(ended: RunRow): Promise<string | undefined> {
    return ended.session && ended.position ? (await this.current(ended.session))?.id : undefined;
  }

  /** The id of the first open run that is queued behind this run. */
  async after({ session, position }: RunRow): Promise<string | undefined> {
    if (session === null || position === null) return undefined;
    return (await this.#open(session).where('turn', '>', position).executeTakeFirst())?.id;
  }

  /** The latest runs that make up the conversation, newest first. `before` is a position. */
  async latest(session: string, count: number, before = 2 ** 31 - 1): Promise<RunRow[]> {
    const cleared = this.#sql.db.selectFrom('sessions').select('cleared').where('id', '=', session);
    const started = this.#runs(session).where('first', 'is not', null).where('turn', '>', cleared);
    return started.where('turn', '<', before).orderBy('turn', 'desc').limit(count).execute();
  }

  /** The next run starts a new conversation. The runs so far stay readable. */
  async clear(id: string): Promise<void> {
    await this.#sql.write((tx) => {
      const update = tx.updateTable('sessions').set((row) => ({ cleared: row.ref('turns') }));
      return update.where('id', '=', id).execute();
    });
  }

  #all() {
    return this.#sql.db.selectFrom('sessions').selectAll().select('turns as runs');
  }

  #open(session: string) {
    // Written exactly as in the partial index `runs_open`, or SQLite and Postgres would not use that index.
    const open = this.#runs(session).where(sql<boolean>`status in ('queued', 'running', 'waiting')`);
    return open.orderBy('turn').limit(1);
  }

  #runs(session: string) {
    return selectRuns(this.#sql.db).where('session', '=', session).where('turn', 'is not', null);
  }
}
