// How evals and their scores are written.
import type { EvalSummary, Score } from '../../../../client/backend.ts';
import type { Simulated } from '../../../../core/call-types.ts';
import { Badge, type Tone } from '../ui/labels.tsx';

const TONES: Record<EvalSummary['state'], Tone> = { running: 'busy', passed: 'good', failed: 'bad', stopped: 'quiet' };

/** What gave a call its result, in place of the tool. */
export const SIMULATED: Record<Simulated, string> = {
  standIn: 'stand-in',
  recorded: 'recorded',
  placeholder: 'placeholder',
};

export const EvalBadge = ({ state }: Pick<EvalSummary, 'state'>) => <Badge tone={TONES[state]}>{state}</Badge>;

export const isFinished = ({ state }: EvalSummary) => state === 'passed' || state === 'failed';

/** What tells an eval from the others of its name. */
export const versionOf = ({ label, id }: EvalSummary) => label ?? id;

export function signed(value: number, format = (size: number) => size.toFixed(2)): string {
  const size = format(Math.abs(value));
  return /[1-9]/.test(size) ? `${value > 0 ? '+' : '−'}${size}` : size;
}

export const isFailed = ({ score }: Score) => score !== null && score < 1;
