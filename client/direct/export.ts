import { type History, historyToJSON } from '@temporalio/common/proto-utils';
import { PerdureError } from '../../agents/errors.ts';
import type { RunEvent } from '../../core/events.ts';
import type { Engine } from '../../engine/engine.ts';
import { argsIn, historyOf, startOf } from '../../engine/temporal/history.ts';
import type { RunRow } from '../../store/database.ts';
import { sessionOf } from '../../core/session-key.ts';
import { type JsonObject, present } from '../../util/json.ts';
import { findRun } from './find.ts';
import { FORMAT, type RecordedRun, type Recording } from './recording.ts';

/** A run and its subagents, as far as they have come. */
export async function exportRun(engine: Engine, id: string): Promise<Recording> {
  const { root, first } = await findRun(engine, id);
  if (!first) throw new PerdureError('invalid_input', `Run ${id} never started, so there is nothing to replay.`);

  const tree = (await engine.store.runs.tree(root)).sort((a, b) => a.created_at - b.created_at);
  const family = new Map(tree.filter((run) => run.id === id).map((run) => [run.id, run]));
  const children = Map.groupBy(tree, ({ parent }) => parent);
  for (const parent of family.keys()) {
    for (const run of children.get(parent) ?? []) if (run.first) family.set(run.id, run);
  }
  const runs = [];
  for (const run of family.values()) runs.push(await record(engine, run));
  return { ...FORMAT, runs: runs as Recording['runs'] };
}

async function record(engine: Engine, run: RunRow): Promise<RecordedRun> {
  const chain: RunEvent[] = [];
  for await (const page of engine.store.log.chain(run.scope, run.head!, { since: run.since })) chain.push(...page);
  const start = chain.findIndex(({ id }) => id === run.first);

  const histories: History[] = [];
  for (let execution: string | null | undefined = run.writer; execution;) {
    const history = await historyOf(engine, run.id, execution);
    if (history) histories.unshift(history);
    execution = history && startOf(history)?.continuedExecutionRunId;
  }
  const args = histories[0] && argsIn(histories[0]);
  return {
    id: run.id,
    agent: run.agent,
    ...present({
      user: run.user,
      session: sessionOf(run),
      tenant: run.tenant,
      runContext: engine.store.runs.contextOf(run),
    }),
    ...(args && { started: present({ limits: args.limits, parent: args.parent }) }),
    context: chain.slice(0, start),
    events: chain.slice(start),
    histories: histories.map((history) => JSON.parse(historyToJSON(history)) as JsonObject),
  };
}
