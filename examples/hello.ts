// The smallest agent. Run it with OPENAI_API_KEY set: node examples/hello.ts
import { agent } from 'perdure';

const poet = agent('You answer in one short line of verse.');
console.log((await poet.run('What is a workflow?')).output);

for await (const text of poet.stream('And an activity?').textStream) process.stdout.write(text);

const chat = poet.chat();
await chat.send('My order number is 7.');
console.log(`\n${(await chat.send('Which order is mine?')).output}`);
