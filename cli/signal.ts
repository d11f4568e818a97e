// What the commands that send a signal to a run share: approve, reject, respond, message and provide.
import { PerdureError } from '../agents/errors.ts';
import type { Receipt } from '../client/backend.ts';
import type { Run } from '../client/run.ts';
import type { Pending } from '../core/pending.ts';
import { preview } from '../core/ref.ts';
import { RECEIPTS, systemUser } from '../terminal/ask.ts';
import { client, command, getRun, print } from './command.ts';
import { warnIfNoWorker } from './follow.ts';
import { EXIT, UsageError } from './process.ts';

/** Starts the definition of a command that signals a run. */
export const signalCommand = () => command().argument('<run>').option('--by <name>', 'Who does this', systemUser());

/**
 * Sends a signal to the run with `send`, and prints the receipt. `texts` words the receipts that this signal can get.
 */
export async function signal(
  id: string,
  texts: { accepted: string; repeated?: string },
  send: (run: Run) => Promise<Receipt>,
): Promise<void> {
  const receipt = await send(await getRun(id));
  print({ run: id, receipt }, { ...RECEIPTS, ...texts }[receipt]);
  if (receipt === 'sent') await warnIfNoWorker(await client(), id);
  if (!['accepted', 'sent', 'repeated'].includes(receipt)) process.exitCode = EXIT.failed;
}

/** The id of the run's only pending request of this kind. It throws if there are none, or several. */
export async function onlyPending(run: Run, kind: Pending['kind']): Promise<string> {
  const { pending, state } = await run.status();
  const waiting = pending.filter((one) => one.kind === kind);
  if (waiting.length === 1) return waiting[0]!.id;
  if (waiting.length === 0) throw new PerdureError('conflict', `Run ${run.id} is ${state}, with no ${kind} pending.`);
  const lines = waiting.map(({ id, tool, input, parsed = input }) => `  ${id}  ${tool} ${preview(parsed)}`);
  throw new UsageError(
    [`Run ${run.id} waits for ${waiting.length} ${kind}s. Give the ID of one:`, ...lines].join('\n'),
  );
}
