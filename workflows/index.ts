export { agentRun } from './run.ts';
export { loadKnowledge } from './knowledge.ts';
