import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, jsonSchema, stepCountIs, tool } from 'ai';
import { DESCRIPTION, INSTRUCTIONS, MODEL, SCHEMA, toolNamesFor } from '../workload.ts';

const activities = proxyActivities({ startToCloseTimeout: '1m' });

export async function read(task) {
  const toolFor = (name) =>
    tool({ description: DESCRIPTION, inputSchema: jsonSchema(SCHEMA), execute: (input) => activities[name](input) });
  const { text } = await generateText({
    model: temporalProvider.languageModel(MODEL),
    system: INSTRUCTIONS,
    prompt: JSON.stringify(task),
    tools: Object.fromEntries(toolNamesFor(task).map((name) => [name, toolFor(name)])),
    stopWhen: stepCountIs(10_000),
  });
  return text;
}
