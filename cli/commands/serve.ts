import { requireKey } from '../../client/http/guard.ts';
import { DEFAULT_PORT, listen } from '../../client/http/server.ts';
import { command } from '../command.ts';
import { onStopSignal, portOf } from '../service.ts';

export default command({
  options: {
    port: { type: 'string', value: 'PORT', help: `Default ${DEFAULT_PORT}` },
    host: { type: 'string', value: 'HOST', help: 'Default 127.0.0.1; 0.0.0.0 lets other machines in' },
    'no-worker': { type: 'boolean', help: 'Leave the runs to other workers' },
  },
  async run({ flags, config, client, print }) {
    const port = portOf(flags.port, '--port');
    const own = await config();
    requireKey(own);

    const worker = flags['no-worker'] ? undefined : await (await import('../../workers/worker.ts')).startWorker(own);
    try {
      const { url, close } = await listen(worker?.client ?? (await client()), own, { port, host: flags.host });
      const stopping = new Promise<void>(onStopSignal);
      print({ url }, `The API and the dashboard are at ${url}, ${worker ? 'with a' : 'with no'} worker.`);
      await Promise.race([stopping, worker?.stopped ?? stopping]).finally(close);
    } finally {
      await worker?.stop();
    }
    // A pool or a timer that a tool left open must not keep a stopped server alive.
    setTimeout(() => process.exit(), 1000).unref();
  },
});
