// Runs a tool's own code, with its timeout and retries, and works out the outcome.
import { setTimeout as sleep } from 'node:timers/promises';
import { isIdempotent, OutcomeUnknown, type Tool } from '../../agents/tool.ts';
import type { Call } from '../../core/call-types.ts';
import type { NewEvent } from '../../core/events.ts';
import { IN_DOUBT } from '../../engine/runs/outcome.ts';
import { safeMessage } from '../../engine/secrets.ts';
import type { AgentTool } from '../../engine/toolset.ts';
import { retryStore } from '../../store/retry.ts';
import { orAbort } from '../../util/abort.ts';
import { milliseconds } from '../../util/duration.ts';
import type { RunContext } from '../context.ts';
import { Checker } from '../guards/checker.ts';
import type { Applied } from '../guards/list.ts';
import { through } from '../middleware.ts';
import { collect } from './collect.ts';
import { contextFor } from './context.ts';
import { collectExactly } from './exact.ts';
import { type CallRecord, type Execution, noEffects } from './execution.ts';
import { guarded } from './guarded.ts';
import { watchRequests } from './lost.ts';
import { eventsOf } from './result.ts';
import { simulate, type Simulation } from './simulate.ts';

/** After its signal aborts, a tool has this long to return a result that still counts. */
const GRACE_MS = 250;
/**
 * If a request under an idempotency key got no answer, it is tried at least this many more times to learn its outcome.
 */
const RETRIES_IN_DOUBT = 2;

export type Job = RunContext & {
  call: Pick<Call, 'id' | 'name' | 'input'>;
  /** The tool with the value that it gets, or why it cannot run. */
  ready: { tool: AgentTool; value: unknown } | { tool?: undefined; problem: string };
  stopped: AbortSignal;
  /** The idempotency key, where that is not the call's id. */
  key?: string;
  /** The run's result guards. */
  guards: Applied[];
  /** Set if an earlier try may have been, or surely was, cut off by the death of its worker. */
  earlierTry?: 'possible' | 'certain';
  /** Gets the record that the call fills in as it runs. */
  onStart?(effects: CallRecord): void;
  /** Called if the tool returns after it timed out or was stopped. */
  onLate?(ran: Execution): void;
};

export function timeoutOf(tool?: Tool): number {
  return milliseconds(tool?.timeout ?? (tool?.quick ? '5s' : '5m'), 'timeout');
}

/** Whether the call may have had an effect. An idempotent tool counts if it read its key: a new call has another key. */
const acts = (tool: Tool | undefined, { usedKey }: CallRecord) =>
  !tool?.readOnly && (!tool?.idempotent || usedKey === true);

export async function execute(job: Job): Promise<Execution> {
  const { worker, run, agent, call, ready } = job;
  if (!ready.tool) return { outcome: 'error', value: ready.problem, effects: noEffects() };
  const layers = worker.middleware.map((layer) => layer.tool);
  const toolRun = { run, agent, call, tool: ready.tool, input: ready.value, unchecked: job.guards.length > 0 };
  return afterGuards(job, await through(layers, toolRun, ({ tool, input }) => runOrSimulate(job, tool, input)));
}

/** In an eval, a tool with an effect is replaced. */
export async function runOrSimulate(job: Job, tool: Tool, input: unknown): Promise<Execution> {
  if (job.run.eval === null) return runWithRetries(job, tool, input);
  let instead: Simulation;
  try {
    instead = await retryStore(() => simulate(job, job.call, tool), job.stopped);
  } catch (error) {
    return { outcome: 'error', value: safeMessage(error), effects: noEffects() };
  }
  const ran = await runWithRetries(job, instead?.tool ?? tool, input);
  return instead ? { ...ran, effects: { ...ran.effects, simulated: instead.simulated } } : ran;
}

export async function afterGuards(job: Job, ran: Execution): Promise<Execution> {
  return job.guards.length === 0 ? ran : guarded(job, new Checker(job, job.guards, job.stopped), ran);
}

async function runWithRetries(job: Job, tool: Tool, input: unknown): Promise<Execution> {
  const { worker, run, call, stopped } = job;
  const effects: CallRecord = { ...noEffects(), unchecked: job.guards.length > 0 };
  job.onStart?.(effects);
  try {
    // After a try that got no answer, a later error does not prove that nothing happened. Only a success settles it.
    let unanswered = job.earlierTry !== undefined;
    for (let tries = 1; ; tries++) {
      const ran = await runOnce(job, tool, input, effects);
      if (ran.outcome === 'ok') return ran;
      unanswered ||= ran.outcome === 'unknown';
      // Nobody can tell whether a try that died had used the key.
      const inDoubt = unanswered && !tool.readOnly && (acts(tool, effects) || job.earlierTry === 'certain');
      const retries = isIdempotent(tool) ? Math.max(tool.retries ?? 0, inDoubt ? RETRIES_IN_DOUBT : 0) : 0;
      const pause = Math.min(250 * 2 ** (tries - 1), 2500);
      if (tries > retries || !(await sleep(pause, true, { signal: stopped }).catch(() => false))) {
        effects.keyWithheld = unanswered && !inDoubt;
        return inDoubt
          ? { ...ran, outcome: 'unknown', value: `${ran.value as string} ${IN_DOUBT}` }
          : { ...ran, outcome: 'error' };
      }
      Object.assign(effects, noEffects());
    }
  } finally {
    effects.ended = true;
    await worker.store.live.end(run.root, call.id);
  }
}

async function runOnce(job: Job, tool: AgentTool, input: unknown, effects: CallRecord): Promise<Execution> {
  const { worker, agent, call, stopped } = job;
  const timeout = timeoutOf(tool);
  const timer = new AbortController();
  const expire = () => timer.abort(new DOMException(`It timed out after ${timeout} ms.`, 'TimeoutError'));
  const cancelTimer = worker.clock.after(timeout, expire);
  const deadline = worker.clock.now() + timeout;
  const signal = AbortSignal.any([stopped, timer.signal]);

  const context = contextFor(job, call.id, effects, {
    signal,
    timeLeft: () => deadline - worker.clock.now(),
  });
  const lostItsAnswer = tool.readOnly ? undefined : watchRequests();
  const running = (async () => (tool.exact ? collectExactly : collect)(tool.run?.(input, context), context))();
  try {
    return { outcome: 'ok', value: await orAbort(running, signal, GRACE_MS), effects };
  } catch (error) {
    // Compares the name, since the tool may import the class from another copy of this package.
    const saysUnknown = error instanceof Error && error.name === OutcomeUnknown.name;
    if (saysUnknown || !signal.aborted) {
      const outcome = saysUnknown || lostItsAnswer?.(error) ? 'unknown' : 'error';
      return { outcome, value: safeMessage(error, agent), effects };
    }
    running
      .then(async (value) => job.onLate?.(await afterGuards(job, { outcome: 'ok', value, effects })))
      .catch(() => {});
    return { outcome: 'unknown', value: `The call did not finish. ${safeMessage(signal.reason)}`, effects };
  } finally {
    cancelTimer();
  }
}

/**
 * The events for a call that has run. If its result is too large to keep, the outcome stands and the result says so.
 */
export async function report({ worker, agent, call, ready }: Job, ran: Execution, inline: number) {
  const eventsFor = (kept: Execution) => eventsOf(agent, call, kept, inline, worker.store.blobs.stash());
  const { events, stash } = await eventsFor(ran).catch((error: unknown) => {
    const value = `The tool ran, but its result cannot be kept. ${safeMessage(error, agent)}`;
    return eventsFor({
      ...ran,
      value,
      withheld: true,
      checked: ran.checked && { ...ran.checked, files: [] },
      effects: { ...ran.effects, writes: new Map() },
    });
  });
  const { simulated } = ran.effects;
  const effect = simulated ? { acts: false, simulated } : { acts: acts(ready.tool, ran.effects) };
  const mark = (event: NewEvent): NewEvent => (event.type === 'tool_finished' ? { ...event, ...effect } : event);
  return { events: events.map(mark), stash };
}
