// All that a client can read with no worker up. The release and today's code both run this file.

/** As plain JSON, without what depends on the server's port or on the clock. */
export async function readAll(client) {
  const runs = {};
  const listed = await client.list({ limit: 100 });
  for (const { id } of listed) runs[id] = await readRun(await client.get(id));
  const sessions = await client.sessions.list();
  const { next: _, ...schedule } = await client.schedules.get('yearly');
  const all = {
    listed: listed.map(({ id }) => id),
    pending: (await client.list({ pending: true })).map(({ id }) => id),
    runs,
    sessions: await Promise.all(sessions.map(({ id }) => client.sessions.get(id))),
    memories: await client.memories.list('ada'),
    passages: await searchAll(client),
    schedule,
  };
  return JSON.parse(JSON.stringify(all));
}

async function readRun(run) {
  const { url: _, ...status } = await run.status();
  const events = await Array.fromAsync(run.events({ deltas: false, follow: false }));
  const replies = events.filter((event) => event.type === 'model_replied' && event.run === run.id);
  const hasEnded = status.failure || status.state === 'completed';
  return {
    status,
    events,
    prompt: replies.length > 0 ? await run.prompt(replies.at(-1).step) : undefined,
    result: hasEnded ? await run.result().catch(({ code, message }) => ({ code, message })) : undefined,
  };
}

const SEARCHES = [
  ['words', 'replacing helmets'],
  ['words', 'bicycle warranty'],
  ['words', 'bicycle', { filter: { team: 'sales' } }],
  ['words', 'bicycle', { filter: { team: 'shop', year: [2026, 2027] } }],
  ['vectors', 'warranty bicycle'],
  ['vectors', 'helmet', { filter: { team: 'sales' } }],
  ['vectors', 'refund bicycle', { mode: 'hybrid', filter: { year: [2025, 2026] } }],
];

/** A score means nothing beyond the order that it gives. */
export async function searchAll(client) {
  const found = await Promise.all(SEARCHES.map((search) => client.knowledge.search(...search)));
  return found.map((passages) => passages.map(({ score: _, ...passage }) => passage));
}
