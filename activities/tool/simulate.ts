// Keeps the runs of evals from having effects. Every run of a tool's code for such a run passes through here, on any
// worker, whatever middleware that worker has.
import { isDeepStrictEqual } from 'node:util';
import { isWithinRun, type StandIn } from '../../agents/stand-ins.ts';
import type { Tool } from '../../agents/tool.ts';
import type { Call, Simulated } from '../../core/call-types.ts';
import type { EvalCall } from '../../core/evals/types.ts';
import { callsOf } from '../../engine/evals/calls.ts';
import { asText, isObject, type Json } from '../../util/json.ts';
import type { RunContext } from '../context.ts';

type Asked = Pick<Call, 'id' | 'name' | 'input'>;

/** What runs in place of the tool. Undefined if the tool itself may run. */
export type Simulation = { tool: Tool; simulated: Simulated } | undefined;

export async function simulate(context: RunContext, call: Asked, tool: Tool): Promise<Simulation> {
  const { worker, run } = context;
  if (run.eval === null) return undefined;
  const instead = (simulated: Simulated, standIn: StandIn) => ({
    tool: { ...tool, readOnly: true, retries: 0, run: standIn },
    simulated,
  });
  const given = worker.catalog.standIns?.(run)?.get(call.name);
  if (given === 'real') return undefined;
  if (given) return instead('standIn', given);
  if (isWithinRun(tool)) return undefined;
  const recorded = await recordedFor(context, call);
  if (recorded) return instead('recorded', replaying(recorded));
  if (tool.readOnly) return undefined;
  return instead('placeholder', () => `[placeholder] ${call.name} was not run. Go on as if it had succeeded.`);
}

/**
 * The recorded call with the same name and arguments. Several such are used in order, and the last is then repeated. The
 * order comes from the log, so an eval's calls are never run early or as quick calls, before the log has them.
 */
async function recordedFor({ worker: { store }, run }: RunContext, call: Asked): Promise<EvalCall | undefined> {
  const own = run.eval_try === null ? undefined : await store.evals.tryAt(run.eval!, run.eval_try);
  const isSame = ({ name, input }: EvalCall) => name === call.name && isDeepStrictEqual(input, call.input);
  const hasRun = ({ outcome }: EvalCall) => outcome !== 'rejected' && outcome !== 'not_started';
  const same = own?.case.recorded?.calls.filter(isSame).filter(hasRun) ?? [];
  if (same.length <= 1) return same[0];
  const earlier = (await callsOf(store, run, call.id)).filter(isSame);
  return same[earlier.length] ?? same.at(-1);
}

function replaying({ outcome, output, files = [], memory = {} }: EvalCall): StandIn {
  // The log has "[file 1]" where the tool returned its first file.
  function withFiles(value: Json): unknown {
    const file = typeof value === 'string' && files[Number(/^\[file (\d+)\]$/.exec(value)?.[1]) - 1];
    if (file) return new File([Buffer.from(asText(file.data), 'base64')], file.name ?? '', { type: file.mediaType });
    if (Array.isArray(value)) return value.map(withFiles);
    return isObject(value)
      ? Object.fromEntries(Object.entries(value).map(([key, one]) => [key, withFiles(one)]))
      : value;
  }
  return async (_, context) => {
    for (const [key, value] of Object.entries(memory)) await context.memory.add(key, value);
    if (outcome !== 'ok') throw new Error(asText(output));
    return withFiles(output);
  };
}
