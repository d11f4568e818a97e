// Temporal, Postgres and three workers, each in a process of its own, and the ways to hurt them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findTemporal } from '../../client/embedded/binary.ts';
import { ANY_PORTS, choosePorts } from '../../client/embedded/ports.ts';
import { startServer } from '../../client/embedded/server.ts';
import { startPostgres } from '../support/postgres.ts';

/** Longer than an activity's heartbeat timeout and a transaction's, so the worker is given up for dead. */
const PAUSE_MS = 11_000;
const OUTAGE_MS = 500;

export async function startCluster(folder, { claims }) {
  const ports = await choosePorts(ANY_PORTS);
  const startTemporal = () => startServer(findTemporal('.'), join(folder, 'temporal.db'), ports);
  let temporal = startTemporal();
  const [postgres] = await Promise.all([startPostgres(), temporal.ready]);
  const config = {
    root: folder,
    temporal: { address: `127.0.0.1:${ports.grpc}` },
    store: await postgres.createDatabase(),
  };

  const crashes = [];
  const workers = [0, 1, 2].map((index) => supervise({ config, claims }, join(folder, `worker-${index}.log`), crashes));
  await Promise.all(workers.map((worker) => worker.up()));
  const trap = join(folder, 'trap');

  /** Each resolves with whether it struck. Workers recover in the background, so faults overlap. */
  const faults = {
    'kill a worker': async (worker) => (await worker.up()).kill('SIGKILL'),
    async 'kill a worker after an effect'(_, isBusy) {
      writeFileSync(trap, '');
      while (existsSync(trap) && isBusy()) await sleep(20);
      return !existsSync(trap) || (rmSync(trap, { force: true }), false);
    },
    async 'pause a worker'(worker) {
      const child = await worker.up();
      setTimeout(() => child.kill('SIGCONT'), PAUSE_MS).unref();
      return child.kill('SIGSTOP');
    },
    async 'kill Temporal'() {
      await temporal.kill();
      await sleep(OUTAGE_MS);
      temporal = startTemporal();
      return temporal.ready.then(() => true);
    },
    async 'crash Postgres'() {
      await postgres.stop();
      await sleep(OUTAGE_MS);
      return postgres.start().then(() => true);
    },
  };

  return {
    config,
    crashes,
    ready: ({ worker }) => workers[worker].up(),
    strike: ({ kind, worker }, isBusy) => faults[kind](workers[worker], isBusy),
    async stop() {
      await Promise.all(workers.map((worker) => worker.stop()));
      await Promise.all([temporal.kill(), postgres.stop()]);
    },
  };
}

/** Starts the worker again whenever it ends. It may refuse to start in an outage, but once up it must not end by itself. */
function supervise(settings, logFile, crashes) {
  const log = openSync(logFile, 'a');
  let child;
  let isUp = false;
  let isWanted = true;
  const supervising = (async () => {
    while (isWanted) {
      const args = [join(import.meta.dirname, 'worker.ts'), JSON.stringify(settings)];
      child = spawn(process.execPath, args, { stdio: ['ignore', log, log, 'ipc'] });
      child.once('message', () => (isUp = true));
      const [code, signal] = await once(child, 'exit');
      if (isUp && signal !== 'SIGKILL')
        crashes.push(`A worker ended by itself, with ${signal ?? code}: see ${logFile}`);
      isUp = false;
    }
  })();
  return {
    async up() {
      for (const deadline = Date.now() + 120_000; !isUp; await sleep(20)) {
        if (Date.now() > deadline) throw new Error(`A worker does not start: see ${logFile}`);
      }
      return child;
    },
    stop() {
      isWanted = false;
      child.kill('SIGKILL');
      return supervising;
    },
  };
}
