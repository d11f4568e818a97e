// Finds a call's tool and parses its input, before the call is claimed.
import type { Tool } from '../../agents/tool.ts';
import type { NewEvent } from '../../core/events.ts';
import { asApproved } from '../../engine/approved.ts';
import { checkInput } from '../../engine/toolset.ts';
import { INLINE } from '../../store/blobs.ts';
import { toJson } from '../../util/json.ts';
import type { ActivityCall, Batch } from '../../workflows/contract.ts';
import { type RunContext, toolFor } from '../context.ts';
import { guardsOf } from '../guards/list.ts';
import type { Job } from './execute.ts';

/** If `changed` is set, the input is no longer what was approved, and the call must be approved again. */
export type Prepared = Omit<Job, 'stopped'> & { changed?: NewEvent };

/** `canRun` says whether the calling activity can run the tool. A deploy may have changed how the tool runs. */
export async function prepare(
  context: RunContext,
  batch: Batch,
  given: ActivityCall,
  canRun = (tool: Tool): unknown => tool.run !== undefined,
): Promise<Prepared> {
  const { blobs } = context.worker.store;
  const { scope } = context.run;
  const input = await blobs.load(scope, given.input);
  const guards = (await guardsOf(context)).filter((guard) => guard.result !== undefined);
  const job = { ...context, guards, call: { id: given.id, name: given.name, input }, key: given.ofFlow?.key };
  const refuse = (problem: string) => ({ ...job, ready: { problem } });

  const tool = await toolFor(context, batch, given);
  if (!tool || !canRun(tool)) return refuse(`The tool "${given.name}" is no longer available.`);
  const checked = await checkInput(tool, input);
  if (checked.problem !== undefined) return refuse(`Invalid arguments: ${checked.problem}`);
  // A run under the rules of format 1 has no way to ask again.
  if (!(given.granted || tool.approval) || !batch.time) return { ...job, ready: { tool, value: checked.value } };

  const approved = given.parsed === undefined ? input : await blobs.load(scope, given.parsed);
  const same = await asApproved({ schema: tool.input, input, value: checked.value }, approved);
  if (same) return { ...job, ready: { tool, value: same.value } };
  const parsed = context.stash.keep(toJson(checked.value), INLINE.public);
  await blobs.save(scope, context.stash);
  const changed: NewEvent = { type: 'call_changed', call: given.id, input: given.input, parsed };
  return { ...refuse('Its arguments are no longer those that were approved.'), changed };
}
