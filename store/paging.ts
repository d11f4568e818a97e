import { type SelectQueryBuilder, sql } from 'kysely';
import { PerdureError } from '../agents/errors.ts';

export const MAX_PAGE = 1000;

/** `before` is the `cursor` of the last item on the page before. */
export type Paging = { limit?: number; before?: string };

export function cursorOf(time: number, id: string): string {
  return `${time}:${id}`;
}

/** One page, newest first, by a time column and then by id. */
export function olderThan<Schema, Table extends keyof Schema, Row>(
  query: SelectQueryBuilder<Schema, Table, Row>,
  column: 'created_at' | 'updated_at',
  { limit = 50, before }: Paging,
): SelectQueryBuilder<Schema, Table, Row> {
  if (!(Number.isInteger(limit) && limit >= 1 && limit <= MAX_PAGE)) {
    throw new PerdureError('invalid_input', `limit must be a whole number from 1 to ${MAX_PAGE}.`);
  }
  const page = query.orderBy(sql.ref(column), 'desc').orderBy(sql.ref('id'), 'desc').limit(limit);
  if (before === undefined) return page;
  const [, time, id] = /^(\d{1,15}):(.+)$/.exec(before) ?? [];
  if (!time) throw new PerdureError('invalid_input', `"${before}" is not a cursor.`);
  return page.where(sql<boolean>`(${sql.ref(column)}, id) < (${Number(time)}, ${id})`);
}
