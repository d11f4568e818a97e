import { z } from 'zod';
import { agUiRoutes } from '../chat/ag-ui.ts';
import { aiSdkRoutes } from '../chat/ai-sdk.ts';
import { type Route, route } from '../route.ts';
import { agent, caller } from '../schemas.ts';
import { memoryRoutes } from './memories.ts';
import { runRoutes } from './runs.ts';
import { sessionRoutes } from './sessions.ts';

/** Every route that needs a key. */
export const ROUTES: Route[] = [
  route('GET /me', { name: 'me', summary: 'Who the caller is', responses: { 200: caller } }, (call) => call.caller),
  route('GET /agents', { name: 'listAgents', summary: 'List the agents', responses: { 200: z.array(agent) } }, (call) =>
    call.backend.agents(),
  ),
  ...runRoutes,
  ...sessionRoutes,
  ...memoryRoutes,
  ...aiSdkRoutes,
  ...agUiRoutes,
];
