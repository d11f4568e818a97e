import { hash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dot } from '../../store/knowledge/vectors.ts';
import { termsOf } from '../../store/knowledge/words.ts';

const linesOf = (file) => readFileSync(file, 'utf8').trim().split(/\r?\n/);

/** The corpus, and the queries that have judgements, each with the gain of its documents. */
export function readDataSet(folder) {
  const records = (name) => linesOf(join(folder, name)).map((line) => JSON.parse(line));
  const qrels = ['qrels.tsv', 'qrels/test.tsv'].map((name) => join(folder, name)).find(existsSync);
  const judgements = Map.groupBy(
    linesOf(qrels)
      .slice(1)
      .map((line) => line.split('\t')),
    ([query]) => query,
  );
  const queries = records('queries.jsonl').filter(({ _id }) => judgements.has(_id));
  const gainsOf = (id) =>
    new Map(judgements.get(id).map(([, document, gain]) => [document, Math.max(Number(gain), 0)]));
  return { corpus: records('corpus.jsonl'), queries: queries.map(({ _id, text }) => ({ text, gains: gainsOf(_id) })) };
}

/** At 10, with linear gains, as trec_eval has it. */
export function ndcg(ranking, gains) {
  const dcg = (values) => values.slice(0, 10).reduce((sum, gain, rank) => sum + gain / Math.log2(rank + 2), 0);
  return dcg(ranking.map((id) => gains.get(id) ?? 0)) / (dcg([...gains.values()].sort((a, b) => b - a)) || 1);
}

/** Passages of six sentences from the corpus: three of one document and three of any. The same on every run. */
export function passagesFrom(corpus, count) {
  const documents = corpus
    .map(({ text }) =>
      text
        .replace(/\s+/g, ' ')
        .trim()
        .split(/(?<=\.) /),
    )
    .filter(([first]) => first);
  let state = 1;
  const pick = (list) => list[(state = (state * 48_271) % 2_147_483_647) % list.length];
  return Array.from({ length: count }, () => {
    const main = pick(documents);
    return [main, main, main, pick(documents), pick(documents), pick(documents)].map(pick).join(' ');
  });
}

/** A random projection of a text's words, weighted by rarity. It stands in for an embedding model. */
export function embedderFor(corpus, dimensions) {
  const counts = new Map();
  for (const word of corpus.flatMap(({ text }) => termsOf(text))) counts.set(word, (counts.get(word) ?? 0) + 1);
  const directions = new Map();
  function directionOf(word) {
    const rarity = Math.log(corpus.length / (counts.get(word) ?? 1));
    const bytes = hash('shake128', word, { outputEncoding: 'buffer', outputLength: dimensions });
    return directions
      .set(
        word,
        Float32Array.from(bytes, (byte) => (byte - 127.5) * rarity),
      )
      .get(word);
  }
  return (text) => {
    const sum = new Float32Array(dimensions);
    for (const word of termsOf(text)) {
      const direction = directions.get(word) ?? directionOf(word);
      for (let at = 0; at < dimensions; at++) sum[at] += direction[at];
    }
    const length = Math.sqrt(dot(sum, sum)) || 1;
    return sum.map((value) => value / length);
  };
}
