// What other integrations may use. The public names are in `entry/toolkits.ts`.
export { mcpToolName } from './mcp/toolkit.ts';
export { pageReader } from './pages.ts';
export { reasoning } from './reasoning.ts';
export { webSearch } from './search.ts';
