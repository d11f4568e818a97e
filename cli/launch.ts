// What `run` and `fork` do with a new run.
import type { DirectClient } from '../client/direct/client.ts';
import type { Run } from '../client/run.ts';
import type { Invocation } from './command.ts';
import { DEBUG, follow, warnIfNoWorker } from './follow.ts';
import { hosting, isPromptFile, LOCAL, type Target } from './host.ts';
import { UsageError } from './usage.ts';

export const LAUNCH = {
  id: { type: 'string', value: 'ID', help: 'The id of the run. Alone, it takes up a run that exists' },
  local: LOCAL,
  debug: DEBUG,
  detach: { type: 'boolean', help: "Print the run's id, and leave it to the project's workers" },
} as const;

export async function launch(
  { flags, client: connect, print }: Invocation<typeof LAUNCH>,
  target: Target,
  start: (client: DirectClient) => Promise<Run>,
): Promise<number> {
  if (!flags.detach) {
    return hosting(target, async (client) => {
      const run = await start(client);
      if (flags.id !== undefined) await warnIfNoWorker(client, run.id);
      return follow(client, run, target.name, flags);
    });
  }
  if (flags.local || isPromptFile(target.name)) {
    throw new UsageError('--detach cannot go with --local or a prompt file: no other worker could take the run.');
  }
  const client = await connect();
  const { id } = await start(client);
  print({ id }, id);
  await warnIfNoWorker(client, id);
  return 0;
}
