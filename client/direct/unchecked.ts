// Keeps a run's input out of Temporal until its guards have seen it: see `core/unchecked.ts`.
import { isDeepStrictEqual } from 'node:util';
import type { AgentDefinition } from '../../agents/agent.ts';
import { contextFor } from '../../agents/context.ts';
import { PerdureError } from '../../agents/errors.ts';
import { type GuardContext, hasGuard, isBlock } from '../../agents/guard.ts';
import { isText } from '../../core/conversation/attached.ts';
import { isRef, type Ref } from '../../core/ref.ts';
import type { RunArgs, Signals } from '../../core/run.ts';
import { pack, type Sent, withSent } from '../../core/unchecked.ts';
import type { Engine } from '../../engine/engine.ts';
import { filterJson, filterOf } from '../../engine/guard-text.ts';
import { mayHaveInputGuards } from '../../engine/guards.ts';
import { holderOf } from '../../engine/handoffs.ts';
import type { Stash } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import { keepUnchecked } from '../../store/unchecked.ts';
import { orAbort } from '../../util/abort.ts';
import { type Json, present } from '../../util/json.ts';

/** How long `schedules.create` waits for the guards. */
const GUARD_MS = 10_000;

/** Whether a guard may check the input of a run that is started with these arguments. */
export async function mayGuardInput(
  engine: Engine,
  { agent: id, fork, session }: Pick<RunArgs, 'agent' | 'fork'> & { session?: string | null },
): Promise<boolean> {
  if (await mayHaveInputGuards(engine.catalog, id, session)) return true;
  // The fork of a subagent has the guards that the subagent inherited.
  const source = fork && (await engine.store.runs.get(fork.run));
  return source !== undefined && engine.store.runs.stateOf(source).traits.guards?.input !== undefined;
}

/** The same for what is sent to a run. Once the run has started, its log says whether it has guards. */
export async function mayGuardSignal(engine: Engine, run: RunRow, name: keyof Signals): Promise<boolean> {
  if (run.first === null) return run.parent !== null || mayGuardInput(engine, run);
  const { traits, gate } = engine.store.runs.stateOf(run);
  if (name === 'approve' && !gate) {
    return (
      traits.guards?.call !== undefined || hasGuard(await engine.catalog.find(holderOf(engine.store, run)), 'call')
    );
  }
  if (name === 'respond' && traits.guards?.result) return true;
  if (traits.guards?.input) return true;
  // A hand-off or a deploy may bring guards that the log does not list yet.
  return (await engine.catalog.find(run.agent)) !== undefined && mayHaveInputGuards(engine.catalog, run.agent);
}

/**
 * Temporal keeps a schedule's input, so this refuses one that a guard would change or block. A guard that throws, or
 * asks a model, is left to the worker.
 */
export async function refuseIfGuarded(agent: AgentDefinition, { input = null, context, ...args }: RunArgs, id: string) {
  const run: GuardContext = {
    run: id,
    ...present({ user: args.user, session: args.session, tenant: args.tenant }),
    context: await contextFor(agent, context),
    signal: AbortSignal.timeout(GUARD_MS),
    generate: () => Promise.reject(new Error('Only a worker asks models.')),
  };
  for (const guard of agent.guards?.filter((one) => one.input !== undefined) ?? []) {
    let isBlocked = false;
    const filter = filterOf(guard, 'input', async (_, check) => {
      const verdict = await check(run);
      isBlocked ||= isBlock(verdict);
      return verdict;
    });
    const checked = await orAbort(filterJson(filter, input), run.signal).catch(() => input);
    if (!isBlocked && isDeepStrictEqual(checked, input)) continue;
    const fault = `The guard "${guard.name}" would ${isBlocked ? 'block' : 'change'} this input`;
    throw new PerdureError('invalid_input', `${fault}, and Temporal keeps a schedule's input as it is given.`);
  }
}

/** The same start, with its input and its files behind one unchecked reference. */
export function uncheckedStart({ store }: Engine, id: string, plain: RunArgs, given: Stash) {
  const { input, files, chat } = plain;
  const stash = store.blobs.stash();
  const valueOf = <T extends Json>(kept: T | Ref) =>
    isRef(kept) ? (JSON.parse(given.blobs.get(kept.$blob)!) as T) : kept;
  const attached = files?.map((file) => {
    const data = valueOf(file.data);
    return { ...file, data: isText(file) ? data : stash.keep(data, 0) };
  });
  const sent: Sent = { input: valueOf(input ?? null), files: attached, screen: chat?.context };
  return { args: withSent(plain, { input: keepUnchecked(stash, id, 'input', pack(sent)) }), stash };
}
