// Runs one engine in a process of its own, and calls its methods when the benchmark asks.
const [name, options] = process.argv.slice(2);
const engine = await (await import(`./${name}.ts`)).default(JSON.parse(options));

const common = {
  memory: () => ({ now: process.memoryUsage.rss(), peak: process.resourceUsage().maxRSS * 1024 }),
  /** Runs `count` tasks at once. */
  async load(task, count) {
    const start = performance.now();
    const results = await Promise.all(Array.from({ length: count }, () => engine.run(task)));
    return { results, seconds: (performance.now() - start) / 1000 };
  },
};

process.on('message', async ({ id, method, args }) => {
  try {
    process.send({ id, value: await (engine[method] ?? common[method])(...args) });
  } catch (error) {
    process.send({ id, error: `${error.stack}\n${error.cause?.stack ?? ''}` });
  }
});
process.on('disconnect', () => process.exit());
process.send('ready');
