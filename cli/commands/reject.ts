import { command } from '../command.ts';
import { BY, onlyPending, steer } from '../steer.ts';

export default command({
  usage: 'RUN [ID]',
  options: {
    by: BY,
    reason: { type: 'string', value: 'TEXT', help: 'What the model is told' },
    question: { type: 'boolean', help: 'Decline to answer a question, even if its call was approved' },
  },
  notes: 'ID can be left out while the run waits for just one approval.',
  run(invocation) {
    const { args, flags } = invocation;
    const kind = flags.question ? 'response' : undefined;
    return steer(invocation, 'Rejected.', async (run, by) =>
      run.reject(args[1] ?? (await onlyPending(run, kind ?? 'approval')), { by, reason: flags.reason, kind }),
    );
  },
});
