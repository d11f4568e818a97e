// Reads an eval, the baseline that it is shown beside, and their comparison.
import { useRef } from 'preact/hooks';
import { hasCode } from '../../../../agents/errors.ts';
import type { Comparison, EvalReport, Evals, EvalSummary } from '../../../../client/backend.ts';
import { useAccess } from '../access.ts';
import { useQuery } from '../hooks.ts';
import { isFinished } from './labels.tsx';

/** The URL's value for no baseline. If the URL names none, the baseline is the eval's previous version. */
export const NO_BASELINE = '-';

export type Compared = {
  current: EvalReport;
  /** The other evals of the same name, newest first. */
  others: EvalSummary[];
  baseline?: EvalReport;
  comparison?: Comparison;
  /** The baseline that the address names does not exist. */
  isBaselineGone?: boolean;
};

async function read(evals: Evals, id: string, asked: string | undefined): Promise<Compared> {
  const current = await evals.get(id);
  const { name, cursor } = current;
  const [all, older] = await Promise.all([evals.list({ name }), evals.list({ name, before: cursor })]);
  const others = [...new Map([...all, ...older].map((one) => [one.id, one])).values()].filter((one) => one.id !== id);
  const against = asked ?? older.find(isFinished)?.id;
  if (against === undefined || against === NO_BASELINE) return { current, others };
  try {
    const [baseline, comparison] = await Promise.all([evals.get(against), evals.compare(against, id)]);
    return { current, others, baseline, comparison };
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
    return { current, others, isBaselineGone: true };
  }
}

/** Polls only while one of the two evals is running, since a report can be large. */
export function useCompared(id: string, baseline: string | undefined) {
  const { evals } = useAccess().client;
  const settled = useRef<{ baseline?: string; found: Compared }>(undefined);
  async function readUnlessSettled() {
    if (settled.current && settled.current.baseline === baseline) return settled.current.found;
    const found = await read(evals, id, baseline);
    if (![found.current.state, found.baseline?.state].includes('running')) settled.current = { baseline, found };
    return found;
  }
  return useQuery(readUnlessSettled, [baseline], 3000);
}
