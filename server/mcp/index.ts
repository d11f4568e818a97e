// Serves the agents as MCP tools. Each request gets a server of its own, which sees only what the caller may see. No
// state is kept between requests, so any API server can answer any of them.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  createMcpHandler,
  isInitializeRequest,
  ProtocolError,
  ProtocolErrorCode,
  Server,
} from '@modelcontextprotocol/server';
import { z } from 'zod';
import { ignoring, QuotaError } from '../../agents/errors.ts';
import { isObject, type Json } from '../../util/json.ts';
import type { Context } from '../route.ts';
import type { View } from '../tenant.ts';
import { toolsFor } from './tools.ts';

/** `user` is the user that an admin starts runs for. */
type McpContext = Context & { user?: string };
/** Called once a tool call has started its run, or has ended. It gets the error if a quota refused the start. */
type OnStart = (refusal?: QuotaError) => void;

/** How long a tool call's response is held back to learn of a refusal. A later refusal is sent as the tool's error. */
const START_MS = 5000;

const SESSION_HEADER = 'mcp-session-id';
const cancelNotice = z.object({
  method: z.literal('notifications/cancelled'),
  params: z.object({ requestId: z.union([z.string(), z.number()]) }),
});

export async function serveMcp(context: McpContext, message: Json): Promise<Response> {
  const notice = cancelNotice.safeParse(message).data;
  if (notice) await cancelRequest(context, notice.params.requestId);
  const started = Promise.withResolvers<QuotaError | undefined>();
  const handler = createMcpHandler(({ era }) => serverFor(context, era, started.resolve), { maxSubscriptions: 0 });
  const response = await handler.fetch(context.request, { parsedBody: message });
  if (response.status === 200 && isObject(message) && message.method === 'tools/call') {
    const refusal = await Promise.race([started.promise, sleep(START_MS, undefined, { ref: false })]);
    if (refusal) throw refusal;
  }
  if (isInitializeRequest(message)) {
    response.headers.set(SESSION_HEADER, crypto.randomUUID());
    response.headers.set('access-control-expose-headers', SESSION_HEADER);
  }
  return response;
}

/**
 * Before the 2026 protocol, a client has a session id, and numbers its requests within the session. A run's id derives
 * from the two, so a request that arrives twice starts one run, and a cancel notice finds that run.
 */
async function runIdOf({ request, caller, user, idFor }: McpContext, requestId: string | number) {
  const session = request.headers.get(SESSION_HEADER);
  return session ? idFor(caller.user ?? user, JSON.stringify(['mcp request', session, requestId])) : undefined;
}

async function cancelRequest(context: McpContext, requestId: string | number): Promise<void> {
  const id = await runIdOf(context, requestId);
  if (id !== undefined) await context.backend.cancel(id).catch(ignoring('not_found'));
}

function serverFor(context: McpContext, era: 'legacy' | 'modern', onStart: OnStart): Server {
  const server = new Server({ name: 'perdure', version: '1' }, { capabilities: { tools: {} } });
  // The SDK would send an error's own message, which may name the server's addresses and files.
  const listTools = () =>
    toolsFor(context.backend).catch((error: unknown) => {
      throw new ProtocolError(ProtocolErrorCode.InternalError, context.explain(error).error.message);
    });

  const start: View['start'] = (agent, options) => context.backend.start(agent, options).then((id) => (onStart(), id));

  server.setRequestHandler('tools/list', async () => ({ tools: (await listTools()).map((tool) => tool.definition) }));
  server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
    const tool = (await listTools()).find(({ definition }) => definition.name === params.name);
    if (!tool?.starts) onStart();
    if (!tool) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool "${params.name}".`);
    const progressToken = mcpReq._meta?.progressToken;
    let progress = 0;
    async function report(message: string): Promise<void> {
      if (progressToken === undefined) return;
      const update = { progressToken, progress: ++progress, message };
      // This fails only if the client has gone, and the wait for the run then ends by itself.
      await mcpReq.notify({ method: 'notifications/progress', params: update }).catch(() => {});
    }
    try {
      return await tool.call(params.arguments ?? {}, {
        ...context,
        backend: { ...context.backend, start },
        signal: AbortSignal.any([context.signal, mcpReq.signal]),
        report,
        runId: era === 'legacy' ? await runIdOf(context, mcpReq.id) : undefined,
        // In the 2026 protocol, a client cancels a request by closing its connection.
        cancelled: era === 'modern' ? mcpReq.signal : undefined,
      });
    } catch (error) {
      onStart(error instanceof QuotaError ? error : undefined);
      return { isError: true, content: [{ type: 'text', text: context.explain(error).error.message }] };
    }
  });
  return server;
}
