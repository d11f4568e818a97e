import { startWorker } from 'perdure';

const [module, place] = process.argv.slice(2);
const { default: config } = await import(module);
const cache = process.env.WORKFLOW_CACHE;
const worker = await startWorker(
  { ...config, ...JSON.parse(place) },
  { temporal: cache ? { maxCachedWorkflows: Number(cache) } : {} },
);
process.on('SIGTERM', () => void worker.stop().then(() => process.exit()));
process.on('disconnect', () => process.exit());
process.send('ready');
