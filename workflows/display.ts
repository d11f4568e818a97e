// What the Temporal Web UI shows of a run.
import { setCurrentDetails, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Call } from '../core/call-types.ts';
import { describeCall, describeProgress } from '../core/flow-text.ts';
import type { Pending } from '../core/pending.ts';
import { isRef, preview } from '../core/ref.ts';
import type { RunStatus } from '../core/run.ts';
import type { State } from '../core/state.ts';
import { isExternal, statusOf } from '../core/status.ts';
import { totalTokens } from '../core/usage.ts';
import { escapeMarkdown, unicodeEscape } from '../util/text.ts';
import { SEARCH_ATTRIBUTES, toolCallId } from './contract.ts';

export function summaryOf(state: State, call: Call): string {
  // With encryption, a summary shows none of the run's data, and a step's name may hold some.
  if (call.flow?.step && state.traits.discreet) return `step ${call.flow.place}`;
  if (call.flow && !state.traits.discreet) return escapeMarkdown(describeCall(call));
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
    kind === 'response' && pending.schema && `The answer must fit ${code(preview(pending.schema, LONGEST_INPUT))}.`,
    reason && escapeMarkdown(reason),
    deadline && `The wait ends at ${new Date(deadline).toISOString()}.`,
    'Under More Actions, send a signal:',
  ];
  const subject = pending.flow && shown === '{}' ? tool : `${tool} ${shown}`;
  const need = pending.flow && kind === 'memory' ? 'a value' : kind;
  const headline = `**${escapeMarkdown(path.join(' › '))}** waits for ${need}: ${code(subject)}`;
  return [headline, notes.filter(Boolean).join(' '), signals.join('\n')].join('\n\n');
}

function describeRunning(call: Call): string {
  if (call.via === 'sleep') return `Sleeping until ${new Date(call.flow!.until!).toISOString()}`;
  const where = isExternal(call) ? `, under the workflow ${code(toolCallId(call.id))}` : '';
  return `Running ${code(describeCall(call))}${where}`;
}

function detailsOf(state: State, { state: now, steps, usage, pending, progress = [], diverged }: RunStatus): string {
  const stop = state.stop ?? state.flow?.stop;
  const count = state.flow ? `${state.toolCalls} calls` : `${steps} of at most ${state.limits.steps} steps`;
  const cost = usage.cost ? ` · $${usage.cost.toFixed(4)}` : '';
  const running = state.calls.filter((call) => call.running).slice(0, MOST_LISTED);
  return [
    `**${now}** · ${count} · ${totalTokens(usage)} tokens${cost}`,
    stop && code(`${stop.code}: ${preview(stop.message, LONGEST_INPUT)}`),
    diverged && `It waits for a worker whose code agrees with the log. ${code(preview(diverged, LONGEST_INPUT))}`,
    ...progress.map((map) => code(describeProgress(map))),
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
