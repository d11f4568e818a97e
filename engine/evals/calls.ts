// Reads what a stored run did, for scorers and for backtests.
import { PerdureError } from '../../agents/errors.ts';
import type { EvalCall, EvalCase } from '../../core/evals/types.ts';
import { pendingIn } from '../../core/events.ts';
import { OPEN } from '../../core/run.ts';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { ownEvents } from '../../store/log/events.ts';
import { type Json, present } from '../../util/json.ts';
import { storedResult } from '../runs/outcome.ts';

/** The calls of a root run and its subagents, in the order that the models asked for them, up to the call `before`. */
export async function callsOf(store: Store, run: RunRow, before?: string): Promise<EvalCall[]> {
  const calls = new Map<string, EvalCall>();
  const invalid = new Set<string>();
  // A call's `memory_set` events come just before its result. Those with a receipt are from `provide`, not from a call.
  let written: [string, Json][] = [];
  for (let page = await store.log.read(run, 0); page.length > 0; page = await store.log.read(run, page.at(-1)!.seq)) {
    await store.blobs.resolve(run.scope, page, 'all');
    for (const event of page) {
      for (const { id, name, input, problem, flow } of 'calls' in event ? event.calls : []) {
        if (id === before) return [...calls.values()];
        if (problem !== undefined) invalid.add(id);
        calls.set(id, { name, input, outcome: 'not_started', output: null, ...present({ step: flow?.step }) });
      }
      if (event.type === 'tool_finished') {
        const { output, simulated, files } = event;
        const outcome = invalid.has(event.call) ? 'not_started' : event.outcome;
        const memory = written.length > 0 ? Object.fromEntries(written) : undefined;
        Object.assign(calls.get(event.call) ?? {}, { outcome, output }, present({ simulated, files, memory }));
      }
      written = event.type === 'memory_set' && !event.receipt ? [...written, [event.key, event.value]] : [];
    }
  }
  return [...calls.values()];
}

/** The answer of a run that completed. */
export async function outputOf(store: Store, run: RunRow): Promise<Json | undefined> {
  return run.status === 'completed' ? store.blobs.load(run.scope, storedResult(store, run)!.output) : undefined;
}

/** Why the run cannot be a case, if it cannot. */
export async function whyNoCase(store: Store, run: RunRow): Promise<string | undefined> {
  if (run.parent !== null) return `it is a subagent. Use the run ${run.root}`;
  if (run.eval !== null) return 'it is part of an eval';
  if (OPEN.includes(run.status)) return 'it has not ended';
  if (run.first === null) return 'it never started';
  const { fork, retryOf = fork?.run } = await store.runs.sourceOf(run);
  return retryOf && `it has no input of its own. Use the run ${retryOf}, which it goes on from`;
}

export async function checkCase(store: Store, run: RunRow): Promise<void> {
  const why = await whyNoCase(store, run);
  if (why) throw new PerdureError('invalid_input', `Run ${run.id} cannot be a case: ${why}.`);
}

/** The values of the keys that the run's tools waited for, as a case's answers. */
async function providedTo(store: Store, run: RunRow): Promise<Pick<EvalCase, 'answers'>> {
  const events = await ownEvents(store.sql, run);
  const awaited = new Set(events.flatMap((event) => pendingIn(event)?.keys ?? []));
  const answers = new Map<string, Json>();
  for (const event of events) {
    if (event.type === 'memory_set' && awaited.has(event.key) && !answers.has(event.key))
      answers.set(event.key, await store.blobs.load(run.scope, event.value));
  }
  return answers.size > 0 ? { answers: Object.fromEntries(answers) } : {};
}

/** Makes a case of a stored run. It expects what the run was saved with, or else the run's own answer. */
export async function caseOfRun(store: Store, run: RunRow): Promise<EvalCase & { id: string }> {
  await checkCase(store, run);
  const { id, user, tenant } = run;
  const { input } = (await store.log.started(run))!;
  const output = await outputOf(store, run);
  const expected = store.evals.savedCaseOf(run)?.expected ?? output;
  return {
    id,
    input,
    ...present({ expected, user, tenant, context: store.runs.contextOf(run) }),
    ...(await providedTo(store, run)),
    source: id,
    recorded: { ...present({ output }), calls: await callsOf(store, run), cost: store.runs.stateOf(run).usage.cost },
  };
}
