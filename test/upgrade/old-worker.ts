// The release's worker. It tells its parent of each effect and each stall, and never comes back from a stall.
import { startWorker } from 'perdure';
import { programIn } from './agents.ts';

// Stack traces would put this machine's paths in the histories.
Error.stackTraceLimit = 0;

const { agents } = programIn({
  effect: (effect) => void process.send({ effect }),
  stall: () => new Promise(() => process.send({ stalled: true })),
});
await startWorker({ ...JSON.parse(process.argv[2]), agents });
process.on('disconnect', () => process.exit());
process.send({ ready: true });
