import { z } from 'zod';
import type { Comparison, EvalReport, EvalSummary } from '../../client/backend.ts';
import { SIMULATED } from '../../core/call-types.ts';
import { route } from '../route.ts';
import { json, name, paging } from '../schemas.ts';

const cost = z.number().nullable().describe('US dollars, or null if a price is unknown.');
const byName = <Value extends z.ZodType>(value: Value) => z.record(z.string(), value);
const modelLabelled = z.boolean().optional();
const head = z.object({ id: z.string(), name: z.string(), model: z.string().optional(), label: z.string().optional() });

const summary = head
  .extend({
    agent: z.string(),
    state: z.enum(['running', 'passed', 'failed', 'stopped']),
    fingerprint: z.string().describe("A hash of the agent's instructions."),
    cases: z.int(),
    repeat: z.int(),
    thresholds: byName(z.number()),
    finished: z.int(),
    failures: z.int(),
    cost,
    scores: byName(
      z.object({
        mean: z.number().nullable(),
        threshold: z.number(),
        passed: z.int(),
        failed: z.int(),
        errors: z.int(),
        modelLabelled,
      }),
    ),
    simulated: byName(z.partialRecord(z.enum(SIMULATED), z.int())),
    changes: z.object({ calls: z.int(), output: z.int(), cost }).optional(),
    problems: z.array(z.string()).describe('Why the eval does not pass.'),
    createdAt: z.number(),
    cursor: z.string(),
  })
  .meta({ id: 'Eval' }) satisfies z.ZodType<EvalSummary>;

const call = z.object({ name: z.string(), input: json });
const outcome = z.enum(['ok', 'error', 'rejected', 'not_started', 'unknown']);
const score = z.object({
  score: z.number().nullable(),
  reason: z.string().optional(),
  error: z.string().optional(),
  modelLabelled,
});
const result = z.object({
  case: z.string(),
  repeat: z.int(),
  input: json,
  expected: json.optional(),
  runs: z.array(z.string()),
  source: z.string().optional(),
  output: json.optional(),
  failure: z.string().optional(),
  calls: z.array(call.extend({ outcome, simulated: z.enum(SIMULATED).optional(), step: z.boolean().optional() })),
  steps: z.int(),
  cost,
  judgeCost: cost,
  scores: byName(score),
  changes: z
    .object({ calls: z.array(call).optional(), output: json.optional(), cost })
    .optional()
    .describe("In a backtest, the stored run's cost, and its calls and answer where they differ."),
});
const report = summary.extend({ results: z.array(result) }).meta({ id: 'EvalReport' }) satisfies z.ZodType<EvalReport>;

const means = { baseline: z.number(), current: z.number() };
const interval = z.tuple([z.number(), z.number()]).nullable();
const difference = z.object({ cases: z.int(), ...means, difference: z.number(), interval });
const changes = z.array(z.object({ case: z.string(), scorer: z.string(), ...means }));
const comparison = z
  .object({
    baseline: head,
    current: head,
    cases: z.object({ paired: z.int(), onlyBaseline: z.int(), onlyCurrent: z.int() }),
    scores: byName(difference.extend({ verdict: z.enum(['worse', 'better', 'unclear']) })),
    cost: difference.optional(),
    worse: changes,
    better: changes,
  })
  .meta({ id: 'Comparison' }) satisfies z.ZodType<Comparison>;

export const evalRoutes = [
  route(
    'GET /evals',
    {
      name: 'listEvals',
      summary: 'List evals, newest first',
      query: z.strictObject({ name: name.optional(), ...paging }),
      responses: { 200: z.array(summary) },
    },
    ({ backend, query }) => backend.evals.list(query),
  ),
  route(
    'GET /evals/{eval}',
    { name: 'getEval', summary: 'Read an eval with its results', responses: { 200: report } },
    ({ backend, params }) => backend.evals.get(params.eval),
  ),
  route(
    'GET /evals/{eval}/comparison',
    {
      name: 'compareEvals',
      summary: 'Compare an eval with a baseline',
      query: z.strictObject({ baseline: name.describe('The id of another eval.') }),
      responses: { 200: comparison },
    },
    ({ backend, params, query }) => backend.evals.compare(query.baseline, params.eval),
  ),
  route(
    'DELETE /evals/{eval}',
    { name: 'deleteEval', summary: 'Erase an eval with its runs', responses: { 204: 'empty' } },
    ({ backend, params }) => backend.evals.delete(params.eval),
  ),
  route(
    'PUT /runs/{run}/case',
    {
      name: 'saveCase',
      summary: 'Save a run as a case for evals',
      body: z.strictObject({ expected: json.optional().describe("Default: the run's own answer.") }),
      responses: { 204: 'empty' },
    },
    ({ backend, params, body }) => backend.evals.saveCase(params.run, body),
  ),
  route(
    'DELETE /runs/{run}/case',
    { name: 'removeCase', summary: 'Take a run out of the saved cases', responses: { 204: 'empty' } },
    ({ backend, params }) => backend.evals.removeCase(params.run),
  ),
];
