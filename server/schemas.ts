// The schemas of the API's requests and responses. Those with an `id` get that name in the OpenAPI document.
import { z } from 'zod';
import type { Receipt, UserMemory } from '../client/backend.ts';
import type { Caller } from '../client/remote/wire.ts';
import type { AgentSummary, PendingItem, RequestSummary, RunSummary, SessionSummary } from '../client/summaries.ts';
import type { LimitOptions } from '../core/limits.ts';
import { RUN_STATES, type RunResult } from '../core/run.ts';
import { MAX_PAGE } from '../store/paging.ts';
import { OUTCOMES } from '../store/requests.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';

// Accepts any value as it is. The body is already parsed JSON, and zod's copy would drop a key named `__proto__`.
export const json = z.unknown() as z.ZodType<Json>;
export const object = z
  .unknown()
  .refine(isObject, 'expected an object')
  .meta({ type: 'object' }) as z.ZodType<JsonObject>;
export const input = z
  .unknown()
  .refine((value) => typeof value === 'string' || isObject(value), 'expected an object, or text as a JSON string')
  .meta({ type: ['object', 'string'], description: "The agent's input object, or text." }) as z.ZodType<
  string | JsonObject
>;

/** Postgres refuses NUL in text. */
export const name = z.string().regex(/^[^\0]+$/, 'expected a name');
export const moment = z.string().describe('An age such as "7d", an ISO date or time, or milliseconds since 1970.');
export const flag = z.stringbool({ truthy: ['true', '1'], falsy: ['false', '0'] });
export const count = z.coerce
  .number()
  .int()
  .min(0)
  .max(2 ** 31 - 1);
export const paging = {
  limit: count.min(1).max(MAX_PAGE).optional().describe('Default 50.'),
  before: name.optional().describe('The cursor of the last item on the page before.'),
};

const duration = z.union([z.number(), z.string()]).describe('Milliseconds, or text such as "15m".');
export const limits = z
  .strictObject({
    steps: z.int(),
    toolCalls: z.int(),
    time: duration,
    wait: duration,
    tokens: z.int(),
    cost: z.number(),
    depth: z.int(),
    fanOut: z.int(),
  } satisfies Record<keyof LimitOptions, z.ZodType>)
  .partial()
  .meta({ id: 'Limits' }) as z.ZodType<LimitOptions>;

const times = { createdAt: z.number(), updatedAt: z.number() };
export const state = z.enum(RUN_STATES);

const usage = z
  .object({ inputTokens: z.number(), outputTokens: z.number(), cachedTokens: z.number(), cost: z.number().nullable() })
  .meta({ id: 'Usage' });

const sent = z
  .object({
    decision: z.enum(['approve', 'reject', 'respond']),
    by: z.string().optional(),
    at: z.number(),
    edit: json.optional(),
    reason: z.string().optional(),
  })
  .meta({ id: 'SentDecision', description: 'The decision that came first, while no worker has carried it out.' });

const pending = z
  .object({
    id: z.string(),
    call: z.string().optional().describe("The call's id, where it is asked about again under another `id`."),
    kind: z.enum(['approval', 'response', 'memory']),
    tool: z.string(),
    input: json,
    parsed: json.optional().describe('What the tool will get, where that differs from `input`.'),
    files: z
      .array(z.object({ mediaType: z.string(), name: z.string().optional(), data: json as z.ZodType<string> }))
      .optional(),
    messages: z.array(json).optional().describe('Messages that the model sees once this is approved.'),
    run: z.string(),
    path: z.array(z.string()),
    keys: z.array(z.string()).optional(),
    flow: z.boolean().optional().describe('A flow waits: for an `f.ask`, an `f.waitFor` or an approval.'),
    schema: json.optional().describe('In a flow, the JSON Schema of the answer, or of an edited input.'),
    roles: z.array(z.string()).optional().describe('A user needs one of these roles to decide.'),
    notRequester: z.boolean().optional().describe('Those in `requesters` may not decide.'),
    requesters: z.array(z.string()).optional(),
    reason: z.string().optional(),
    deadline: z.number().optional(),
    sent: sent.optional(),
  })
  .meta({ id: 'Pending' }) satisfies z.ZodType<PendingItem>;

export const request = pending
  .pick({
    id: true,
    kind: true,
    run: true,
    tool: true,
    input: true,
    parsed: true,
    sent: true,
    roles: true,
    notRequester: true,
    requesters: true,
  })
  .extend({
    root: z.string(),
    agent: z.string(),
    user: z.string().optional(),
    tenant: z.string().optional(),
    outcome: z.enum(OUTCOMES),
    by: z.string().optional(),
    at: z.number().optional(),
    edit: json.optional().describe("The input that the approver gave in place of the model's."),
    reason: z.string().optional().describe('Why it was rejected.'),
    cursor: z.string(),
  })
  .meta({ id: 'Request' }) satisfies z.ZodType<RequestSummary>;

const ofFlows = {
  progress: z
    .array(z.object({ place: z.string(), name: z.string(), done: z.int(), total: z.int() }).meta({ id: 'Progress' }))
    .optional()
    .describe("How far each of a flow's maps has come."),
  diverged: z.string().optional().describe("Which call differs, while a flow's code does not agree with its log."),
};

export const started = z.object({ id: z.string() }).meta({ id: 'Started' });
export const underWay = z
  .object({ id: z.string(), state, pending: z.array(pending), ...ofFlows })
  .meta({ id: 'UnderWay', description: 'The run has not ended yet.' });

export const result = z
  .object({
    id: z.string(),
    output: json,
    steps: z.int(),
    usage,
    sources: z.array(z.object({ source: z.string(), title: z.string().optional() })).optional(),
    unread: z.array(json).optional(),
    stopped: z.literal('step_limit').optional(),
  })
  .meta({ id: 'Result' }) satisfies z.ZodType<RunResult>;

const feedback = z
  .object({ score: z.number(), comment: z.string().optional(), by: z.string().optional(), at: z.number() })
  .meta({ id: 'Feedback' });

export const run = z
  .object({
    id: z.string(),
    agent: z.string(),
    holder: z.string().optional().describe('The agent that has the run after a hand-off.'),
    state,
    steps: z.int(),
    usage,
    pending: z.array(pending),
    flow: z.boolean().optional().describe('`agent` is a flow.'),
    ...ofFlows,
    session: z.string().optional(),
    user: z.string().optional(),
    tenant: z.string().optional(),
    parent: z.string().optional(),
    position: z.int().optional().describe('Its position in its session, from 1.'),
    by: z.string().optional().describe('Who started it, where that is not its user.'),
    title: z.string(),
    input: json.optional().describe('Only while it has not started, or if it never did.'),
    fork: z.object({ run: z.string(), step: z.int() }).optional(),
    retryOf: z.string().optional(),
    chat: z.object({ message: z.string().optional(), replaces: z.int().optional() }).optional(),
    eval: z.string().optional().describe('The eval that the run is part of.'),
    savedCase: z.object({ expected: json.optional() }).optional(),
    retriedAs: z.string().optional(),
    retryable: z.boolean().optional(),
    stopping: z.boolean().optional().describe('It has been cancelled or is stopping, and has not ended yet.'),
    unread: z.array(json).optional().describe('Once it has ended, the messages that its model never saw.'),
    failure: z.object({ code: z.string(), message: z.string() }).optional(),
    feedback: z.array(feedback).optional().describe('A user who is not an admin gets only their own.'),
    ...times,
    seq: z.int(),
    cursor: z.string(),
    url: z.string().optional(),
  })
  .meta({ id: 'Run' }) satisfies z.ZodType<Omit<RunSummary, 'failure'>>;

export const receipt = z
  .object({
    receipt: z.enum(['accepted', 'sent', 'changed', 'blocked', 'repeated', 'conflicting', 'stale', 'unknown']),
  })
  .meta({ id: 'Receipt' }) satisfies z.ZodType<{ receipt: Receipt }>;

export const agent = z
  .object({
    id: z.string(),
    name: z.string().optional(),
    description: z.string().optional(),
    flow: z.boolean().optional().describe('It is a flow, with no models or tools of its own.'),
    models: z.array(z.string()),
    hasContext: z.boolean().optional(),
    input: object.optional(),
    output: object.optional(),
    tools: z.array(
      z.object({
        name: z.string(),
        description: z.string().optional(),
        approval: z.boolean(),
        readOnly: z.boolean().optional(),
      }),
    ),
    agents: z.array(z.string()),
    handoffs: z.array(z.string()).optional(),
    restricted: z.boolean().optional().describe('Reached only through an agent that needs approval. For operators.'),
  })
  .meta({ id: 'Agent' }) satisfies z.ZodType<AgentSummary>;

export const session = z
  .object({
    id: z.string(),
    user: z.string().optional(),
    tenant: z.string().optional(),
    agent: z.string().optional(),
    holder: z.string().optional().describe('The agent that has the session after a hand-off.'),
    title: z.string(),
    runs: z.int(),
    cleared: z.int().describe('How many runs came before it was last cleared.'),
    ...times,
    cursor: z.string(),
  })
  .meta({ id: 'Session' }) satisfies z.ZodType<SessionSummary>;

export const message = z.looseObject({ role: z.enum(['user', 'assistant', 'tool']) }).meta({ id: 'Message' });
export const prompt = z.looseObject({ system: z.string(), messages: z.array(message), tools: z.array(object) });

export const memory = z
  .object({ id: z.string(), user: z.string(), text: z.string(), ...times })
  .meta({ id: 'Memory' }) satisfies z.ZodType<UserMemory>;

export const caller = z
  .object({
    user: z.string().optional(),
    tenant: z.string().optional(),
    roles: z.array(z.string()).optional(),
    agents: z.array(z.string()).optional().describe('The agents that the user may start, if not all.'),
    approver: z.boolean(),
    admin: z.boolean(),
  })
  .meta({ id: 'Caller' }) satisfies z.ZodType<Caller>;

export const error = z
  .object({
    error: z.object({
      code: z.string(),
      message: z.string(),
      run: z.string().optional(),
      retryAfter: z.number().optional().describe('With a 429: how many milliseconds to wait.'),
    }),
  })
  .meta({ id: 'Error' });
