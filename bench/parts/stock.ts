// What a new user gets: Perdure on its embedded server, and the peers on `temporal server start-dev` as it comes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { median, ms, repeat, table, until } from '../rig.ts';
import { measure } from '../load.ts';

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export default async function stock(rig) {
  const port = await freePort();
  const flags = [
    `--port=${port}`,
    '--headless',
    `--db-filename=${join(rig.folder, 'stock.db')}`,
    '--dynamic-config-value=frontend.enableServerVersionCheck=false',
  ];
  const server = spawn('temporal', ['server', 'start-dev', ...flags], { stdio: 'ignore' });
  rig.onClose(() => server.kill('SIGKILL'));
  const temporal = { address: `127.0.0.1:${port}` };
  await until(() => rig.client(rig.place(temporal)).catch(() => {}), 500);

  const engines = {
    'Perdure, embedded': await rig.engine('perdure'),
    'Perdure, stock': await rig.engine('perdure', { config: rig.place(temporal) }),
    'openai-agents, stock': await rig.engine('openai-agents', { config: rig.place(temporal) }),
    'ai-sdk, stock': await rig.engine('ai-sdk', { config: rig.place(temporal) }),
  };
  const all = Object.values(engines);
  const [, ...rounds] = await repeat(4, () =>
    repeat(all.length, (index) => measure(all[index], { steps: 20, size: 2000, count: 1 })),
  );
  const rows = Object.keys(engines).map((label, index) => [
    label,
    ms(1000 / median(rounds.map((round) => round[index].rate))),
  ]);
  table('One run of 20 steps, median of 3 rounds', ['Engine and server', 'A step'], rows);
}
