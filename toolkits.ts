export { duckDuckGo, google, type SearchEngine, type SearchResult, tavily } from './activities/toolkits/engines.ts';
export { mcp, type McpOptions } from './activities/toolkits/mcp.ts';
export { runMemory } from './activities/toolkits/memory.ts';
export { useMocks } from './activities/toolkits/mocks.ts';
export { type Page, pageReader, type PageReaderOptions } from './activities/toolkits/pages.ts';
export { reasoning } from './activities/toolkits/reasoning.ts';
export { webSearch, type WebSearchOptions } from './activities/toolkits/search.ts';
export { type Email, sendgrid, type SendGridOptions } from './activities/toolkits/sendgrid.ts';
export { type Charge, type Refund, stripe, type StripeOptions } from './activities/toolkits/stripe.ts';
