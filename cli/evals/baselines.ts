// A file of baselines, to commit. It has the cases' ids and their scores, and nothing that a user or a model wrote.
import { readFile, writeFile } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { z } from 'zod';
import { withCode } from '../../agents/errors.ts';
import { validate } from '../../agents/validate.ts';
import { headOf } from '../../core/evals/compare.ts';
import type { Baseline } from '../../core/evals/types.ts';

const result = z.object({
  case: z.string(),
  scores: z.record(z.string(), z.object({ score: z.number().min(0).max(1).nullable() })),
  cost: z.number().nullable(),
});
const FILE = z.array(
  z.object({ id: z.string(), name: z.string(), results: z.array(result) }),
  'must be a file from --save',
);

export function readBaselines(path: string): Promise<Baseline[]> {
  return withCode('invalid_input', `Cannot read the baseline ${path}`, async () => {
    const baselines: unknown = JSON.parse(new TextDecoder().decode(await readFile(path)));
    validate('It', baselines, FILE);
    return baselines as Baseline[];
  });
}

/** Replaces the file's evals of the same names, and keeps its others. Each result has a line, so that diffs are short. */
export async function saveBaselines(path: string, evals: Baseline[]): Promise<void> {
  const earlier = existsSync(path) ? await readBaselines(path) : [];
  const all = new Map([...earlier, ...evals].map((one) => [one.name, one]));
  const texts = [...all.values()].map((one) => {
    const lines = one.results.map(({ case: id, scores, cost }) => {
      const bare = Object.entries(scores).map(
        ([name, { score, modelLabelled }]) => [name, { score, modelLabelled }] as const,
      );
      return `  ${JSON.stringify({ case: id, scores: Object.fromEntries(bare), cost })}`;
    });
    return `${JSON.stringify(headOf(one)).slice(0, -1)},"results":[\n${lines.join(',\n')}\n]}`;
  });
  await writeFile(path, `[${texts.join(',\n')}]\n`);
}
