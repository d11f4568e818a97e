import { command } from '../command.ts';
import { BY, onlyPending, steer } from '../steer.ts';
import { jsonFlag } from '../usage.ts';

export default command({
  usage: 'RUN [ID]',
  options: { by: BY, input: { type: 'string', value: 'JSON', help: 'Run the call with this input instead' } },
  notes: 'ID can be left out while the run waits for just one approval.',
  run(invocation) {
    const { args, flags } = invocation;
    // The engine reads null as "no change", which would approve the input that was meant to be replaced.
    const input = flags.input === undefined ? undefined : (jsonFlag('input', flags.input) ?? {});
    return steer(invocation, 'Approved.', async (run, by) =>
      run.approve(args[1] ?? (await onlyPending(run, 'approval')), { by, input }),
    );
  },
});
