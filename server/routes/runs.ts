import { z } from 'zod';
import { hasCode, PerdureError } from '../../agents/errors.ts';
import type { Payloads, RunFilter, StartOptions } from '../../client/backend.ts';
import { FEEDBACK_KINDS, MAX_COMMENT } from '../../core/feedback.ts';
import type { Signals } from '../../core/run.ts';
import { outcome } from '../outcome.ts';
import { type Context, parse, route } from '../route.ts';
import * as shapes from '../schemas.ts';
import { frame, serverSentEvents } from '../sse.ts';

const { count, flag, json, name } = shapes;

/** The default is under the minute after which many proxies give up. */
const wait = count.max(240).default(50).describe('Seconds to wait before answering 202.');
const ending = { 200: shapes.result, 202: shapes.underWay };
const least = z.coerce.number().min(0).optional();
const headers = { 'Idempotency-Key': 'The same key with the same request gives the same run.' };
const by = z.string().optional().describe('Who does this. For a user it is always their own name.');
const kind = z
  .enum(['approval', 'response'])
  .optional()
  .describe('With `response`, it declines a question even if its call was approved.');

async function idOf({ request, caller, idFor }: Context, { id, user, tenant }: StartOptions) {
  const key = request.headers.get('idempotency-key');
  if (key === null) return id;
  if (id === undefined) return idFor(caller.user ?? user, parse('Idempotency-Key', name, key), tenant);
  throw new PerdureError('invalid_input', 'Give an id or an Idempotency-Key, not both.');
}

function signal<Name extends keyof Signals>(name: Name, summary: string, body: z.ZodType<Payloads[Name]>) {
  const spec = { name, summary, body, responses: { 200: shapes.receipt } };
  return route(`POST /runs/{run}/${name as string}`, spec, async ({ backend, params, body }) => ({
    receipt: await backend.signal(params.run, name, body),
  }));
}

export const runRoutes = [
  route(
    'POST /agents/{agent}/run',
    {
      name: 'run',
      summary: 'Run an agent and wait for its answer',
      query: z.strictObject({ session: name.optional(), user: name.optional(), wait }),
      body: shapes.input,
      files: 'form',
      headers,
      responses: ending,
    },
    async (call) => {
      const { backend, params, body: input, files } = call;
      const { wait, ...owner } = call.query;
      const id = await backend.start(params.agent, { ...owner, input, files, id: await idOf(call, owner) });
      return outcome(call, id, wait, 'waiting');
    },
  ),
  route(
    'POST /runs',
    {
      name: 'start',
      summary: 'Start a run without waiting',
      body: z.strictObject({
        agent: name,
        input: shapes.input.optional(),
        id: name.optional(),
        session: name.optional(),
        user: name.optional(),
        tenant: name.optional().describe('Only for the API key.'),
        context: shapes.object.optional().describe('Only for the API key.'),
        by,
        limits: shapes.limits.optional(),
        chat: shapes.object.optional().describe('Set by the chat routes.'),
      }),
      files: 'form',
      headers,
      responses: { 202: shapes.started },
    },
    async (call) => {
      const { agent, ...options } = call.body;
      return { id: await call.backend.start(agent, { ...options, files: call.files, id: await idOf(call, options) }) };
    },
  ),
  route(
    'GET /runs',
    {
      name: 'listRuns',
      summary: 'List root runs, newest first',
      query: z.strictObject({
        agent: name.optional(),
        state: shapes.state.optional(),
        session: name.optional(),
        user: name.optional(),
        pending: flag.optional().describe('Only runs that wait for something.'),
        decidable: flag.optional().describe('Like `pending`, without the approvals that the caller may not decide.'),
        feedback: z.enum(FEEDBACK_KINDS).optional().describe('`positive` is a score of 0.5 or more.'),
        feedbackBy: name.optional().describe("Only this person's feedback counts."),
        failure: (name as z.ZodType<RunFilter['failure']>).optional().describe('A failure code, or `*` for any.'),
        toolError: name.optional().describe('The name of a tool that had an error, or `*` for any.'),
        minWait: least.describe('The milliseconds that an approval waited, at least.'),
        minTime: least.describe('The milliseconds to the answer, at least.'),
        minCost: least.describe('US dollars, at least.'),
        since: shapes.moment.optional(),
        until: shapes.moment.optional(),
        eval: name.optional().describe('Only the runs of this eval. Other lists leave them out.'),
        saved: flag.optional().describe('Only runs that were saved as cases.'),
        ...shapes.paging,
      }),
      responses: { 200: z.array(shapes.run) },
    },
    ({ backend, query }) => backend.list(query),
  ),
  route('GET /runs/{run}', { name: 'getRun', summary: 'Read a run', responses: { 200: shapes.run } }, (call) =>
    call.backend.describe(call.params.run),
  ),
  route(
    'DELETE /runs/{run}',
    {
      name: 'deleteRun',
      summary: 'Erase a run outside a session, with its subagents',
      query: z.strictObject({ force: flag.optional().describe('Terminates the run if it is still open.') }),
      responses: { 204: 'empty' },
    },
    ({ backend, params, query }) => backend.delete(params.run, query),
  ),
  route(
    'GET /runs/{run}/result',
    { name: 'getResult', summary: 'Wait for the end of a run', query: z.strictObject({ wait }), responses: ending },
    (call) => outcome(call, call.params.run, call.query.wait),
  ),
  route(
    'GET /runs/{run}/events',
    {
      name: 'streamEvents',
      summary: 'Stream the events of a run and its subagents',
      query: z.strictObject({
        after: count.optional().describe('The seq of the last event that you have.'),
        deltas: flag.optional().describe('With false, only events come.'),
        follow: flag.optional().describe('With false, it ends at the last event so far.'),
      }),
      headers: { 'Last-Event-ID': 'Takes the place of `after`.' },
      responses: { 200: 'stream' },
    },
    async (call) => {
      const { backend, params, query, request } = call;
      const last = request.headers.get('last-event-id');
      const after = last ? parse('Last-Event-ID', count, last) : query.after;
      await backend.open(params.run);
      return serverSentEvents(call, {
        async *frames(signal) {
          for await (const item of backend.events(params.run, { ...query, after, signal })) {
            yield frame(item, 'seq' in item ? { id: item.seq } : {});
          }
          // A client that does not get this frame knows that the stream was cut, and reconnects.
          if (!signal.aborted) yield frame({ type: 'end' }, { event: 'end' });
        },
        failed: (error) => frame({ error }, { event: 'error' }),
      });
    },
  ),
  signal('approve', 'Let a waiting call run', z.strictObject({ id: z.string(), input: json.optional(), by })),
  signal(
    'reject',
    'Refuse an approval or a response',
    z.strictObject({ id: z.string(), reason: z.string().optional(), kind, by }),
  ),
  signal(
    'respond',
    "Answer a flow's question, or a tool that the caller runs",
    z.strictObject({ id: z.string(), output: json, by }),
  ),
  signal(
    'message',
    'Say something to a running agent',
    z.strictObject({ text: z.string(), id: name.optional().describe('The same id again changes nothing.'), by }),
  ),
  signal(
    'provide',
    "Set a key of the run's memory, or give a flow's waitFor its value",
    z.strictObject({ key: z.string(), value: json, by }),
  ),
  route(
    'POST /runs/{run}/feedback',
    {
      name: 'giveFeedback',
      summary: "Say how good a run was, in place of the caller's earlier feedback",
      body: z.strictObject({
        score: z.number().min(0).max(1).nullable().describe('0 is the worst, and 1 the best. null takes it back.'),
        comment: z.string().max(MAX_COMMENT).optional(),
        by,
      }),
      responses: { 204: 'empty' },
    },
    ({ backend, params, body }) => backend.feedback(params.run, body),
  ),
  route('POST /runs/{run}/cancel', { name: 'cancel', summary: 'Cancel a run', responses: { 204: 'empty' } }, (call) =>
    call.backend.cancel(call.params.run),
  ),
  route(
    'POST /runs/{run}/fork',
    {
      name: 'fork',
      summary: 'Start a new run from a step of this one',
      body: z
        .strictObject({ step: z.int(), message: z.string(), model: name, id: name, by, limits: shapes.limits })
        .partial(),
      headers,
      responses: { 202: shapes.started },
    },
    async (call) => {
      const { backend, params, body } = call;
      const { tenant } = await backend.open(params.run);
      return { id: await backend.fork(params.run, { ...body, id: await idOf(call, { id: body.id, tenant }) }) };
    },
  ),
  route(
    'POST /runs/{run}/retry',
    {
      name: 'retry',
      summary: 'Go on from where a run failed. Asking again gives the same run',
      body: z.strictObject({ limits: shapes.limits.optional() }),
      responses: { 202: shapes.started },
    },
    async ({ backend, params, body }) => ({ id: await backend.retry(params.run, body) }),
  ),
  route(
    'GET /runs/{run}/values/{blob}',
    { name: 'loadValue', summary: 'Read a large value that an event refers to', responses: { 200: json } },
    ({ backend, params }) =>
      backend
        .load(params.run, { $blob: parse('The id', name, params.blob), bytes: 0, preview: '' })
        .catch((error: unknown) => {
          const isMissing = hasCode(error, 'store_behind');
          throw isMissing ? new PerdureError('not_found', `Run ${params.run} has no value ${params.blob}.`) : error;
        }),
  ),
  route(
    'GET /runs/{run}/steps/{step}/prompt',
    { name: 'getPrompt', summary: 'Read what the model was sent at a step', responses: { 200: shapes.prompt } },
    ({ backend, params }) => backend.prompt(params.run, parse('The step', count, params.step)),
  ),
];
