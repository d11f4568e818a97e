// Opens runs that continue another: a fork from one of its steps, and a retry from where it failed.
import { PerdureError } from '../../agents/errors.ts';
import { type Conversation, extend, unfinishedIn } from '../../core/conversation/fold.ts';
import type { Definition } from '../../core/definition.ts';
import type { NewEvent, Of } from '../../core/events.ts';
import { asApproved } from '../../engine/approved.ts';
import { requireAgent } from '../../engine/catalog.ts';
import { frontEndToolsIn } from '../../engine/front-end.ts';
import { readInput } from '../../engine/runs/checks.ts';
import { checkRetry } from '../../engine/runs/retry.ts';
import { INLINE } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import { copyPrefix } from '../../store/log/fork.ts';
import { toJson } from '../../util/json.ts';
import { heldBy } from '../context.ts';
import { type Opened, type Opener, pin } from './pin.ts';

export async function openFork(opener: Opener): Promise<Opened> {
  const { worker, args, run, stash } = opener;
  const { run: from, step, model } = args.fork!;
  const source = await sourceOf(opener, from, 'fork');
  if (opener.agent.flow)
    throw new PerdureError('invalid_input', `Run ${from} is a flow, and has no conversation to fork.`);
  if (run.session) throw new PerdureError('invalid_input', 'A fork cannot join a session.');
  const head = await copyPrefix(worker.store.sql, source, step, run);
  const inherited = await worker.conversations.at(run, head);
  const message = args.input === undefined ? undefined : await worker.store.blobs.load(run.scope, args.input);
  if (message !== undefined) await readInput(undefined, message);
  else if (extend(inherited, [{ type: 'step_started', step: 1, id: '' }]).messages.at(-1)?.role === 'assistant') {
    throw new PerdureError('invalid_input', `Step ${step} is an answer. Fork with a message, or from the step before.`);
  }

  const { started, turn } = await goOn(opener, inherited, model);
  await worker.store.doubts.inherit(source, run, unfinishedIn(inherited));
  const fork = { run: from, step, doubtful: await worker.store.doubts.unsettled(run) };
  const said = message !== undefined && { content: stash.keep(message, INLINE.internal) };
  // An approval rule judges an input, and cannot judge what a fork adds to it. So the fork of a gated agent always
  // asks.
  return {
    head,
    events: [
      { ...started, gate: started.traits.gate, fork },
      { ...turn, ...said },
    ],
  };
}

export async function openRetry(opener: Opener): Promise<Opened> {
  const { worker, args, run } = opener;
  const { store } = worker;
  const source = await sourceOf(opener, args.retry!.run, 'retry');
  await checkRetry(store, source, run.position);
  const head = source.session ? source.head! : await copyPrefix(store.sql, source, undefined, run);
  const since = source.session ? (source.since ?? undefined) : undefined;
  if (opener.agent.flow) return { head, events: [{ ...(await retryOfFlow(opener, source)), since }] };
  const inherited = await worker.conversations.at({ ...run, since: since ?? null }, head);
  if (source.session) await store.doubts.adopt(source);
  else await store.doubts.inherit(source, run, []);

  const { limits, runLimits = limits, phase, answer, unread, unanswered = [] } = store.runs.stateOf(source);
  const own = { ...opener, args: { ...args, limits: { ...runLimits, ...args.limits } } };
  const { started, turn, changed } = await goOn(own, inherited, inherited.base.model);
  const retry = { run: source.id, answer, unread: [...unanswered, ...unread] };
  const events: NewEvent[] = [{ ...started, since, retry }, ...(phase === 'turn' ? [] : [turn])];
  return { head, events: changed ? [...events, changed] : events };
}

/** A flow's function runs again on its source's results, without the failures that ended it. */
async function retryOfFlow(opener: Opener, source: RunRow): Promise<Of<NewEvent, 'run_started'>> {
  const { worker, args, run } = opener;
  const { input, limits, retry } = (await worker.store.log.started(source))!;
  const { end, provided } = worker.store.runs.stateOf(source).flow ?? {};
  const redo = [...(retry?.redo ?? []), ...((end && 'redo' in end && end.redo) || [])];
  if (!source.session) await worker.store.doubts.inherit(source, run, []);
  await worker.store.doubts.inheritUndone(source, run);
  const own = { ...opener, args: { ...args, limits: { ...limits, ...args.limits } } };
  const { started } = await pin(own, input, await readInput(opener.agent, input));
  return { ...started, retry: { run: source.id, redo, provided } };
}

async function sourceOf({ worker, run }: Opener, id: string, verb: string): Promise<RunRow> {
  const source = await worker.store.runs.get(id);
  if (source && source.user === run.user && source.tenant === run.tenant) return source;
  throw new PerdureError('invalid_input', `There is no run ${id} to ${verb}.`);
}

/** Pins the agent as it is now. `changed` is set if its schema no longer gives the input that a person approved. */
async function goOn(named: Opener, inherited: Conversation, model?: string) {
  const { input, approved, holders } = inherited;
  if (holders) await requireAgent(named.worker.catalog, holders.at(-1)!);
  const opener = holders ? { ...(await heldBy(named, holders)), holders } : named;
  const { agent, stash } = opener;
  const value = await readInput(agent, input);
  const same = approved === undefined ? { value } : await asApproved({ schema: agent.input, input, value }, approved);
  const args = { ...opener.args, chat: { tools: frontEndToolsIn(inherited.base) } };
  const { started, base } = await pin({ ...opener, args }, input, same?.value ?? value, model);
  started.files = inherited.files?.map((file) => ({ ...file, data: stash.keep(file.data as string, 0) }));
  const { gate } = started.traits;
  const changed: NewEvent | undefined =
    gate && !same
      ? { type: 'call_changed', call: gate, input: started.input, parsed: stash.keep(toJson(value), INLINE.public) }
      : undefined;
  // Keys that the source had set stay set.
  for (const [key] of inherited.memory) if (started.traits.keys?.[key] === false) started.traits.keys[key] = true;
  const definition: Definition | undefined = agent.turns && {
    ...base,
    ...inherited.definition,
    ...(model && { model }),
  };
  const turn = {
    type: 'turn_started',
    resumed: true,
    ...(definition && { definition: stash.keep(definition, 0) }),
  } as const;
  return { started, turn, changed };
}
