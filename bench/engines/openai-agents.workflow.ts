import { Agent } from '@openai/agents-core';
import { activityAsTool, TemporalOpenAIRunner } from '@temporalio/openai-agents/workflow';
import { DESCRIPTION, INSTRUCTIONS, MODEL, SCHEMA, toolNamesFor } from '../workload.ts';

export async function read(task) {
  const tools = toolNamesFor(task).map((name) =>
    activityAsTool({ name, description: DESCRIPTION, parameters: SCHEMA }, { startToCloseTimeout: '1m' }),
  );
  const agent = new Agent({ name: 'reader', instructions: INSTRUCTIONS, model: MODEL, tools });
  return (await new TemporalOpenAIRunner().run(agent, JSON.stringify(task), { maxTurns: 10_000 })).finalOutput;
}
