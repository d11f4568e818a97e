// The transport to an MCP server that runs as a child process.
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { StdioServer } from './server.ts';

/**
 * A small script that starts the server and kills the server's process group when the worker exits. It notices the
 * exit, even after kill -9, because its standard input closes. Many servers would otherwise keep running.
 */
const SUPERVISOR = `
const [command, ...args] = process.argv.slice(1);
const server = require('node:child_process').spawn(command, args, { stdio: ['pipe', 1, 2], detached: true });
const kill = (signal) => { try { process.kill(-server.pid, signal); } catch {} };
const leave = () => { kill('SIGKILL'); process.exit(); };
const stop = () => { kill('SIGTERM'); setTimeout(leave, 1000); };
server.on('exit', leave).on('error', (error) => { console.error(error.message); leave(); });
process.stdin.on('end', stop).pipe(server.stdin).on('error', stop);
// Ignore these signals: the worker gets them too, and needs the server until its calls have finished.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
`;

/** A child gets `env` and the SDK's few harmless variables, such as PATH, and none of the worker's keys. */
export function stdioTransport(server: StdioServer, onStderr: (text: string) => void) {
  const { command, args = [], cwd } = server;
  const env = Object.fromEntries(
    Object.entries(server.env ?? {}).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
  const program =
    process.platform === 'win32'
      ? { command, args }
      : { command: process.execPath, args: ['-e', SUPERVISOR, '--', command, ...args] };
  const transport = new StdioClientTransport({ ...program, env, cwd, stderr: 'pipe' });
  transport.stderr?.on('data', (chunk) => onStderr(String(chunk)));
  return transport;
}
