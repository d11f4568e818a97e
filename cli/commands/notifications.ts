import { client, command, print } from '../command.ts';
import { table, when } from '../table.ts';
import { count } from '../../util/text.ts';

const HEADER = ['HANDLER', 'UNDELIVERED', 'FAILING', 'GIVEN UP', 'OLDEST', 'RUN', 'ERROR'];

export default command()
  .option('--retry', 'Try those that have failed again now, including those that were given up')
  .action(async ({ retry }) => {
    const { store, taskQueue } = (await client()).backend.engine;
    if (retry) {
      const retried = await store.notifications.retryFailed(taskQueue);
      return print({ retried }, `Workers will try ${count(retried, 'notification')} again.`);
    }
    const backlog = await store.notifications.backlog(taskQueue);
    const rows = backlog.map(({ type, undelivered, failing, givenUp, oldest, run = '', error = '' }) => [
      type,
      ...[undelivered, failing, givenUp].map(String),
      when(oldest),
      run,
      error,
    ]);
    print(backlog, rows.length > 0 ? table(HEADER, rows) : 'No notification waits to be delivered.');
  });
