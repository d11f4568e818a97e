// The MCP tools: one that starts each agent, and three for a run that outlasts its request.
import type { CallToolResult, Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { PerdureError } from '../../agents/errors.ts';
import { wireName } from '../../agents/tool.ts';
import type { AgentSummary } from '../../client/summaries.ts';
import type { JsonObject } from '../../util/json.ts';
import { parse } from '../route.ts';
import { input, json } from '../schemas.ts';
import type { View } from '../tenant.ts';
import { type Call, report, reportOn } from './report.ts';

/** `starts` is set on the tools that start a run. */
type McpTool = { definition: Tool; starts?: true; call(given: unknown, call: Call): Promise<CallToolResult> };

/** Postgres refuses NUL in text. A `pattern` would end up in the schema, and model providers differ in which they take. */
const name = z
  .string()
  .min(1)
  .refine((text) => !text.includes('\0'), 'expected a name');
/** The default is under the minute after which MCP clients give up. */
const wait = z.int().min(0).max(240).default(50).describe('The most seconds to wait for the run to end.');
const run = name.describe("The run's id.");

const startArguments = z.strictObject({
  input,
  session: name.optional().describe('A name for the conversation. Runs with the same name see the earlier ones.'),
  idempotencyKey: name
    .optional()
    .describe('A random string, such as a UUID. A call with the same key and input joins the first run.'),
  wait,
});

const schemaOf = (shape: z.ZodType) => z.toJSONSchema(shape, { io: 'input' }) as Tool['inputSchema'];
const START_SCHEMA = schemaOf(startArguments);
const REPORT_SCHEMA = schemaOf(report);
const TEXT = { type: 'string', description: 'What to do, with all that is needed to do it.' };

function runTool<Given>(
  definition: Pick<Tool, 'name' | 'description' | 'annotations'>,
  shape: z.ZodType<Given>,
  act: (given: Given, call: Call) => Promise<CallToolResult>,
): McpTool {
  return {
    definition: { ...definition, inputSchema: schemaOf(shape), outputSchema: REPORT_SCHEMA },
    call: (given, call) => act(parse('The call', shape, given), call),
  };
}

// No tool approves anything. The caller is usually a model, and an approval is meant to come from a person.
const RUN_TOOLS = [
  runTool(
    {
      name: 'get_run',
      description: "Get a run's result, or what the run is waiting for. It works at any time after the start.",
      annotations: { readOnlyHint: true },
    },
    z.strictObject({ run, wait }),
    ({ run, wait }, call) => reportOn(call, run, wait),
  ),
  runTool(
    { name: 'answer_run', description: 'Answer a pending item of the kind "response", and wait for the run to go on.' },
    z.strictObject({ run, id: name.describe("The pending item's id."), answer: json, wait }),
    async ({ run, id, answer, wait }, call) => {
      const receipt = await call.backend.signal(run, 'respond', { id, output: answer });
      if (['accepted', 'sent', 'repeated'].includes(receipt)) return reportOn(call, run, wait);
      throw new PerdureError('conflict', `Run ${run} is not waiting for a response with the id ${id} (${receipt}).`);
    },
  ),
  runTool(
    {
      name: 'cancel_run',
      description: 'Stop a run. What it has already done is not undone.',
      annotations: { idempotentHint: true },
    },
    z.strictObject({ run, wait }),
    async ({ run, wait }, call) => {
      await call.backend.cancel(run);
      const result = await reportOn(call, run, wait);
      return { ...result, isError: false };
    },
  ),
];

export async function toolsFor(backend: View): Promise<McpTool[]> {
  return [...(await backend.agents()).map(agentTool), ...RUN_TOOLS];
}

function agentTool(agent: AgentSummary): McpTool {
  const isTaken = RUN_TOOLS.some(({ definition }) => definition.name === agent.id);
  const definition: Tool = {
    name: wireName(isTaken ? `agent/${agent.id}` : agent.id),
    title: agent.name,
    description: agent.description ?? `Hand a task to the ${agent.flow ? 'flow' : 'agent'} ${agent.name ?? agent.id}.`,
    inputSchema: withProperty(START_SCHEMA, 'input', agent.input ?? TEXT),
    outputSchema: agent.output ? withProperty(REPORT_SCHEMA, 'output', agent.output) : REPORT_SCHEMA,
  };
  return {
    definition,
    starts: true,
    call: (given, call) => start(agent, parse('The call', startArguments, given), call),
  };
}

async function start(agent: AgentSummary, given: z.output<typeof startArguments>, call: Call) {
  const { input, session, idempotencyKey: key, wait } = given;
  const { backend, caller, user, idFor } = call;
  const wanted = key === undefined ? call.runId : await idFor(caller.user ?? user, JSON.stringify([agent.id, key]));
  const id = await backend.start(agent.id, { id: wanted, input, session, user });
  const result = await reportOn(call, id, wait, agent.output).catch((error: unknown) => {
    // The caller must learn that the run exists, or it would start another.
    const advice = `Run ${id} has started, and may still be going on. Call get_run for its result.`;
    throw new PerdureError('conflict', `${call.explain(error).error.message} ${advice}`);
  });
  // A caller with a key can come back for the run. Any other caller would never learn of it.
  if (call.cancelled?.aborted && key === undefined) await backend.cancel(id);
  return result;
}

/** Sets the schema of one property. The references within that schema are rewritten to start from its new place. */
function withProperty(outer: Tool['inputSchema'], property: string, schema: JsonObject): Tool['inputSchema'] {
  const moved = JSON.parse(JSON.stringify({ ...schema, $id: undefined }), (key, value: unknown) =>
    key === '$ref' && typeof value === 'string' ? value.replace(/^#(?=\/|$)/, `#/properties/${property}`) : value,
  ) as JsonObject;
  return { ...outer, properties: { ...outer.properties, [property]: moved } };
}
