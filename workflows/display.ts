// What the Temporal Web UI shows of a run.
import { setCurrentDetails, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { SEARCH_ATTRIBUTES } from './contract.ts';
import type { Call, Pending } from './events.ts';
import { inert, preview } from './json.ts';
import type { State } from './state.ts';
import { statusOf } from './status.ts';

export function summaryOf(state: State, call: Call): string {
  return state.traits.discreet ? call.name : `${call.name} ${inert(preview(call.input))}`;
}

const code = (text: string) => `\`${text.replaceAll('`', "'")}\``;

function describe({ id, kind, tool, input, keys, path }: Pending): string {
  const send = (name: string, payload: object) => `${code(name)} with ${code(JSON.stringify(payload))}`;
  const signal = {
    approval: `${send('approve', { id, by: 'you' })}, or ${send('reject', { id, reason: '…' })}`,
    response: send('respond', { id, output: '…' }),
    memory: send('provide', { key: keys?.[0], value: '…' }),
  }[kind];
  const call = code(`${tool} ${preview(input, 500)}`);
  return `**${path.join(' › ')}** waits for ${kind}: ${call}\n\nSend the signal ${signal}.`;
}

export function display(state: State): void {
  const status = statusOf(state);
  const progress = `${status.state}, after ${status.steps} of at most ${state.limits.steps} steps`;
  setCurrentDetails(status.pending.map(describe).join('\n\n') || progress);

  const stateKey = { name: SEARCH_ATTRIBUTES.state, type: 'KEYWORD' } as const;
  if (!state.traits.indexed || workflowInfo().typedSearchAttributes.get(stateKey) === status.state) return;
  upsertSearchAttributes([
    { key: { name: SEARCH_ATTRIBUTES.agent, type: 'KEYWORD' }, value: state.path.at(-1) ?? '' },
    { key: stateKey, value: status.state },
  ]);
}
