// The supervisor: a detached process that runs a project's Temporal server while any other process (a member) needs it.
// Each member keeps a socket to the supervisor open. The operating system closes that socket however the member ends.
import { rmSync, truncateSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../util/errors.ts';
import { tryLock } from '../../util/file-lock.ts';
import { keepScrubbed } from './erased.ts';
import { ANY_PORTS, choosePorts, listen, USUAL_PORTS } from './ports.ts';
import { filesIn, readInfo, type Report, writeInfo } from './protocol.ts';
import { type Server, startServer } from './server.ts';
import type { Ports } from './settings.ts';

const [dir, binary] = process.argv.slice(2) as [string, string];
const files = filesIn(dir);
if (!tryLock(files.lock)) process.exit(0);

const members = new Set<Socket>();
let report: Report | undefined;
let server: Server | undefined;
let closing = false;
let stopScrubbed = (kill: () => Promise<unknown>): Promise<unknown> => kill();

const previousPorts = readInfo(files.info)?.serverPorts;
if (!previousPorts) truncateSync(files.log);

const listener = createServer({ allowHalfOpen: true }, addMember);
const info = { pid: process.pid, port: await listen(listener) };
writeInfo(files.info, { ...info, serverPorts: previousPorts });

// The process that spawned this one keeps stdin open until it has joined. If it dies first, no member may ever connect.
process.stdin.on('close', closeIfUnused).resume();

try {
  const ports = await firstStart();
  writeInfo(files.info, { ...info, serverPorts: ports });
  if (!closing) stopScrubbed = keepScrubbed(dir);
  await restartForever(ports);
} catch (error) {
  announce({ error: messageOf(error) });
}

function addMember(member: Socket): void {
  const remove = () => {
    members.delete(member);
    closeIfUnused();
    // The last member's socket stays open until the supervisor exits, so that its `leave()` waits for the server to
    // stop.
    if (!closing) member.end();
  };
  members.add(member.on('end', remove).on('error', remove).resume());
  if (report) member.write(`${JSON.stringify(report)}\n`);
}

function announce(latest: Report): void {
  report = latest;
  for (const member of members) member.write(`${JSON.stringify(report)}\n`);
}

async function firstStart(): Promise<Ports> {
  // The server of a killed supervisor needs a moment to let go of its ports.
  const ports = await (previousPorts ? choosePorts(previousPorts, 2000) : choosePorts(USUAL_PORTS));
  // Another project may have taken the same ports since they were found free.
  return serve(ports).catch(async () => serve(await choosePorts(ANY_PORTS)));
}

async function restartForever(ports: Ports): Promise<never> {
  for (;;) {
    await server?.exited;
    report = undefined;
    await serve(ports).catch((error: Error) => {
      announce({ error: error.message });
      return sleep(1000);
    });
  }
}

async function serve(ports: Ports): Promise<Ports> {
  if (closing) throw new Error('it is shutting down');
  server = startServer(binary, files.database, ports);
  await server.ready;
  announce({ pid: server.pid, ports });
  return ports;
}

function closeIfUnused(): void {
  if (members.size > 0 || closing) return;
  closing = true;
  listener.close();
  rmSync(files.info, { force: true });
  void stopScrubbed(async () => server?.kill()).then(() => process.exit(0));
}
