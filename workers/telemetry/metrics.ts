import type { MetricMeter, MetricTags } from '@temporalio/common';
import { isEnding } from '../../core/events.ts';
import { genericNameOf } from '../../core/flow-text.ts';
import type { State } from '../../core/state.ts';
import type { Usage } from '../../core/usage.ts';
import type { Watcher } from '../../store/log/index.ts';

export function counting(meter: MetricMeter): Watcher {
  const counter = (name: string, description: string) =>
    meter.createCounter(`perdure_${name}_total`, undefined, description);
  const started = counter('runs_started', 'Runs that started');
  const ended = counter('runs_ended', 'Runs that ended, by outcome');
  const steps = counter('steps', 'Replies of a model');
  const tokens = counter('tokens', 'Tokens; cached ones are part of input');
  const cost = counter('cost_microdollars', 'Spend on models that have a price');
  const calls = counter('tool_calls', 'Tool calls, by outcome');
  const hostedCalls = counter('hosted_calls', 'Calls of tools that a provider ran, by outcome');
  const handoffs = counter('handoffs', 'Hand-offs from one agent to another');
  const divergences = counter('flow_divergences', 'Times that a flow began to wait for code that agrees with its log');
  const approvals = counter('approvals', 'Approvals requested, granted and rejected');
  const verdicts = counter('guard_verdicts', 'Verdicts of guards');

  function spend(usage: Usage, tags: MetricTags): void {
    for (const kind of ['input', 'output', 'cached'] as const) tokens.add(usage[`${kind}Tokens`], { ...tags, kind });
    if (usage.cost) cost.add(Math.round(usage.cost * 1e6), tags);
  }

  return (event, run, before) => {
    // A run that was refused may name an agent that does not exist, which must not become a label.
    const named = event.type === 'run_started' || before.path.length > 0 ? run.agent : '(invalid)';
    const agent = before.holders?.at(-1) ?? named;
    if (isEnding(event)) return ended.add(1, { agent: named, outcome: 'code' in event ? event.code : 'completed' });
    switch (event.type) {
      case 'run_started':
        return started.add(1, { agent });
      case 'handed_off':
        return handoffs.add(1, { agent, to: event.to });
      case 'flow_diverged':
        return before.flow?.diverged ? undefined : divergences.add(1, { agent });
      case 'model_replied':
        steps.add(1, { agent, model: event.model });
        for (const { name, isError } of event.hostedCalls ?? [])
          hostedCalls.add(1, { agent, tool: name, outcome: isError ? 'error' : 'ok' });
        return spend(event.usage, { agent, model: event.model });
      case 'model_interrupted':
      case 'output_discarded':
      case 'context_compacted':
        return spend(event.usage, { agent, model: '(other)' });
      case 'guard_checked':
        verdicts.add(1, { agent, guard: event.guard, on: event.on, verdict: event.verdict });
        return event.usage && spend(event.usage, { agent, model: '(other)' });
      case 'approval_requested':
      case 'approval_granted':
      case 'approval_rejected':
        return approvals.add(1, { agent, event: event.type.replace('approval_', '') });
      case 'tool_finished': {
        calls.add(1, { agent, tool: toolName(before, event.call), outcome: event.outcome });
        // A subagent has counted its own usage.
        const isSubagent = before.calls.some(({ id, via }) => id === event.call && via === 'agent');
        if (event.usage && !isSubagent) spend(event.usage, { agent, model: '(other)' });
        return;
      }
      default:
    }
  };
}

/**
 * A tool's name, safe for a label or a log. A name that the model made up could hold anything, and so could the name of
 * a flow's step or key, so those are not used.
 */
export function toolName({ calls }: State, id: string): string {
  const call = calls.find((open) => open.id === id);
  return !call || call.problem ? '(invalid)' : (genericNameOf(call) ?? call.name);
}
