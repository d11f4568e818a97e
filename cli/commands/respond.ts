import { answerFrom } from '../../terminal/text.ts';
import { UsageError } from '../process.ts';
import { onlyPending, signal, signalCommand } from '../signal.ts';

export default signalCommand()
  .usage('[options] <run> [id] <answer>')
  .argument('[id]', 'Can be left out while the run waits for just one answer')
  .argument('[answer]', 'JSON, or else text')
  .action((runId, first, second, { by }) => {
    const missing = new UsageError('The answer is missing: perdure respond <run> [id] <answer>');
    const answer = second ?? first;
    if (answer === undefined) throw missing;
    return signal(runId, { accepted: 'Answered.' }, async (run) => {
      const id = second === undefined ? await onlyPending(run, 'response') : first!;
      if (answer === id) throw missing;
      const { schema } = (await run.status()).pending.find((one) => one.id === id) ?? {};
      return run.respond(id, answerFrom(answer, schema), { by });
    });
  });
