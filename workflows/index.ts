export { agentRun } from './run.ts';
export { toolCall } from './external.ts';
export { loadKnowledge } from './knowledge.ts';
