import { join } from 'node:path';
import { tool } from '@langchain/core/tools';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { DESCRIPTION, INSTRUCTIONS, lookUp, MODEL, SCHEMA, TOOL_NAMES } from '../workload.ts';

export default function start({ config }) {
  const graph = createReactAgent({
    llm: new ChatOpenAI({ model: MODEL, useResponsesApi: true }),
    tools: TOOL_NAMES.map((name) => tool(lookUp, { name, description: DESCRIPTION, schema: SCHEMA })),
    prompt: INSTRUCTIONS,
    checkpointer: SqliteSaver.fromConnString(join(config.root, 'langgraph.db')),
  });
  return {
    async run(task) {
      const options = { recursionLimit: 10_000, configurable: { thread_id: crypto.randomUUID() } };
      const { messages } = await graph.invoke({ messages: [{ role: 'user', content: JSON.stringify(task) }] }, options);
      return { output: messages.at(-1).text };
    },
  };
}
