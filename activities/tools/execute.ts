// Runs a tool's own code, and turns however that ends into an outcome.
import { setTimeout as sleep } from 'node:timers/promises';
import { OutcomeUnknown, type Tool } from '../../agents/tool.ts';
import { milliseconds } from '../../workflows/duration.ts';
import type { Call } from '../../workflows/events.ts';
import type { Environment, Scene } from '../environment.ts';
import { orAbort } from '../lifeline.ts';
import { safeMessage } from '../secrets.ts';
import { backoff } from '../steps/ask.ts';
import { collect } from './collect.ts';
import { contextFor, type Effects } from './context.ts';
import { checkInput } from './equipment.ts';
import { factsOf, type Ran } from './result.ts';

/** How long a tool has, once its signal aborts, to say that it finished after all. */
const GRACE_MS = 250;

export type Job = {
  env: Environment;
  scene: Scene;
  call: Call;
  tool: Tool | undefined;
  stopped: AbortSignal;
  /** Gets what a tool returns after it was given up. */
  onLate?(ran: Ran): void;
};

export const IN_DOUBT =
  'Its outcome is unknown: it may or may not have taken effect. Check before you ask for it again.';

export async function execute(job: Job): Promise<Ran> {
  const { env, scene, call, tool, stopped } = job;
  const effects: Effects = { writes: new Map(), sources: [] };
  if (!tool?.run) return { outcome: 'error', value: `The tool "${call.name}" is no longer available.`, effects };
  const checked = await checkInput(tool, call.input);
  if (checked.problem !== undefined)
    return { outcome: 'error', value: `Invalid arguments: ${checked.problem}`, effects };

  try {
    for (let attempt = 1; ; attempt++) {
      const ran = await runOnce(job, tool, checked.value, effects);
      if (ran.outcome === 'ok' || !tool.idempotent || attempt > (tool.retries ?? 0)) return ran;
      if (!(await sleep(backoff(attempt) / 4, true, { signal: stopped }).catch(() => false))) return ran;
      Object.assign(effects, { writes: new Map(), sources: [] });
    }
  } finally {
    await env.store.live.end(scene.run.root, call.id);
  }
}

async function runOnce(job: Job, tool: Tool, input: unknown, effects: Effects): Promise<Ran> {
  const { env, scene, call, stopped } = job;
  const timeout = milliseconds(tool.timeout ?? (tool.quick ? '5s' : '5m'), 'timeout');
  const timer = new AbortController();
  const expire = () => timer.abort(new DOMException(`It timed out after ${timeout} ms.`, 'TimeoutError'));
  const clock = setTimeout(expire, Math.min(timeout, 2 ** 31 - 1));
  const signal = AbortSignal.any([stopped, timer.signal]);

  const context = contextFor(env, scene, call.id, effects, signal);
  const running = (async () => collect(tool.run?.(input, context), context))();
  try {
    return { outcome: 'ok', value: await orAbort(running, signal, GRACE_MS), effects };
  } catch (error) {
    // By name, since the tool may have it from another copy of this package.
    const isUnknown = error instanceof Error && error.name === OutcomeUnknown.name;
    if (isUnknown) return inDoubt(tool, safeMessage(error, scene.agent), effects);
    if (!signal.aborted) return { outcome: 'error', value: safeMessage(error, scene.agent), effects };
    running.then((value) => job.onLate?.({ outcome: 'ok', value, effects })).catch(() => {});
    return inDoubt(tool, `The call did not finish. ${safeMessage(signal.reason)}`, effects);
  } finally {
    clearTimeout(clock);
  }
}

/** Doubt matters only for a tool that must not run twice. */
function inDoubt(tool: Tool | undefined, why: string, effects: Effects): Ran {
  return tool?.idempotent
    ? { outcome: 'error', value: why, effects }
    : { outcome: 'unknown', value: `${why} ${IN_DOUBT}`, effects };
}

/** The events for a call that has run, even if what it returned is of no use. */
export async function report({ env, scene: { agent }, call, tool }: Job, ran: Ran, inline: number) {
  return factsOf(agent, call, ran, inline, env.store.blobs.stash()).catch((error: unknown) => {
    const why = `The tool ran, but its result cannot be kept. ${safeMessage(error, agent)}`;
    return factsOf(
      agent,
      call,
      inDoubt(tool, why, { ...ran.effects, writes: new Map() }),
      inline,
      env.store.blobs.stash(),
    );
  });
}
