// An agent with two tools of the MCP reference server, which it starts as a child process.
import { agent } from 'perdure';
import { mcp } from 'perdure/toolkits';

const demo = mcp({
  name: 'demo',
  command: 'node',
  args: [`${import.meta.dirname}/../node_modules/@modelcontextprotocol/server-everything/dist/index.js`],
  filter: ['echo', 'get-sum'],
});

const calculator = agent({ id: 'calculator', instructions: 'Use your tools for sums.', tools: [demo] });

console.log((await calculator.run('What is 19 + 23?')).output);
