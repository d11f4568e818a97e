// Remembers what a user says in one conversation, and uses it in the next.
import { agent } from 'perdure';

const assistant = agent({
  id: 'remembering-assistant',
  instructions: 'Help with cooking.',
  userMemory: { delete: true },
});

await assistant.run('I am allergic to peanuts.', { user: 'user-1' });
const { output } = await assistant.run('What could I cook tonight?', { user: 'user-1' });
console.log(output);
