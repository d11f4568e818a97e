// Answers from a folder of documents, and keeps the conversation in a session.
import { join } from 'node:path';
import { agent, knowledge } from 'perdure';

const handbook = knowledge({
  name: 'handbook',
  description: "The shop's rules on returns and warranty.",
  sources: [join(import.meta.dirname, 'docs')],
  embedder: 'openai/text-embedding-3-small',
});

const assistant = agent({
  id: 'docs-assistant',
  instructions: 'Answer questions about the bicycle shop.',
  knowledge: handbook,
  history: 3,
});

const chat = assistant.chat();
for (const question of ['How long is the warranty on a frame?', 'And how do I make a claim?']) {
  const { output, sources = [] } = await chat.send(question);
  console.log(`${output}\nSources: ${sources.map(({ title }) => title).join(', ')}`);
}
