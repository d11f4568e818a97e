import { z } from 'zod';
import type { Figures, Stats } from '../../core/stats.ts';
import { route } from '../route.ts';
import { moment, name } from '../schemas.ts';

const counts = z.record(z.string(), z.int());
const timing = z
  .object({ count: z.int(), median: z.number().nullable(), p95: z.number().nullable() })
  .meta({ id: 'Timing', description: 'In milliseconds.' });
const figures = z.object({
  runs: z.int(),
  states: counts,
  failures: counts.describe('By failure code.'),
  cost: z.number().describe('US dollars, without the unpriced runs.'),
  unpriced: z.int(),
  tokens: z.int(),
  timeToAnswer: timing,
  toolErrors: counts.describe('By tool.'),
  approvalWait: timing,
  feedback: z.object({ positive: z.int(), negative: z.int() }),
}) satisfies z.ZodType<Figures>;
const period = { since: z.number(), until: z.number() };

const stats = z
  .object({
    ...period,
    interval: z.number(),
    total: figures,
    periods: z.array(figures.extend(period)),
    agents: z.array(figures.extend({ agent: z.string() })),
    tenants: z.array(figures.extend({ tenant: z.string() })).describe('The 100 busiest.'),
    moreTenants: z.int(),
  })
  .meta({ id: 'Stats' }) satisfies z.ZodType<Stats>;

export const statsRoutes = [
  route(
    'GET /stats',
    {
      name: 'getStats',
      summary: 'Runs, failures, cost, times and tool errors, over time and by agent and tenant. For admins',
      query: z.strictObject({
        since: moment.optional(),
        until: moment.optional(),
        agent: name.optional(),
        timeZone: name.optional().describe('The IANA time zone that the periods follow. Default: UTC.'),
      }),
      responses: { 200: stats },
    },
    ({ backend, query }) => backend.stats(query),
  ),
];
