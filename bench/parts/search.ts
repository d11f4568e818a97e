// Loading and searching knowledge on each store, at a usual size and at ten times that.
import assert from 'node:assert/strict';
import { agent, knowledge, startWorker } from '../../dist/entry/index.js';
import { startPostgres } from '../../test/support/postgres.ts';
import { median, ms, repeat, table, timed } from '../rig.ts';

const SIZES = [2000, 20_000];
const DIMENSIONS = 384;
const QUERIES = 15;
const SEARCHES = {
  Keyword: { mode: 'keyword' },
  Vector: { mode: 'vector' },
  Hybrid: { mode: 'hybrid' },
  'Hybrid, in a tenth': { mode: 'hybrid', filter: { shelf: 3 } },
};

export default async function search(rig) {
  const postgres = await startPostgres();
  rig.onClose(() => postgres.stop());
  const stores = { SQLite: async () => ({}), Postgres: async () => ({ store: await postgres.createDatabase() }) };
  const rows = [];
  for (const [name, locate] of Object.entries(stores)) {
    for (const size of SIZES) {
      const times = await measure({ ...rig.place(), ...(await locate()) }, size);
      rows.push([name, size.toLocaleString('en'), ...times.map(ms)]);
    }
  }
  table(`Knowledge, median of ${QUERIES} queries`, ['Store', 'Passages', 'Load', ...Object.keys(SEARCHES)], rows);
}

async function measure(config, size) {
  const random = randomFrom(1);
  // As in real text, a word's frequency falls in proportion to its rank.
  const words = (count) => Array.from({ length: count }, () => wordOf(Math.floor(50_000 ** random()))).join(' ');
  const notes = knowledge({
    name: 'notes',
    // Each document has 20 passages of 100 words.
    sources: Array.from({ length: size / 20 }, (_, index) => ({
      name: String(index),
      metadata: { shelf: index % 10 },
      text: Array.from({ length: 20 }, () => `# Part\n${words(100)}`).join('\n'),
    })),
    embedder: {
      id: 'random',
      embed: async (texts) => texts.map(() => Array.from({ length: DIMENSIONS }, () => random() - 0.5)),
    },
    autoLoad: false,
  });
  await using client = (await startWorker({ ...config, agents: [agent({ knowledge: notes })] })).client;

  const times = [await timed(() => client.knowledge.load(notes))];
  const queries = Array.from({ length: QUERIES }, () => words(6));
  for (const options of Object.values(SEARCHES)) {
    const find = async (query) =>
      assert.equal((await client.knowledge.search(notes, query, { limit: 10, ...options })).length, 10);
    times.push(median(await repeat(QUERIES, (index) => timed(() => find(queries[index])))));
  }
  return times;
}

/** Only letters, since a word with digits is indexed by its parts too. */
const wordOf = (rank) => `zu${String(rank).replace(/\d/g, (digit) => 'bcfhjkmpvx'[digit])}`;

/** Numbers from 0 to 1, which are the same in every benchmark. */
function randomFrom(state) {
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}
