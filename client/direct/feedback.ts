import { checkOptions, PerdureError, withCode } from '../../agents/errors.ts';
import { type FeedbackOptions, MAX_COMMENT } from '../../core/feedback.ts';
import type { Engine } from '../../engine/engine.ts';
import { checkName } from '../../engine/runs/checks.ts';
import { setFeedback } from '../../store/feedback.ts';
import { findRun } from './find.ts';

export async function giveFeedback(engine: Engine, id: string, options: FeedbackOptions): Promise<void> {
  await withCode('invalid_input', 'The feedback is not valid', () => checkFeedback(options));
  const { root } = await findRun(engine, id);
  if (root !== id) throw new PerdureError('invalid_input', `Run ${id} is a subagent. Rate its root run, ${root}.`);
  const { sql } = engine.store;
  if (await setFeedback(sql, id, options)) await sql.scrub();
}

function checkFeedback(options: FeedbackOptions): void {
  checkOptions('It', options, 'score comment by');
  const { score, comment, by } = options;
  if (score !== null && !(typeof score === 'number' && score >= 0 && score <= 1))
    throw new Error('score must be a number from 0 to 1, or null to take the feedback back.');
  if (comment !== undefined && !(typeof comment === 'string' && comment.length <= MAX_COMMENT))
    throw new Error(`comment must be text of at most ${MAX_COMMENT} characters.`);
  if (comment && score === null) throw new Error('A comment needs a score.');
  if (by !== undefined) checkName('by', by);
}
