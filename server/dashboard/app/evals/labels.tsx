// How evals and their scores are written.
import type { EvalSummary, Score } from '../../../../client/backend.ts';
import { Badge, type Tone } from '../ui/labels.tsx';

const TONES: Record<EvalSummary['state'], Tone> = { running: 'busy', passed: 'good', failed: 'bad', stopped: 'quiet' };

export const EvalBadge = ({ state }: Pick<EvalSummary, 'state'>) => <Badge tone={TONES[state]}>{state}</Badge>;

export const isFinished = ({ state }: EvalSummary) => state === 'passed' || state === 'failed';

/** What tells an eval from the others of its name. */
export const versionOf = ({ label, id }: EvalSummary) => label ?? id;

/** Only 1 is a pass, so a lower score is never rounded up to it. */
export function scoreText(score: number | null | undefined): string {
  if (score === null || score === undefined) return '–';
  return (score < 1 ? Math.min(score, 0.99) : score).toFixed(2);
}

export function signed(value: number, format = (size: number) => size.toFixed(2)): string {
  const size = format(Math.abs(value));
  return /[1-9]/.test(size) ? `${value > 0 ? '+' : '−'}${size}` : size;
}

export const isFailed = ({ score }: Score) => score !== null && score < 1;
