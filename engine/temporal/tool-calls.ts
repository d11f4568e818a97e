// Stops the `toolCall` workflows, each of which runs one of the user's own workflows or activities for a tool.
import type { Client } from '@temporalio/client';
import type { State } from '../../core/state.ts';
import { isExternal } from '../../core/status.ts';
import { toolCallId } from '../../workflows/contract.ts';
import { ignoreMissingWorkflow } from './workflow.ts';

/**
 * Temporal then cancels the user's workflow or activity, with no need of a Perdure worker. Resolves with false if the
 * call was not running.
 */
export function stopToolCall(temporal: Client, call: string): Promise<boolean> {
  const stopping = temporal.workflow.getHandle(toolCallId(call)).terminate('Its run has stopped.');
  return stopping.catch(ignoreMissingWorkflow).then(Boolean);
}

/** For a run that has ended with no chance to stop its calls. */
export async function stopToolCalls(temporal: Client, { calls }: State): Promise<void> {
  for (const call of calls) if (call.running && isExternal(call)) await stopToolCall(temporal, call.id);
}
