// Reads the statistics from what `count.ts` has recorded. No event is read.
import { setImmediate } from 'node:timers/promises';
import { type RawBuilder, sql as raw } from 'kysely';
import type { Period, Stats, StatsFilter } from '../../core/stats.ts';
import { totalTokens, type Usage } from '../../core/usage.ts';
import { type RunRow, selectRuns, type Sql } from '../database.ts';
import { hasFeedback } from '../feedback.ts';
import { inTenant } from '../tenants.ts';
import { recount } from './recount.ts';
import { figuresIn, type Group, groupOf, type Row } from './tally.ts';

const MOST_TENANTS = 100;

type Scope = Pick<StatsFilter, 'agent' | 'tenant'>;

/** What a run that is working, and its subagents, have used so far. The figures in its row may be out of date. */
type UsageNow = (run: RunRow) => Promise<Usage>;

/** `periods` are in order, and there is at least one. */
export async function readStats(
  sql: Sql,
  periods: Period[],
  scope: Scope,
  usageNow: UsageNow,
): Promise<Omit<Stats, 'interval'>> {
  const [since, until] = [periods[0]!.since, periods.at(-1)!.until];
  await recount(sql, since);
  const groups: Group[][] = [];
  for (const period of periods) {
    const [counted, working] = await Promise.all([
      groupsIn(sql, period, scope),
      workingIn(sql, period, scope, usageNow),
    ]);
    groups.push([...counted, ...working]);
    // SQLite blocks the thread, which a worker may share, so other work is let in after each period.
    await setImmediate();
  }
  const all = groups.flat();
  const tenants = busiest(all, ({ tenant }) => tenant);
  return {
    since,
    until,
    total: figuresIn(all),
    periods: periods.map((period, index) => ({ ...period, ...figuresIn(groups[index]!) })),
    agents: busiest(all, ({ agent }) => agent).map(({ name, own }) => ({ agent: name, ...figuresIn(own) })),
    tenants: tenants.slice(0, MOST_TENANTS).map(({ name, own }) => ({ tenant: name, ...figuresIn(own) })),
    moreTenants: Math.max(0, tenants.length - MOST_TENANTS),
  };
}

function busiest(groups: Group[], nameOf: (group: Group) => string) {
  return [...Map.groupBy(groups, nameOf)]
    .map(([name, own]) => ({ name, own, runs: own.reduce((sum, { runs }) => sum + runs, 0) }))
    .sort((a, b) => b.runs - a.runs || a.name.localeCompare(b.name));
}

const listOf = (column: string) => raw`string_agg(cast(${raw.ref(column)} as text), ',')`;
const countOf = (condition: RawBuilder<unknown>) => raw`count(*) filter (where ${condition})`;

/** The condition that a row is in the scope, and that its column `time` is in the period. Evals never count. */
function isWithin(time: string, { since, until }: Period, { agent, tenant }: Scope) {
  return raw<boolean>`${raw.ref(time)} >= ${since} and ${raw.ref(time)} < ${until} and eval is null
    ${agent === undefined ? raw`` : raw`and agent = ${agent}`}
    ${tenant === undefined ? raw`` : raw`and ${inTenant(tenant)}`}`;
}

async function workingIn({ db }: Sql, period: Period, scope: Scope, usageNow: UsageNow): Promise<Group[]> {
  const roots = selectRuns(db).where('parent', 'is', null).where('status', '=', 'running');
  const runs = await roots.where(isWithin('created_at', period, scope)).execute();
  return Promise.all(
    runs.map(async (run) => {
      const usage = await usageNow(run);
      const spent = { cost: usage.cost, unpriced: Number(usage.cost === null), tokens: totalTokens(usage) };
      return groupOf({ agent: run.agent, tenant: run.tenant, ...spent });
    }),
  );
}

/** The period's figures, without the cost and tokens of running runs. `workingIn` gives those. */
async function groupsIn(sql: Sql, period: Period, scope: Scope): Promise<Group[]> {
  const within = (time: string) => isWithin(time, period, scope);
  const results = await Promise.all([
    grouped(sql, raw`runs where parent is null and ${within('created_at')}`, ['status', 'failure'], {
      runs: raw`count(*)`,
      cost: raw`sum(cost)`,
      unpriced: raw`count(*) - count(cost)`,
      tokens: raw`sum(tokens)`,
      took: listOf('took'),
    }),
    grouped(sql, raw`incidents where ${within('started_at')}`, ['tool'], {
      errors: raw`count(tool)`,
      waited: listOf('waited'),
    }),
    grouped(sql, raw`runs where rated = 1 and ${within('created_at')}`, [], {
      positive: countOf(hasFeedback('positive')),
      negative: countOf(hasFeedback('negative')),
    }),
  ]);
  const groups = results.flat().map(groupOf);
  for (const group of groups) if (group.status === 'running') group.cost = group.unpriced = group.tokens = 0;
  return groups;
}

/** Groups the rows by agent, tenant and `keys`. The result comes as one JSON value, which Node reads faster than rows. */
async function grouped(
  { db, kind }: Sql,
  from: RawBuilder<unknown>,
  keys: string[],
  sums: Record<string, RawBuilder<unknown>>,
): Promise<Row[]> {
  const by = ['agent', 'tenant', ...keys];
  const columns = raw.join(by.map((name) => raw.ref(name)));
  const totals = raw.join(Object.entries(sums).map(([name, sum]) => raw`${sum} as ${raw.ref(name)}`));
  const pairs = raw.join([...by, ...Object.keys(sums)].map((name) => raw`${raw.lit(name)}, ${raw.ref(name)}`));
  const json = kind === 'sqlite' ? raw`json_group_array(json_object(${pairs}))` : raw`json_agg(found)`;
  const { rows } = await raw<{ json: string | null }>`
    select cast(${json} as text) as json from (select ${columns}, ${totals} from ${from} group by ${columns}) as found`.execute(
    db,
  );
  return JSON.parse(rows[0]!.json ?? '[]') as Row[];
}
