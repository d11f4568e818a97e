// Gathers an eval's cases, checks them before anything is paid for, and gives each an id.
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import type { AgentDefinition } from '../../agents/agent.ts';
import { contextAsJson, readContext } from '../../agents/context.ts';
import { PerdureError, withCode } from '../../agents/errors.ts';
import { optionsSchema, text, validate } from '../../agents/validate.ts';
import { findRuns } from '../../client/direct/find.ts';
import type { EvalCase } from '../../core/evals/types.ts';
import type { Engine } from '../../engine/engine.ts';
import { caseOfRun, whyNoCase } from '../../engine/evals/calls.ts';
import { readArgs, readInput } from '../../engine/runs/checks.ts';
import type { Try } from '../../store/evals.ts';
import { cursorOf } from '../../store/paging.ts';
import { digest } from '../../util/hash.ts';
import { type JsonObject, present, sortedEntries, toJson } from '../../util/json.ts';
import { readCaseFile, type Written } from './case-files.ts';
import { type Evaluation, MAX_TRIES, type RunCaseFilter } from './evaluation.ts';

type Case = Try['case'];

const object = z.record(z.string(), z.unknown(), 'must be an object');
const CASE = optionsSchema(
  {
    id: z.union([text.min(1), z.int()], 'must be text'),
    turns: z.array(z.unknown(), 'must be a list of inputs').min(1),
    approve: z.union([z.boolean(), z.record(z.string(), z.boolean())], 'must be true or false, or that for each tool'),
    answers: object,
    metadata: object,
    source: text,
    recorded: z.object({
      calls: z.array(z.object({ name: text, input: z.json(), outcome: text, output: z.json() })),
      cost: z.number().nullable(),
    }),
  },
  'input expected user tenant context',
);

/** `root` is the folder that a relative path starts from. */
export async function triesOf(engine: Engine, agent: AgentDefinition, { cases, repeat }: Evaluation, root = '.') {
  const repeats = Array.from({ length: repeat ?? 1 }, (_, index) => index + 1);
  const found = await casesOf(engine, agent, cases, root, (count) => {
    if (count === 0) throw new PerdureError('invalid_input', 'There are no cases.');
    if (count * repeats.length > MAX_TRIES)
      throw new PerdureError(
        'invalid_input',
        `An eval may have ${MAX_TRIES} tries, and this has ${count * repeats.length}.`,
      );
  });
  // All cases are tried once before any is repeated, so that a cost limit cuts repeats before it cuts cases.
  return repeats.flatMap((number) => found.map((one): Try => ({ case: one, repeat: number })));
}

async function casesOf(
  engine: Engine,
  agent: AgentDefinition,
  cases: Evaluation['cases'],
  root: string,
  checkCount: (count: number) => void,
): Promise<Case[]> {
  async function check(written: Written[]): Promise<Case[]> {
    checkCount(written.length);
    const checked = await checkCases(written, agent);
    for (const [index, { source }] of checked.entries()) {
      if (source !== undefined && !(await engine.store.runs.get(source)))
        throw new PerdureError(
          'invalid_input',
          `In ${written[index]!.place}: its source, run ${source}, does not exist.`,
        );
    }
    return checked;
  }
  if (Array.isArray(cases)) return check(cases.map((value, index) => ({ place: `case ${index + 1}`, value })));
  if (typeof cases === 'string' || cases instanceof URL) {
    const path = cases instanceof URL ? fileURLToPath(cases) : resolve(root, cases);
    return withCode('invalid_input', path, async () => check(await readCaseFile(path, agent)));
  }
  const stored = await storedCases(engine, { agent: agent.id, ...present(cases.fromRuns) });
  if (stored.length === 0)
    throw new PerdureError('invalid_input', `No run fits fromRuns(${JSON.stringify(cases.fromRuns)}).`);
  checkCount(stored.length);
  return stored;
}

async function storedCases(engine: Engine, { limit, ...filter }: RunCaseFilter): Promise<Case[]> {
  const most = limit ?? (filter.saved ? MAX_TRIES + 1 : 100);
  const cases: Case[] = [];
  for (let before: string | undefined; ;) {
    const page = await findRuns(engine, { ...filter, before, limit: 200 });
    for (const run of page) {
      if (!(await whyNoCase(engine.store, run))) cases.push(await caseOfRun(engine.store, run));
      if (cases.length === most) return cases;
    }
    if (page.length === 0) return cases;
    before = cursorOf(page.at(-1)!.created_at, page.at(-1)!.id);
  }
}

export async function checkCases(written: Written[], agent: AgentDefinition): Promise<Case[]> {
  const seen = new Map<string, number>();
  const cases: Case[] = [];
  for (const { place, value } of written) {
    const { id: given, ...rest } = await withCode('invalid_input', `In ${place}`, () => checkCase(value, agent));
    const id =
      given === undefined
        ? digest(JSON.stringify(rest, (_, part) => sortedEntries(part)).normalize()).slice(0, 10)
        : `${given}`;
    const count = (seen.get(id) ?? 0) + 1;
    if (count > 1 && given !== undefined)
      throw new PerdureError('invalid_input', `In ${place}: the id "${id}" is taken.`);
    seen.set(id, count);
    cases.push({ id: count > 1 ? `${id}-${count}` : id, ...rest });
  }
  return cases;
}

async function checkCase(value: unknown, agent: AgentDefinition): Promise<EvalCase> {
  validate('The case', value, CASE);
  contextAsJson((value as EvalCase).context ?? undefined);
  const { expected, ...others } = toJson(value) as JsonObject;
  const one: EvalCase = { ...present(others), ...(expected !== undefined && { expected }) };
  const { input, turns, user, tenant, context } = one;
  if ((input === undefined) === (turns === undefined)) throw new Error('A case needs either input or turns.');
  readArgs({ agent: agent.id, user, tenant, context });
  for (const said of turns ?? [input!]) await readInput(agent, said);
  await readContext(agent, context);
  return one;
}
