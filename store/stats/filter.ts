// The filters that lead from a figure to its runs.
import { type Expression, sql } from 'kysely';
import type { FailureCode } from '../../core/failure.ts';
import { ANY } from '../../core/stats.ts';

/** Selects the runs behind a figure of `client.stats()`. */
export type FigureFilter = {
  /** Only runs that failed or were terminated with this code, or with `'*'` any. */
  failure?: FailureCode | typeof ANY;
  /** Only runs in which this tool had an error, or with `'*'` any tool. Their subagents count too. */
  toolError?: string;
  /** Only runs in which an approval was decided, or expired, after at least this many milliseconds. */
  minWait?: number;
  /** Only completed runs that took at least this many milliseconds. */
  minTime?: number;
  /** Only runs that have cost at least this many US dollars. One that is working counts as of when it last waited. */
  minCost?: number;
};

const hasIncident = (condition: Expression<unknown>) =>
  sql<boolean>`exists (select 1 from incidents where incidents.root = runs.id and ${condition})`;

/** The conditions on a row of `runs`. */
export function figureConditions({ failure, toolError, minWait, minTime, minCost }: FigureFilter) {
  const is = (column: string, value: string) =>
    value === ANY ? sql<boolean>`${sql.ref(column)} is not null` : sql<boolean>`${sql.ref(column)} = ${value}`;
  const atLeast = (column: string, value: number) =>
    sql<boolean>`${sql.ref(column)} >= cast(${value} as double precision)`;
  return [
    failure === undefined ? [] : is('failure', failure),
    toolError === undefined ? [] : hasIncident(is('tool', toolError)),
    minWait === undefined ? [] : hasIncident(atLeast('waited', minWait)),
    minTime === undefined ? [] : atLeast('took', minTime),
    minCost === undefined ? [] : atLeast('cost', minCost),
  ].flat();
}
