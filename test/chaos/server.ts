import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** Takes JSON on loopback. It runs in the test's process, so it outlives every worker. */
export async function serveJson(answer) {
  const server = createServer(async (incoming, response) => {
    // A worker may be killed halfway through its request.
    const body = await json(incoming).catch(() => undefined);
    // A paused worker would wake to find an idle connection closed, which is a fault that nobody planned.
    if (body) await answer(body, response.setHeader('connection', 'close'));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
