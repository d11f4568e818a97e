import { ageOf } from '../../agents/config.ts';
import { withCode } from '../../agents/errors.ts';
import { count } from '../../util/text.ts';
import { client, command, config, print } from '../command.ts';
import { UsageError } from '../process.ts';

export default command()
  .option('--older-than <age>', "Such as 30d (default: the config's retention)")
  .option('--dry-run', 'Count what would go, and delete nothing')
  .action(async ({ olderThan, dryRun }) => {
    const age = olderThan ?? (await config()).retention;
    if (age === undefined) throw new UsageError('Give --older-than, such as 30d, or set retention in the config.');
    const { prune } = await import('../../engine/prune.ts');
    await withCode('invalid_input', 'Cannot prune', () => ageOf(age));
    const pruned = await prune((await client()).backend.engine, { olderThan: age, dryRun });
    const what = `${count(pruned.runs, 'run')} and ${count(pruned.sessions, 'session')}`;
    print(pruned, `${dryRun ? 'Would delete' : 'Deleted'} ${what}.`);
  });
