import { sql } from 'kysely';
import { PerdureError } from '../agents/errors.ts';
import type { Sql } from './database.ts';
import { checkLimit } from './paging.ts';
import { type InTenant, inTenant } from './tenants.ts';

/** Selects up to `limit` users whose names start with `prefix`. `after` is the last name on the previous page. */
export type UserFilter = InTenant & { prefix?: string; limit?: number; after?: string };

/** A tenant's users who have runs, sessions or memories, by name. */
export async function listUsers({ db }: Sql, filter: UserFilter): Promise<string[]> {
  const { prefix = '', limit = 50, after = '', tenant } = filter;
  checkLimit(limit);
  if ([prefix, after].some((text) => typeof text !== 'string' || text.includes('\0'))) {
    throw new PerdureError('invalid_input', 'prefix and after must be text, with no NUL.');
  }
  const pages = ['runs', 'sessions', 'memories'].map(
    (table) => sql`select "user" from (
      select distinct "user" from ${sql.table(table)}
      where ${inTenant(tenant)} and "user" > ${after} ${table === 'memories' ? sql`` : sql`and eval is null`}
        and substr("user", 1, length(cast(${prefix} as text))) = ${prefix}
      order by "user" limit ${limit}
    ) as page`,
  );
  const all = sql<{ user: string }>`${sql.join(pages, sql` union `)} order by "user" limit ${limit}`;
  return (await all.execute(db)).rows.map(({ user }) => user);
}
