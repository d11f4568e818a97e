// The worker's check of an approver's edit: it has to fit the schema, the schema must not change it unseen, and
// it must not fall under a stricter approval rule.
import { needsApproval } from '../agents/approval.ts';
import { withCall } from '../agents/call.ts';
import { PerdureError } from '../agents/errors.ts';
import { isStricter } from '../core/approval.ts';
import { parsedFrom, withApprovedDefaults } from '../engine/approved.ts';
import { parseEdit } from '../engine/edit.ts';
import { INLINE } from '../store/blobs.ts';
import { isObject, type Json, toJson } from '../util/json.ts';
import type { ActivityCall, Batch, Edit } from '../workflows/contract.ts';
import { ruleFor } from './approval.ts';
import { callInfoOf, loadRun, toolFor, type WorkerContext } from './context.ts';

export async function checkEdit(
  worker: WorkerContext,
  batch: Batch,
  edit: Json,
  call: ActivityCall,
  isGate: boolean,
): Promise<boolean | Edit> {
  const { blobs } = worker.store;
  const context = await loadRun(worker, batch);
  const { agent, run, stash } = context;
  const tool = isGate ? undefined : await toolFor(context, batch, call);
  const parse = await blobs
    .load(run.scope, edit)
    .then((input) =>
      parseEdit(worker.store, { run, agent, tool: isGate ? undefined : call.name }, input, tool ? [tool] : []),
    )
    .catch((error: unknown) =>
      error instanceof PerdureError && error.code !== 'unavailable' ? undefined : Promise.reject(error),
    );
  if (!parse) return false;
  const { input } = parse;
  // The rule is asked again, or someone who may approve small refunds could edit one into a large refund.
  const info = withCall({ ...context.info }, callInfoOf(context, call.id));
  const asked = await needsApproval(isGate ? agent : (tool ?? {}), parse.value, info).catch(() => null);
  if (asked === null) return false;
  const { runs } = worker.store;
  const current = isGate ? runs.stateOf(run).traits.rule : call.rule;
  // A subagent's gate keeps the roles of the run above it, unless its own rule names some.
  const parent = isGate && run.parent !== null ? await runs.get(run.parent) : undefined;
  const roles = asked?.roles ?? (parent && runs.stateOf(parent).traits.rule?.roles);
  const wanted = asked && { ...current, reason: undefined, ...asked, roles };
  const rule = wanted && isStricter(wanted, current) ? await ruleFor(context, wanted) : undefined;
  if (!rule && parsedFrom(input, parse.value) === undefined) return true;

  // The schema may add the defaults that the approval request already showed.
  const [before, shown] = await Promise.all([call.input, call.parsed ?? null].map((one) => blobs.load(run.scope, one)));
  const defaults = isObject(before) && isObject(shown) ? Object.entries(shown).filter(([key]) => !(key in before)) : [];
  const expected = isObject(input) ? { ...Object.fromEntries(defaults), ...input } : input;
  const agreed = await withApprovedDefaults(parse, expected);

  const parsed = stash.keep(toJson((agreed ?? parse).value), INLINE.public);
  await blobs.save(run.scope, stash);
  return { parsed, surprising: !agreed || rule !== undefined, ...(rule && { rule }) };
}
