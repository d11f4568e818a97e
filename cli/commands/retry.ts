import { withCode } from '../../agents/errors.ts';
import { readLimits } from '../../agents/limits.ts';
import type { RetryOptions } from '../../client/backend.ts';
import { milliseconds } from '../../util/duration.ts';
import { count } from '../../util/text.ts';
import { client, print } from '../command.ts';
import { jsonFlag } from '../flags.ts';
import { warnIfNoWorker } from '../follow.ts';
import { launch, launchCommand } from '../launch.ts';
import { UsageError } from '../process.ts';
import { targetOfRun } from '../project.ts';

export default launchCommand()
  .argument('[run]')
  .option('--failed-since <age>', "Have the project's workers retry every run that failed in this time, such as 1h")
  .option('--limits <json>', 'Limits to change, such as {"steps":80}')
  .action(async (source, flags) => {
    const age = flags.failedSince;
    const given = jsonFlag('limits', flags.limits);
    const options = { limits: await withCode('invalid_input', 'Cannot retry', () => readLimits(given)) };
    if (age !== undefined && source === undefined && !flags.local) return retryAll(age, options);
    if (age !== undefined || source === undefined) {
      throw new UsageError('Usage: perdure retry RUN, or perdure retry --failed-since AGE, which takes no --local');
    }

    const target = await targetOfRun(source, flags.local);
    await launch(target, flags, async (own) => (await own.get(source)).retry(options));
  });

async function retryAll(age: string, options: RetryOptions) {
  const since =
    Date.now() - (await withCode('invalid_input', 'Cannot retry', () => milliseconds(age, '--failed-since')));
  const [own, { retrySince }] = await Promise.all([client(), import('../../client/direct/retry.ts')]);
  const retried = [];
  const skipped = [];
  for await (const one of retrySince(own.backend.engine, since, options)) {
    if ('retry' in one) retried.push(one);
    else skipped.push(one);
  }
  const lines = [
    `Retried ${count(retried.length, 'run')}${retried.length > 0 ? ':' : '.'}`,
    ...retried.map(({ retry }) => `  ${retry}`),
    ...(skipped.length > 0 ? [`Skipped ${count(skipped.length, 'run')}:`] : []),
    ...skipped.map(({ reason }) => `  ${reason}`),
  ];
  print({ retried, skipped }, ...lines);
  if (retried[0]) await warnIfNoWorker(own, retried[0].retry);
}
