import { agent, defineConfig, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';

const keep = tool({ name: 'keep', run: (_, { memory }) => memory.add('worker', process.pid) });
const recall = tool({ name: 'recall', waitFor: ['go'], run: (_, { memory }) => memory.get('worker') });
const model = scriptedModel([{ calls: [{ name: 'keep' }] }, { calls: [{ name: 'recall' }] }, 'Done.']);

export default defineConfig({ agents: [agent({ id: 'keeper', model, tools: [keep, recall] })] });
