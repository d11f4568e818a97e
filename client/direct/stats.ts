import { withCode } from '../../agents/errors.ts';
import type { Stats, StatsFilter } from '../../core/stats.ts';
import { usageOf } from '../../core/status.ts';
import type { Engine } from '../../engine/engine.ts';
import { checkName } from '../../engine/runs/checks.ts';
import { withSubagents } from '../../engine/runs/subagents.ts';
import type { RunRow } from '../../store/database.ts';
import { readStats } from '../../store/stats/index.ts';
import { periodsOf } from '../../util/periods.ts';
import { timeOf } from '../../util/time.ts';
import { tenantIn } from './tenant.ts';

const WEEK = 7 * 86_400_000;

export async function stats({ store }: Engine, filter: StatsFilter): Promise<Stats> {
  await tenantIn(filter, 'since until agent timeZone');
  if (filter.agent !== undefined) checkName('agent', filter.agent);
  const { interval, periods } = await withCode('invalid_input', 'The filter is not valid', () => {
    // A run that was started in this very millisecond counts too.
    const now = Date.now() + 1;
    const until = timeOf(filter.until ?? now, 'until', now);
    const since = timeOf(filter.since ?? Math.max(0, until - WEEK), 'since', now);
    if (since >= until) throw new Error('since must be before until.');
    return periodsOf(since, until, filter.timeZone ?? 'UTC');
  });
  const usageNow = async (run: RunRow) => usageOf(await withSubagents(store, store.runs.stateOf(run)));
  return { interval, ...(await readStats(store.sql, periods, filter, usageNow)) };
}
