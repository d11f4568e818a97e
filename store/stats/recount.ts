// Works out the figures of runs that an earlier release wrote. A migration cannot do that, because the log may be
// encrypted and a migration has no key, and because old workers may go on writing after the migration.
import { sql as raw } from 'kysely';
import type { Call } from '../../core/call-types.ts';
import { callsIn, type StampedEvent } from '../../core/events.ts';
import { genericNameOf } from '../../core/flow-text.ts';
import { chunks, type Db, type RunRow, selectRuns, type Sql, stateIn } from '../database.ts';
import { locked } from '../lock.ts';
import { figuresOf, noteIncident } from './count.ts';

/** The most runs, and about the most events, that one transaction reads. */
const PAGE = { runs: 200, events: 5000 };

/** Written exactly as in the index `runs_uncounted`. */
const UNCOUNTED = raw<boolean>`counted <> status`;

/** Matches the events that may have a bearing on incidents. Encrypted events cannot be searched, so they all match. */
const PATTERNS = ['aes:%', '%"approval_%', '%"call_changed"%', '%"error"%', '%"unknown"%', '%"problem"%'];

/** Brings the figures of the runs that were started at or after `since` up to date. If they are, it costs one query. */
export async function recount(sql: Sql, since: number): Promise<void> {
  const uncounted = sql.db.selectFrom('runs').select(['root', 'seq', 'created_at']).where(UNCOUNTED);
  for (let from = since; ;) {
    const page = await uncounted.where('created_at', '>=', from).orderBy('created_at').limit(PAGE.runs).execute();
    let events = 0;
    const taken = page.filter(({ seq }) => (events += seq) - seq < PAGE.events);
    if (taken.length === 0) return;
    await sql.write((tx) => recountTrees(sql, tx, [...new Set(taken.map(({ root }) => root))]));
    from = taken.at(-1)!.created_at;
  }
}

async function recountTrees(sql: Sql, tx: Db, ids: string[]): Promise<void> {
  // In the order in which erasure locks them, so that the two cannot deadlock.
  const roots = await locked(sql, selectRuns(tx).where('id', 'in', ids).orderBy('id')).execute();
  const all = tx.selectFrom('events').select(['root', 'data']).where('root', 'in', ids).where('seq', '>', 0);
  const matching = all.where((event) => event.or(PATTERNS.map((pattern) => event('data', 'like', pattern))));
  const logs = Map.groupBy(await matching.orderBy('root').orderBy('seq').execute(), ({ root }) => root);

  await tx.deleteFrom('incidents').where('root', 'in', ids).execute();
  for (const root of roots) {
    const unnamed: Call[] = [];
    for (const { data } of logs.get(root.id) ?? []) {
      const event = sql.codec.decode<StampedEvent>(data);
      unnamed.push(...callsIn(event).filter((call) => call.problem ?? genericNameOf(call)));
      await noteIncident(tx, root, event, unnamed);
    }
  }
  const runs = await selectRuns(tx).where('root', 'in', ids).execute();
  for (const some of chunks(runs)) await saveFigures(sql, tx, some);
}

/** One statement for many rows, since a store may have a great many such runs. */
function saveFigures(sql: Sql, tx: Db, runs: RunRow[]) {
  const rows = runs.map((run) => {
    const { failure, cost, tokens, took } = figuresOf(run, stateIn(sql, run), run.status);
    const numbers = raw`cast(${cost} as double precision), cast(${tokens} as bigint), cast(${took} as bigint)`;
    return raw`(${run.id}, ${failure}, ${numbers})`;
  });
  return raw`
    with given (id, failure, cost, tokens, took) as (values ${raw.join(rows)})
    update runs
    set counted = status, failure = given.failure, cost = given.cost, tokens = given.tokens, took = given.took
    from given where runs.id = given.id`.execute(tx);
}
