// Waits for a run on behalf of an MCP call, and reports where the run stands.
import type { CallToolResult } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { check } from '../../agents/schema.ts';
import { Run } from '../../client/run.ts';
import type { RunSummary } from '../../client/summaries.ts';
import { describeProgress } from '../../core/flow-text.ts';
import { OPEN } from '../../core/run.ts';
import type { JsonObject } from '../../util/json.ts';
import { waitWatch } from '../outcome.ts';
import type { Context } from '../route.ts';
import { json, result, state } from '../schemas.ts';

/** One call of an MCP tool. */
export type Call = Context & {
  /** The user that an admin starts runs for. */
  user?: string;
  /** The id for a run that has no idempotency key. */
  runId?: string;
  /** Aborts when the client cancels the call. */
  cancelled?: AbortSignal;
  /** Sends a progress notification, if the client asked for them. */
  report(this: void, message: string): Promise<void>;
};

/** The structured result of every tool. */
export const report = z.object({
  run: z.string().describe("The run's id."),
  state,
  output: json.optional().describe('The answer, once the run has completed.'),
  transformedOutput: json.optional().describe("In place of `output`, if the agent's schema changed the answer's type."),
  sources: result.shape.sources,
  pending: z
    .array(
      z.object({
        id: z.string(),
        kind: z.string(),
        tool: z.string(),
        input: json,
        schema: json.optional().describe('The JSON Schema that the answer must fit.'),
        deadline: z.number().optional(),
      }),
    )
    .optional()
    .describe('What the run is waiting for.'),
  error: z.object({ code: z.string(), message: z.string() }).optional(),
  next: z.string().optional().describe('What to do about a run that has not ended.'),
});
type Report = z.output<typeof report>;

/** Reports when the run ends or needs someone to act, or after `seconds`. `schema` is the advertised type of `output`. */
export async function reportOn(call: Call, id: string, seconds: number, schema?: JsonObject): Promise<CallToolResult> {
  const run = await follow(call, id, seconds);
  const details = OPEN.includes(run.state) ? await progressOf(call, run) : await endOf(call, run, schema);
  const structuredContent: Report = { run: id, state: run.state, ...details };
  const content = [{ type: 'text' as const, text: JSON.stringify(structuredContent) }];
  return { content, structuredContent, isError: details.error !== undefined };
}

/** A run that is being cancelled, or has been sent a decision, is about to go on. */
const needsSomeone = ({ state, stopping, pending }: RunSummary) =>
  state === 'waiting' && !stopping && !pending.some(({ sent }) => sent);

async function follow({ backend, signal, report }: Call, id: string, seconds: number): Promise<RunSummary> {
  const run = await backend.open(id);
  if (seconds === 0 || !OPEN.includes(run.state) || needsSomeone(run)) return run;
  await report(`Run ${id} is ${run.state}.`);
  const timeUp = AbortSignal.timeout(seconds * 1000);
  const waits = waitWatch(backend, run);
  let progress = run.progress?.at(-1);
  let reportedAt = 0;
  const reading = { after: run.seq, deltas: false, signal: AbortSignal.any([signal, timeUp]) };
  for await (const event of backend.events(id, reading)) {
    if (event.type === 'step_started' && event.run === id) await report(`Step ${event.step}`);
    if (event.type === 'flow_advanced' && event.run === id) progress = event.progress?.at(-1);
    // A map may start thousands of calls, so only its progress is reported, and at most once a second.
    if (event.type === 'tool_started' && !progress) await report(`Calling ${event.name}`);
    if (progress && Date.now() - reportedAt >= 1000) {
      reportedAt = Date.now();
      await report(describeProgress(progress));
    }
    const waiting = await waits(event);
    if (timeUp.aborted || (waiting && needsSomeone(waiting))) break;
  }
  return backend.describe(id);
}

async function progressOf(
  { backend }: Call,
  { id: run, pending, progress = [], diverged }: RunSummary,
): Promise<Partial<Report>> {
  const handle = new Run(backend, run);
  const items = pending.map(async ({ id, kind, tool, input, schema, deadline }) => {
    return { id, kind, tool, input: await handle.load(input), ...(kind === 'response' && { schema }), deadline };
  });
  const has = (wanted: string) => pending.some(({ kind }) => kind === wanted);
  const next = [
    'The run has not ended. Do not start it again.',
    ...progress.map((map) => `${describeProgress(map)}.`),
    diverged && 'It waits for its developers to deploy code that can go on with it.',
    has('memory') && 'It waits for a value from the application.',
    has('response') && 'It needs an answer: call answer_run.',
    has('approval') && 'A person has to approve it in Perdure, which can take days.',
    'Call get_run later for the result, or cancel_run to stop it.',
  ];
  return { ...(pending.length > 0 && { pending: await Promise.all(items) }), next: next.filter(Boolean).join(' ') };
}

async function endOf({ backend }: Call, run: RunSummary, schema?: JsonObject): Promise<Partial<Report>> {
  if (run.state !== 'completed') {
    const { code = run.state, message = `The run was ${run.state}.` } = run.failure ?? {};
    return { error: { code, message } };
  }
  const { output, sources } = await backend.result(run.id);
  // A client throws away a result that does not fit the advertised schema, which describes the model's own answer.
  const fits = !schema || (await check(schema, output)).problem === undefined;
  return { [fits ? 'output' : 'transformedOutput']: output, sources };
}
