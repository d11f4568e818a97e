// A flow's calls and progress in words, for the terminal, the dashboard and the Temporal Web UI.
import { inWords } from '../util/duration.ts';
import { isObject, type Json } from '../util/json.ts';
import type { Call, Progress } from './call-types.ts';
import type { Pending } from './pending.ts';
import { preview } from './ref.ts';

export function describeProgress({ name, done, total }: Progress): string {
  return `${name}: ${done.toLocaleString('en')} of ${total.toLocaleString('en')}`;
}

/** For a call inside a `map`: the place of the outermost map, and the number of the item, from 1. */
export function itemOf({ flow }: Pick<Call, 'flow'>): { map: string; item: string } | undefined {
  const [map, item] = flow?.place.split('.') ?? [];
  return map && item ? { map, item } : undefined;
}

/** The text of an `f.ask`. The request's input must have been loaded. */
export function questionOf({ kind, schema, input }: Pending): string | undefined {
  return kind === 'response' && schema ? textAt(input, 'question') : undefined;
}

/** What to show beside the name of a flow's call. It is empty for a call with no input, such as a step. */
export function argumentOf({ name, via, input, flow }: Pick<Call, 'name' | 'via' | 'input' | 'flow'>): Json {
  if (via === 'sleep' && isObject(input) && typeof input.ms === 'number') return `for ${inWords(input.ms)}`;
  if (via === 'sleep') return `until ${new Date(flow!.until!).toISOString()}`;
  if (via === 'caller' && name === 'ask') return textAt(input, 'question') ?? input;
  if (via === 'agent' && isObject(input) && Object.keys(input).length === 1) return textAt(input, 'task') ?? input;
  return isObject(input) && Object.keys(input).length === 0 ? '' : input;
}

/** A call's name and input in one line. */
export function describeCall(call: Pick<Call, 'name' | 'via' | 'input' | 'flow'>, length?: number): string {
  return `${call.name} ${preview(call.flow ? argumentOf(call) : call.input, length)}`.trimEnd();
}

export const ANY_STEP = '(step)';

/** What replaces the name of a flow's step or key where it would be in clear, since that name may hold the run's data. */
export function genericNameOf(call?: Pick<Call, 'via' | 'flow'>): string | undefined {
  return call?.flow?.step ? ANY_STEP : call?.via === 'provide' ? '(waitFor)' : undefined;
}

function textAt(input: Json, key: string): string | undefined {
  return isObject(input) && typeof input[key] === 'string' ? input[key] : undefined;
}
