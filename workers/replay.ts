// Checks saved runs against the current code. It needs no server, and touches no store but a scratch one.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type ReplayHistoriesIterable, Worker } from '@temporalio/worker';
import { catalogOf } from '../activities/catalog.ts';
import type { Environment } from '../activities/environment.ts';
import { createEnvironment } from '../activities/index.ts';
import { type Difference, explain, IGNORABLE, type Ignorable } from '../activities/replay/difference.ts';
import { readRecording, type Recording } from '../activities/replay/recording.ts';
import { rerun } from '../activities/replay/rerun.ts';
import type { Config } from '../agents/config.ts';
import { PerdureError } from '../agents/errors.ts';
import { openStore } from '../store/index.ts';
import { workflowBundle } from './bundle.ts';
import { installRuntime } from './runtime.ts';
import { closeToolkits } from './toolkits.ts';

export interface ReplayOptions {
  /** Changes that are meant. The run must still take the same course under them. */
  ignore?: Ignorable[];
}

export type Replayed = {
  run: string;
  steps: number;
  /** How many Temporal histories were checked: none if Temporal had forgotten the run when it was exported. */
  histories: number;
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
  try {
    const env = createEnvironment({ store, catalog, traits: {} });
    const results: Replayed[] = [];
    for (const recording of recordings) results.push(await replayOne(env, recording, ignore));
    return results;
  } finally {
    await Promise.all([closeToolkits(catalog), store.close()]);
    await rm(folder, { recursive: true, force: true });
  }
}

async function replayOne(env: Environment, { runs }: Recording, ignore: Ignorable[]): Promise<Replayed> {
  const histories = runs.flatMap(({ id, histories }) => histories.map((history) => ({ workflowId: id, history })));
  const steps = runs.flatMap(({ events }) => events.filter(({ type }) => type === 'model_replied')).length;

  const [broken] = histories.length > 0 ? await replayHistories(histories) : [];
  const what = 'The workflow does not follow its history';
  let difference: Difference | undefined;
  if (broken)
    difference = { kind: 'workflow', run: broken.run, step: 0, what, recorded: 'It ran.', current: broken.why };
  for (const run of runs) difference ??= await rerun(env, run, ignore);
  return { run: runs[0].id, steps, histories: histories.length, ...(difference && { difference }) };
}

/** The runs that the current workflow code could not carry on. Payloads must be in clear. */
export async function replayHistories(histories: ReplayHistoriesIterable) {
  installRuntime();
  const broken: { run: string; why: string }[] = [];
  const replayed = Worker.runReplayHistories({ workflowBundle: await workflowBundle() }, histories);
  for await (const { workflowId, error } of replayed) {
    if (error) broken.push({ run: workflowId, why: reasonIn(error.message) });
  }
  return broken;
}

/** Temporal's core quotes the reason inside a dump of the whole failure. */
function reasonIn(message: string): string {
  return /message: "((?:[^"\\]|\\.)+)"/.exec(message)?.[1] ?? message;
}
