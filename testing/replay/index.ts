// Checks saved runs against the current code. It needs no server, and touches no store but a scratch one.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createWorkerContext, type WorkerContext } from '../../activities/context.ts';
import type { Config } from '../../agents/config.ts';
import { PerdureError } from '../../agents/errors.ts';
import { readRecording, type Recording } from '../../client/direct/recording.ts';
import { callsIn } from '../../core/events.ts';
import { type Catalog, catalogOf } from '../../engine/catalog.ts';
import { workflowModulesOf } from '../../engine/engine.ts';
import { openStore } from '../../store/index.ts';
import { replayHistories } from '../../workers/histories.ts';
import { closeToolkits } from '../../workers/toolkits.ts';
import { type Difference, explain, IGNORABLE, type Ignorable } from './difference.ts';
import { rerun } from './rerun.ts';

/** Options of `replay`. */
export interface ReplayOptions {
  /** The kinds of change that you meant to make, such as `instructions`. The run must still take the same course. */
  ignore?: Ignorable[];
}

/** What a replay checked. */
export type Replayed = {
  /** The id of the recorded run. */
  run: string;
  /** How many steps the recording has. */
  steps: number;
  /** How many calls its flows made, if it has any. */
  calls?: number;
  /** How many Temporal histories were checked: none if Temporal had forgotten the run when it was exported. */
  histories: number;
  /** The first difference, if there is one. */
  difference?: Difference;
};

export async function assertReplays(config: Config, source: string | URL | Recording, options?: ReplayOptions) {
  const [replayed] = await replayAll(config, [await readRecording(source)], options);
  if (replayed!.difference) throw new Error(explain(replayed!.difference), { cause: replayed!.difference });
  return replayed!;
}

export async function replayAll(config: Config, recordings: Recording[], { ignore = [] }: ReplayOptions = {}) {
  const unknown = ignore.find((kind) => !IGNORABLE.includes(kind));
  if (unknown)
    throw new PerdureError('invalid_input', `"${unknown}" cannot be ignored. These can: ${IGNORABLE.join(', ')}`);

  const catalog = catalogOf(config);
  const folder = await mkdtemp(join(tmpdir(), 'perdure-replay-'));
  const store = await openStore(join(folder, 'store.db'));
  const worker = createWorkerContext({ store, catalog, root: config.root });
  const catalogs = new Map<string, Catalog>();
  try {
    const results: Replayed[] = [];
    for (const recording of recordings)
      results.push(await replayOne(worker, recording, ignore, workflowModulesOf(config), catalogs));
    return results;
  } finally {
    for (const own of new Set(catalogs.values())) if (own !== catalog) await closeToolkits(own);
    await Promise.all([closeToolkits(catalog), worker.resolver.close(), store.close()]);
    await rm(folder, { recursive: true, force: true });
  }
}

async function replayOne(
  worker: WorkerContext,
  { runs }: Recording,
  ignore: Ignorable[],
  modules: string[],
  catalogs: Map<string, Catalog>,
): Promise<Replayed> {
  const histories = runs.flatMap(({ id, histories }) => histories.map((history) => ({ workflowId: id, history })));
  const steps = runs.flatMap(({ events }) => events.filter(({ type }) => type === 'model_replied')).length;
  const calls = runs.flatMap(({ events }) => events.flatMap(callsIn)).filter(({ flow }) => flow).length;

  const [broken] = histories.length > 0 ? await replayHistories(histories, modules) : [];
  const what = 'The workflow does not follow its history';
  let difference: Difference | undefined;
  if (broken)
    difference = { kind: 'workflow', run: broken.run, step: 0, what, recorded: 'It ran.', current: broken.why };
  for (const run of runs) difference ??= await rerun(worker, run, ignore, catalogs);
  return {
    run: runs[0].id,
    steps,
    ...(calls > 0 && { calls }),
    histories: histories.length,
    ...(difference && { difference }),
  };
}
