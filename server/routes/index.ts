import { z } from 'zod';
import { agUiRoutes } from '../chat/ag-ui.ts';
import { aiSdkRoutes } from '../chat/ai-sdk.ts';
import { type Route, route } from '../route.ts';
import { agent, caller } from '../schemas.ts';
import { evalRoutes } from './evals.ts';
import { mcpRoutes } from './mcp.ts';
import { memoryRoutes } from './memories.ts';
import { quotaRoutes } from './quotas.ts';
import { requestRoutes } from './requests.ts';
import { runRoutes } from './runs.ts';
import { sessionRoutes } from './sessions.ts';
import { statsRoutes } from './stats.ts';
import { userRoutes } from './users.ts';

const agents = z.array(agent);

/** Every route that needs a key. */
export const ROUTES: Route[] = [
  route('GET /me', { name: 'me', summary: 'Who the caller is', responses: { 200: caller } }, (call) => call.caller),
  route('GET /agents', { name: 'listAgents', summary: 'List the agents', responses: { 200: agents } }, (call) =>
    call.backend.agents(),
  ),
  ...runRoutes,
  ...requestRoutes,
  ...sessionRoutes,
  ...memoryRoutes,
  ...userRoutes,
  ...quotaRoutes,
  ...evalRoutes,
  ...statsRoutes,
  ...aiSdkRoutes,
  ...agUiRoutes,
  ...mcpRoutes,
];
