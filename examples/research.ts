// A research agent whose tools hand their findings on through the run's memory.
import { agent, tool } from 'perdure';
import { duckDuckGo, pageReader, reasoning, runMemory, webSearch } from 'perdure/toolkits';
import { z } from 'zod';

const web = webSearch({ engine: duckDuckGo({ baseURL: process.env.SEARCH_URL }), limit: 8 });

const gather = tool({
  name: 'gather',
  description: 'Search the web, and keep the results.',
  input: z.object({ query: z.string() }),
  idempotent: true,
  async run({ query }, ctx) {
    const results = await web.search(query, ctx);
    await ctx.memory.add('results', results);
    ctx.cite(...results.map(({ url, title }) => ({ source: url, title })));
    return `Kept ${results.length} results.`;
  },
});

const summarize = tool({
  name: 'summarize',
  description: 'Summarize the results that were kept.',
  waitFor: ['results'],
  idempotent: true,
  run: async (_, ctx) => ctx.generate(`Summarize: ${JSON.stringify(await ctx.memory.get('results'))}`),
});

const researcher = agent({
  id: 'researcher',
  instructions: 'Gather sources on the topic, summarize them, and read a page where you need more.',
  tools: [gather, summarize, pageReader(), reasoning(), runMemory()],
  limits: { wait: '1m' },
  addDate: true,
  markdown: true,
});

const { output, sources = [] } = await researcher.run('What is durable execution?');
console.log([output, ...sources.map(({ source }) => source)].join('\n'));
