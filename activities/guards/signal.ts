// The `checkSignal` activity: the guards on what a person sends to a run that is under way.
import { cancellationSignal } from '@temporalio/activity';
import { type AgentTool, checkInput } from '../../engine/toolset.ts';
import { INLINE } from '../../store/blobs.ts';
import { isObject, type Json } from '../../util/json.ts';
import type { Batch, CheckedSignal, SignalToCheck } from '../../workflows/contract.ts';
import { loadRun, type RunContext, toolFor, type WorkerContext } from '../context.ts';
import { Checker, type Outcome } from './checker.ts';
import { checkOnce, checkSent } from './input.ts';
import { guardsOf } from './list.ts';
import { checkCall } from './reply.ts';
import { checkOutput } from './result.ts';

export async function checkSignal(worker: WorkerContext, batch: Batch, sent: SignalToCheck): Promise<CheckedSignal> {
  const context = await loadRun(worker, batch);
  const guards = await guardsOf(context, sent.inherited, sent.holders);
  // The run loop waits for this activity and cannot enforce the time limit, so the checker gives up by itself.
  const checker = new Checker(context, guards, cancellationSignal(), batch.time!.limit - batch.time!.worked);
  const checked = await checkOnce(context, checker, sent.value, (value) => check(context, batch, checker, sent, value));
  const { verdicts } = checker;
  if (checked.blocked !== undefined) return { verdicts, blocked: checked.blocked };
  const value = context.stash.keep(checked.value, INLINE.public);
  await worker.store.blobs.save(context.run.scope, context.stash);
  return { verdicts, value };
}

async function check(
  context: RunContext,
  batch: Batch,
  checker: Checker,
  sent: SignalToCheck,
  value: Json,
): Promise<Outcome<Json>> {
  const { name, call } = sent;
  if (name === 'approve' && call) return checkEdit(await toolFor(context, batch, call), checker, call, value);
  const said = await checkSent(checker, { input: value });
  if (said.blocked !== undefined) return said;
  const { input } = said.value;
  if (name === 'respond') return checkOutput(checker, call!, input);
  return { value: name === 'message' && typeof input === 'string' && !input.trim() ? '[removed]' : input };
}

async function checkEdit(
  tool: AgentTool | undefined,
  checker: Checker,
  call: { id: string; name: string },
  input: Json,
) {
  if (!tool || !isObject(input)) return { blocked: 'The edit does not fit the tool.' };
  const valid = await checkInput(tool, input);
  if (valid.problem !== undefined) return { blocked: 'The edit does not fit the tool.' };
  const checked = await checkCall(checker, call, tool, { input, value: valid.value });
  return checked.blocked === undefined ? { value: checked.value.input } : checked;
}
