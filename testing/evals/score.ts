// Calls a scorer, and turns whatever it does into a score. Only a valid result can be a pass.
import type { Score } from '../../core/evals/types.ts';
import { preview } from '../../core/ref.ts';
import { safeMessage } from '../../engine/secrets.ts';
import { orAbort } from '../../util/abort.ts';
import type { Scored, Scorer } from './scorers.ts';

/** Longer than a judge's run may work, so that a provider's outage is waited out. */
const TIMEOUT_MS = 20 * 60_000;
const MAX_REASON = 1000;

/** The scorers of the package `autoevals` return `metadata` and `error`. Its judges give a `choice` and a `rationale`. */
type Returned = {
  score?: unknown;
  reason?: unknown;
  error?: unknown;
  metadata?: { choice?: unknown; rationale?: unknown };
};

export const failedScore = (error: string): Score => ({ score: 0, error: preview(error, MAX_REASON) });

export async function scoreWith(scorer: Scorer, { judge, ...facts }: Scored, stopped: AbortSignal): Promise<Score> {
  let usedJudge = false;
  // A copy, so that a scorer which sorts `calls` does not change what the next one sees.
  const scored: Scored = { ...structuredClone(facts), judge: (...args) => ((usedJudge = true), judge(...args)) };
  const score = await orAbort(
    (async () => scorer(scored))(),
    AbortSignal.any([stopped, AbortSignal.timeout(TIMEOUT_MS)]),
  )
    .then(readScore)
    .catch((error: unknown) => failedScore(`The scorer failed: ${safeMessage(error)}`));
  stopped.throwIfAborted();
  return usedJudge ? { ...score, modelLabelled: true } : score;
}

function readScore(given: unknown): Score {
  const returned: Returned = typeof given === 'object' && given !== null ? given : { score: given };
  const { error, metadata, reason = metadata?.rationale } = returned;
  if (error) throw error;
  const score = typeof returned.score === 'boolean' ? Number(returned.score) : returned.score;
  if (score !== null && !(typeof score === 'number' && score >= 0 && score <= 1)) {
    const what = typeof score === 'number' || score === undefined ? score : `a value of type ${typeof score}`;
    throw new Error(`it must give true, false, a score from 0 to 1 or null, and gave ${what}.`);
  }
  return {
    score,
    ...(typeof reason === 'string' && { reason: preview(reason, MAX_REASON) }),
    ...(metadata?.choice !== undefined && { modelLabelled: true }),
  };
}
