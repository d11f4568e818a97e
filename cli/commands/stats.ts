import { type Figures, ranked, sumOf, type Timing } from '../../core/stats.ts';
import { NO_USAGE } from '../../core/usage.ts';
import { describeCost } from '../../terminal/text.ts';
import { describeDuration } from '../../util/duration.ts';
import { count } from '../../util/text.ts';
import { client, command, print } from '../command.ts';
import { table, when } from '../table.ts';

const HEADER = ['RUNS', 'FAILED', 'COST', 'ANSWER', 'P95', 'TOOL ERRORS', 'APPROVAL', 'P95'];

const whole = (amount: number) => amount.toLocaleString('en');
const times = ({ median, p95 }: Timing) => [median, p95].map((ms) => (ms === null ? '-' : describeDuration(ms)));

function cellsOf({ runs, failures, cost, unpriced, timeToAnswer, toolErrors, approvalWait }: Figures): string[] {
  const known = describeCost({ ...NO_USAGE, cost });
  const dollars = unpriced === 0 ? known : cost === 0 ? 'unknown' : `${known}+`;
  const errors = whole(sumOf(toolErrors));
  return [whole(runs), whole(sumOf(failures)), dollars, ...times(timeToAnswer), errors, ...times(approvalWait)];
}

function tableOf<Row extends Figures>(title: string, rows: Row[], nameOf: (row: Row) => string): string {
  return table(
    [title, ...HEADER],
    rows.map((row) => [nameOf(row), ...cellsOf(row)]),
  );
}

function countsTable(header: string[], counts: Partial<Record<string, number>>): string | false {
  const rows = ranked(counts).map((one) => [one.name, whole(one.count)]);
  return rows.length > 0 && table(header, rows);
}

export default command()
  .option('--since <when>', 'An age or a date, such as 24h or 2026-03-31 (default: 7d)')
  .option('--until <when>', 'An age or a date (default: now)')
  .option('--agent <id>', 'Only this agent')
  .option('--tenant <id>', 'Only this tenant')
  .addHelpText('after', '\nANSWER is the median time to an answer, and APPROVAL the median wait for a decision.')
  .action(async ({ since, until, agent, tenant }) => {
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    const stats = await (await client()).stats({ since, until, agent, tenant, timeZone });
    const { total, periods, agents, tenants, moreTenants } = stats;
    const heading = `${count(total.runs, 'run')} from ${when(stats.since)} to ${when(stats.until)}`;
    if (total.runs === 0) return print(stats, heading);

    const { positive, negative } = total.feedback;
    const busy = periods.filter(({ runs }) => runs > 0).map((period) => ({ ...period, name: when(period.since) }));
    const parts = [
      heading,
      tableOf('FROM', [...busy, { ...total, name: 'Total' }], ({ name }) => name),
      tableOf('AGENT', agents, (row) => row.agent),
      tenants.some((row) => row.tenant) && tableOf('TENANT', tenants, (row) => row.tenant || '(none)'),
      moreTenants > 0 && `And ${count(moreTenants, 'more tenant')}. Name one with --tenant.`,
      countsTable(['FAILURE', 'RUNS'], total.failures),
      countsTable(['TOOL', 'ERRORS'], total.toolErrors),
      positive + negative > 0 && `Feedback: ${whole(positive)} positive, ${whole(negative)} negative.`,
      total.unpriced > 0 && `The cost leaves out ${count(total.unpriced, 'run')} whose model has no price.`,
    ];
    print(stats, parts.filter(Boolean).join('\n\n'));
  });
