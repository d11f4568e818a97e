import { defaultPayloadConverter, type Payload, type PayloadCodec } from '@temporalio/common';
import { type History, historyToJSON } from '@temporalio/common/proto-utils';
import { FORMAT, type RecordedRun, type Recording } from '../../activities/replay/recording.ts';
import { unlessGone } from '../../activities/runs/workflow.ts';
import { PerdureError } from '../../agents/errors.ts';
import type { RunRow } from '../../store/database.ts';
import type { RunArgs } from '../../workflows/contract.ts';
import type { RunEvent } from '../../workflows/events.ts';
import type { JsonObject } from '../../workflows/json.ts';
import { type Engine, findRun } from './engine.ts';

/** A run and its subagents, as far as they have come. */
export async function exportRun(engine: Engine, id: string): Promise<Recording> {
  const { root, first } = await findRun(engine, id);
  if (!first) throw new PerdureError('invalid_input', `Run ${id} never started, so there is nothing to replay.`);

  const tree = (await engine.store.runs.tree(root)).sort((a, b) => a.created_at - b.created_at);
  const family = new Map(tree.filter((run) => run.id === id).map((run) => [run.id, run]));
  for (const parent of family.keys()) {
    for (const run of tree) if (run.parent === parent && run.first) family.set(run.id, run);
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
    ...(run.user !== null && { user: run.user }),
    ...(run.session !== null && { session: run.session }),
    ...(args && { started: { limits: args.limits ?? undefined, parent: args.parent ?? undefined } }),
    context: chain.slice(0, start),
    events: chain.slice(start),
    histories: histories.map((history) => JSON.parse(historyToJSON(history)) as JsonObject),
  };
}

/** With its payloads decrypted, or undefined if Temporal no longer has it. The default execution is the latest. */
export async function historyOf(
  { temporal, dataConverter }: Pick<Engine, 'temporal' | 'dataConverter'>,
  id: string,
  execution?: string,
): Promise<History | undefined> {
  const history = await temporal.workflow.getHandle(id, execution).fetchHistory().catch(unlessGone);
  if (history && dataConverter?.payloadCodecs) await decode(history, dataConverter.payloadCodecs.toReversed());
  return history;
}

type Start = NonNullable<History['events']>[number]['workflowExecutionStartedEventAttributes'];

export function startOf(history: History): Start {
  return history.events?.[0]?.workflowExecutionStartedEventAttributes;
}

export function argsIn(history: History): RunArgs | undefined {
  const [payload] = startOf(history)?.input?.payloads ?? [];
  return payload && defaultPayloadConverter.fromPayload(payload);
}

/** Payloads lie all over a history, and only their shape gives them away. */
async function decode(node: object, codecs: PayloadCodec[]): Promise<void> {
  if ((node as Payload).metadata?.encoding) {
    for (const codec of codecs) Object.assign(node, (await codec.decode([node]))[0]);
    return;
  }
  for (const inner of Object.values(node) as unknown[]) {
    if (inner instanceof Object && !ArrayBuffer.isView(inner)) await decode(inner, codecs);
  }
}
