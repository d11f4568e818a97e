import { command } from '../command.ts';
import { BY, steer } from '../steer.ts';

export default command({
  usage: 'RUN TEXT',
  options: { by: BY },
  run: (invocation) =>
    steer(invocation, 'The model sees it at its next step.', (run, by) => run.message(invocation.args[1]!, { by })),
});
