import { InvalidArgumentError } from 'commander';
import { getRun, print } from '../command.ts';
import { signalCommand } from '../signal.ts';

const WORDS = new Map([
  ['up', 1],
  ['down', 0],
  ['none', null],
]);

/** The score is wrapped, because Commander takes `null` for a missing value. */
function readScore(text: string): { score: number | null } {
  const score = /^\d*\.?\d+$/.test(text) ? Number(text) : WORDS.get(text.toLowerCase());
  if (score !== undefined) return { score };
  throw new InvalidArgumentError('It takes up, down, a number from 0 to 1, or none.');
}

export default signalCommand()
  .argument('<score>', 'up, down, a number from 0 to 1, or none to take your feedback back', readScore)
  .argument('[comment]')
  .action(async (id, { score }, comment, { by }) => {
    const run = await getRun(id);
    await run.feedback({ score, comment, by });
    const { feedback = [] } = await run.status();
    print({ run: id, feedback }, score === null ? 'Your feedback is removed.' : 'Your feedback is saved.');
  });
