import { isDeepStrictEqual } from 'node:util';
import { checkOptions, PerdureError, withCode } from '../../agents/errors.ts';
import { readLimits } from '../../agents/limits.ts';
import type { Ref } from '../../core/ref.ts';
import type { RunArgs } from '../../core/run.ts';
import { sessionOf } from '../../core/session-key.ts';
import { isUnchecked, type Packed, type Sent, unpack, withSent } from '../../core/unchecked.ts';
import { requireAgent } from '../../engine/catalog.ts';
import type { Engine } from '../../engine/engine.ts';
import { readArgs } from '../../engine/runs/checks.ts';
import { cannotRetry, checkRetry, retryIdOf } from '../../engine/runs/retry.ts';
import { sealIfClosed } from '../../engine/runs/seal.ts';
import { argsIn, historyOf } from '../../engine/temporal/history.ts';
import { INLINE, type Stash } from '../../store/blobs.ts';
import type { RunRow } from '../../store/database.ts';
import { cursorOf, MAX_PAGE } from '../../store/paging.ts';
import { evalMarkOf } from '../../store/runs.ts';
import { dropUnchecked, readUnchecked } from '../../store/unchecked.ts';
import type { RetryOptions } from '../backend.ts';
import { findRun } from './find.ts';
import { launch } from './launch.ts';

export async function retry(engine: Engine, from: string, options: RetryOptions = {}): Promise<string> {
  const { store, temporal, catalog } = engine;
  await withCode('invalid_input', `Cannot retry run ${from}`, () => checkOptions('retry', options, 'limits'));
  await sealIfClosed(store, temporal, (await findRun(engine, from)).id);
  const source = await findRun(engine, from);
  const id = retryIdOf(from);
  await refuseOtherLimits(engine, from, options);
  const isRepeat = async () => (await store.runs.get(id)) !== undefined;
  // If two callers retry at once, the second sees the first one's retry as a later run. That is not a reason to refuse.
  await checkRetry(store, source).catch(async (error: unknown) => (await isRepeat()) || Promise.reject(error));
  if ((await catalog.list()).length > 0) await requireAgent(catalog, source.agent);

  const stash = store.blobs.stash();
  const { agent, user, tenant } = source;
  if (!source.first && (await isRepeat())) return id;
  const args = source.first
    ? { agent, user, tenant, session: sessionOf(source), retry: { run: from }, eval: evalMarkOf(source) }
    : await sameStart(engine, source, stash);
  await launch(
    engine,
    id,
    readArgs({ ...args, limits: { ...('limits' in args && args.limits), ...options.limits } }),
    stash,
  );
  if (!source.first) await store.sql.write((tx) => dropUnchecked(tx, source));
  return id;
}

/** A run has only one retry, so asking again with other limits is refused instead of ignored. */
async function refuseOtherLimits({ store }: Engine, from: string, options: RetryOptions): Promise<void> {
  const earlier = await store.runs.get(retryIdOf(from));
  if (!earlier?.first) return;
  const state = store.runs.stateOf(earlier);
  const limits = state.runLimits ?? state.limits;
  const asked = await withCode('invalid_input', `Cannot retry run ${from}`, () => readLimits(options.limits));
  if (!isDeepStrictEqual(limits, { ...limits, ...asked })) {
    throw cannotRetry(from, `it already was, as ${earlier.id}, with other limits`);
  }
}

/**
 * A run that failed before it started has no log to continue. Its retry starts afresh, with the arguments that Temporal
 * has.
 */
async function sameStart(engine: Engine, source: RunRow, stash: Stash): Promise<RunArgs> {
  const history = await historyOf(engine, source.id, source.origin);
  const first = history && argsIn(history);
  if (!first) throw cannotRetry(source.id, 'it never started, and Temporal no longer has its input');
  const args = isUnchecked(first.input) ? withSent(first, await heldInput(engine, source, first.input)) : first;
  await engine.store.blobs.resolve(source.scope, isUnchecked(first.input) ? (args.files ?? []) : args, 'all');
  return {
    ...args,
    store: undefined,
    input: args.input && stash.keep(args.input, INLINE.public),
    files: args.files?.map((file) => ({ ...file, data: stash.keep(file.data as string, 0) })),
  };
}

/** The input and files of a run that was started by an unchecked reference, as the guards left them if they saw them. */
async function heldInput({ store }: Engine, source: RunRow, ref: Ref) {
  const { value, outcome } = await readUnchecked<Packed, { value?: Sent }>(store.sql, source, ref);
  const sent = outcome?.value ?? (value === undefined ? undefined : unpack(value));
  return sent ?? Promise.reject(cannotRetry(source.id, 'the store no longer has its input'));
}

/** What became of one failed run: it has a `retry`, or there is a `reason` why not. */
export type Retried = { run: string } & ({ retry: string } | { reason: string });

/** Retries each run that has failed since `time`, newest first. */
export async function* retrySince(engine: Engine, time: number, options?: RetryOptions): AsyncGenerator<Retried> {
  const { runs } = engine.store;
  // A run can fail long after it began, so the list has to be read to its end.
  for (let before: string | undefined, more = true; more;) {
    const page = await runs.list({ state: 'failed', limit: MAX_PAGE, before });
    for (const { id: run } of page.filter(({ updated_at }) => updated_at >= time)) {
      if (await runs.get(retryIdOf(run))) yield { run, reason: `Run ${run} has been retried, as ${retryIdOf(run)}.` };
      else
        yield await retry(engine, run, options).then(
          (id) => ({ run, retry: id }),
          (error: unknown) => skip(run, error),
        );
    }
    more = page.length === MAX_PAGE;
    before = more ? cursorOf(page.at(-1)!.created_at, page.at(-1)!.id) : undefined;
  }
}

function skip(run: string, error: unknown): Retried {
  if (!(error instanceof PerdureError) || error.code === 'unavailable') throw error;
  return { run, reason: error.code === 'conflict' ? error.message : `Run ${run}: ${error.message}` };
}
