import { isEnding, type StampedEvent } from '../../core/events.ts';
import { callIdOf } from '../../core/pending.ts';
import type { State } from '../../core/state.ts';
import type { Watcher } from '../../store/log/index.ts';
import { toolName } from './metrics.ts';

/** A line for each milestone of a run: ids, names and counts, and nothing that anyone said. */
export function logging(log: (message: string, fields: object) => void): Watcher {
  return (event, { id: run, root, agent, tenant }, before) => {
    const fields = fieldsOf(event, before);
    if (fields)
      log(event.type, {
        run,
        ...(root !== run && { root }),
        agent: before.holders?.at(-1) ?? agent,
        ...(tenant && { tenant }),
        ...fields,
      });
  };
}

function fieldsOf(event: StampedEvent, before: State): object | undefined {
  if (isEnding(event)) return { ...('code' in event && { code: event.code }), steps: event.steps, ...event.usage };
  switch (event.type) {
    case 'run_started':
    case 'flow_diverged':
      return {};
    case 'flow_stopping':
      return { code: event.code };
    case 'handed_off':
      return { to: event.to };
    case 'model_replied':
      return { step: event.step, model: event.model, ...event.usage };
    case 'model_failed':
      return { step: event.step, delay: event.delay };
    case 'request_repaired':
      return { step: event.step, model: event.model, repairs: event.repairs };
    case 'guard_checked':
      return event.verdict === 'passed' ? undefined : { guard: event.guard, on: event.on, verdict: event.verdict };
    case 'approval_requested':
      return {
        call: callIdOf(event.approval),
        tool: event.approval.flow ? toolName(before, callIdOf(event.approval)) : event.approval.tool,
      };
    case 'approval_granted':
    case 'approval_rejected':
      return { call: event.call };
    case 'tool_finished':
      return { call: event.call, tool: toolName(before, event.call), outcome: event.outcome };
    default:
      return undefined;
  }
}
