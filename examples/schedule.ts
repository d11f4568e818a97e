// Runs an agent every weekday morning. Run it with OPENAI_API_KEY set: node examples/schedule.ts
import { agent, startWorker } from 'perdure';

const digest = agent({ id: 'digest', instructions: 'Write a short digest.', addDate: true });
const { client } = await startWorker({ agents: [digest] });

const schedule = await client.schedules.create(digest, {
  id: 'morning-digest',
  cron: '0 9 * * MON-FRI',
  timeZone: 'Europe/Paris',
  input: 'What is due today?',
});
const run = await client.get(await client.schedules.trigger(schedule.id));
console.log((await run.result()).output);

await client.schedules.delete(schedule.id);
await client.close();
