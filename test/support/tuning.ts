/**
 * With WORKFLOW_CACHE=0, every workflow task replays its history from the start. It then takes one task at a time:
 * the SDK stalls a local activity whose workflow has no room in the cache.
 */
export const TUNING =
  process.env.WORKFLOW_CACHE === '0' ? { maxCachedWorkflows: 0, maxConcurrentWorkflowTaskExecutions: 1 } : {};
