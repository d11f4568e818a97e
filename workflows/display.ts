// What the Temporal Web UI shows of a run.
import { setCurrentDetails, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Call, Pending } from '../core/events.ts';
import { isRef, preview } from '../core/ref.ts';
import type { RunStatus } from '../core/run.ts';
import type { State } from '../core/state.ts';
import { isExternal, statusOf } from '../core/status.ts';
import { totalTokens } from '../core/usage.ts';
import { unicodeEscape, escapeMarkdown } from '../util/text.ts';
import { SEARCH_ATTRIBUTES, toolCallId } from './contract.ts';

export function summaryOf(state: State, call: Call): string {
  return state.traits.discreet ? call.name : `${call.name} ${escapeMarkdown(preview(call.input))}`;
}

const MOST_LISTED = 20;
const LONGEST_INPUT = 1000;

/** Makes a Markdown code span of JSON. Backticks and direction marks would break it, so they become JSON escapes. */
function code(text: string): string {
  return `\`${text.replace(/[`\n\p{Bidi_Control}]/gu, unicodeEscape)}\``;
}

function describeWait(pending: Pending): string {
  const { id, kind, tool, parsed, keys = [], messages = [], path, reason, deadline } = pending;
  const input = parsed ?? pending.input;
  const signal = (name: string, payload: object) => `- ${code(name)} with ${code(JSON.stringify(payload))}`;
  const signals = {
    approval: [signal('approve', { id, by: 'you' }), signal('reject', { id, by: 'you', reason: '…' })],
    response: [signal('respond', { id, output: '…' })],
    memory: keys.map((key) => signal('provide', { key, value: '…' })),
  }[kind];
  const shown = preview(input, LONGEST_INPUT);
  const notes = [
    (isRef(input) || shown.endsWith('…')) && `This is only the start of the input: ${code('perdure show')} has all.`,
    parsed !== undefined && `That is what the schema makes of ${code(preview(pending.input))}.`,
    pending.files && `It has ${pending.files.length} files, which the dashboard shows.`,
    ...messages.map((message) => `It also gets the message ${code(preview(message, LONGEST_INPUT))}.`),
    reason && escapeMarkdown(reason),
    deadline && `The wait ends at ${new Date(deadline).toISOString()}.`,
    'Under More Actions, send a signal:',
  ];
  const headline = `**${escapeMarkdown(path.join(' › '))}** waits for ${kind}: ${code(`${tool} ${shown}`)}`;
  return [headline, notes.filter(Boolean).join(' '), signals.join('\n')].join('\n\n');
}

function describeRunning(call: Call): string {
  const where = isExternal(call) ? `, under the workflow ${code(toolCallId(call.id))}` : '';
  return `Running ${code(`${call.name} ${preview(call.input)}`)}${where}`;
}

function detailsOf(state: State, { state: now, steps, usage, pending }: RunStatus): string {
  const cost = usage.cost ? ` · $${usage.cost.toFixed(4)}` : '';
  const running = state.calls.filter((call) => call.running).slice(0, MOST_LISTED);
  return [
    `**${now}** · ${steps} of at most ${state.limits.steps} steps · ${totalTokens(usage)} tokens${cost}`,
    state.stop && code(`${state.stop.code}: ${preview(state.stop.message, LONGEST_INPUT)}`),
    state.outage && `The model is asked again after ${code(preview(state.outage.error, LONGEST_INPUT))}`,
    ...running.map(describeRunning),
    ...pending.slice(0, MOST_LISTED).map(describeWait),
    pending.length > MOST_LISTED && `The ${code('status')} query lists ${pending.length - MOST_LISTED} more.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function display(state: State): void {
  const status = statusOf(state);
  setCurrentDetails(detailsOf(state, status));

  const stateKey = { name: SEARCH_ATTRIBUTES.state, type: 'KEYWORD' } as const;
  if (!state.traits.indexed || workflowInfo().typedSearchAttributes.get(stateKey) === status.state) return;
  upsertSearchAttributes([
    { key: { name: SEARCH_ATTRIBUTES.agent, type: 'KEYWORD' }, value: state.path.at(-1) ?? '' },
    { key: stateKey, value: status.state },
  ]);
}
