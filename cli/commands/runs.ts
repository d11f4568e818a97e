import { Option } from 'commander';
import { withCode } from '../../agents/errors.ts';
import type { FailureCode } from '../../core/failure.ts';
import { FEEDBACK_KINDS } from '../../core/feedback.ts';
import { preview } from '../../core/ref.ts';
import { RUN_STATES } from '../../core/run.ts';
import { describeAgent, describeCost } from '../../terminal/text.ts';
import { milliseconds } from '../../util/duration.ts';
import { client, command, print } from '../command.ts';
import { UsageError } from '../process.ts';
import { BEFORE, LIMIT, offerMore, table, when } from '../table.ts';

const HEADER = ['RUN', 'AGENT', 'STATE', 'STARTED', 'STEPS', 'COST', 'INPUT'];

function runState(text: string) {
  const state = RUN_STATES.find((known) => known === text.toLowerCase());
  if (!state) throw new UsageError(`--state takes one of: ${RUN_STATES.join(', ')}.`);
  return state;
}

export default command()
  .option('--agent <id>', 'Only this agent')
  .option('--state <state>', `Only ${RUN_STATES.join(', ')}`, runState)
  .option('--session <id>', 'Only this session')
  .option('--user <id>', 'Only this user')
  .option('--tenant <id>', 'Only this tenant')
  .option('--pending', 'Only runs that wait for someone')
  .addOption(new Option('--feedback <kind>', 'Only runs with such feedback').choices(FEEDBACK_KINDS))
  .option('--failure <code>', "Only runs that failed with this code, or with '*' any", (code) => code as FailureCode)
  .option('--tool-error <tool>', "Only runs in which this tool had an error, or with '*' any")
  .option('--min-time <time>', 'Only runs that took this long to answer, such as 30s')
  .option('--min-wait <time>', 'Only runs in which an approval waited this long')
  .option('--min-cost <dollars>', 'Only runs that cost this much', Number)
  .option('--since <when>', 'Only runs started since this age or date, such as 7d or 2026-03-31')
  .option('--until <when>', 'Only runs started before this age or date')
  .option('--eval <id>', 'Only the runs of this eval, which other lists leave out')
  .option('--saved', 'Only runs that were saved as cases')
  .addOption(LIMIT)
  .addOption(BEFORE)
  .action(async (flags) => {
    const { config: _config, json: _json, minTime, minWait, ...filter } = flags;
    const least = await withCode('invalid_input', 'Cannot list runs', () => ({
      minTime: minTime === undefined ? undefined : milliseconds(minTime, '--min-time'),
      minWait: minWait === undefined ? undefined : milliseconds(minWait, '--min-wait'),
    }));
    const runs = await (await client()).list({ ...filter, ...least });
    const hasTenants = runs.some(({ tenant }) => tenant);
    const rows = runs.map((run) => [
      run.id,
      ...(hasTenants ? [run.tenant ?? ''] : []),
      describeAgent(run),
      run.state,
      when(run.createdAt),
      run.flow ? '-' : String(run.steps),
      describeCost(run.usage),
      preview(run.title, 40),
    ]);
    print(runs, runs.length > 0 ? table(hasTenants ? HEADER.toSpliced(1, 0, 'TENANT') : HEADER, rows) : 'No runs.');
    offerMore('runs', flags, runs);
  });
