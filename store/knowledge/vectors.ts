// Vector search in two passes: over one bit for each dimension, and then exactly over the best of those.

/** The sign of each dimension, eight to a byte. */
export function signsOf(vector: Float32Array): Uint8Array {
  const signs = new Uint8Array(Math.ceil(vector.length / 8));
  for (let at = 0; at < vector.length; at++) if (vector[at]! > 0) signs[at >> 3]! |= 1 << (at & 7);
  return signs;
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at]! * b[at]!;
  return sum;
}

/** Scores each row of `signs` against the query itself, which ranks far better than comparing bits with bits. */
export function estimates(signs: Uint8Array, query: Float32Array): Float32Array {
  const width = Math.ceil(query.length / 8);
  // What each value of each byte adds to the score.
  const table = new Float32Array(width * 256);
  for (let byte = 0; byte < width; byte++) {
    for (let value = 1; value < 256; value++) {
      const bit = 31 - Math.clz32(value);
      table[byte * 256 + value] = table[byte * 256 + value - (1 << bit)]! + (query[byte * 8 + bit] ?? 0);
    }
  }
  const scores = new Float32Array(signs.length / width);
  for (let row = 0, at = 0; row < scores.length; row++) {
    let score = 0;
    for (let byte = 0; byte < width; byte++) score += table[byte * 256 + signs[at++]!]!;
    scores[row] = score;
  }
  return scores;
}

/** The `count` rows with the highest scores, of those that `allows` lets in. */
export function bestRows(scores: Float32Array, count: number, allows: (row: number) => boolean): number[] {
  const trim = (rows: number[]) => rows.sort((a, b) => scores[b]! - scores[a]!).slice(0, count);
  let rows: number[] = [];
  let floor = -Infinity;
  for (let row = 0; row < scores.length; row++) {
    if (scores[row]! <= floor || !allows(row) || rows.push(row) < count * 2) continue;
    rows = trim(rows);
    floor = scores[rows.at(-1)!]!;
  }
  return trim(rows);
}
