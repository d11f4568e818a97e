// One Temporal server for each test process, and workers on it.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { familyOf } from '../../agents/agent.ts';
import { joinEmbedded } from '../../engine/embedded/index.ts';
import { startWorker } from '../../workers/worker.ts';
import { WORKER_OPTIONS } from './tuning.ts';

const scratch = mkdtempSync(join(tmpdir(), 'perdure-test-'));
process.once('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
const cleanups = [];
const agents = new Map();
let server;
let shared;

export const unique = (prefix = 'id') => `${prefix}-${crypto.randomUUID().slice(0, 8)}`;
export const newKey = () => randomBytes(32).toString('base64');
export const pluck = (items, key) => items.map((item) => item[key]);
export const tempFolder = () => mkdtempSync(join(scratch, 'dir-'));
export const temporalServer = () => (server ??= joinEmbedded(join(scratch, 'server')));

/** Runs when the current test has ended, last in first out. */
export function afterTest(cleanup) {
  cleanups.push(cleanup);
}

/** A config with a task queue, a store and a root folder of its own, on the suite's server. */
export async function project(config = {}) {
  const { address, uiUrl } = await temporalServer();
  const root = config.root ?? tempFolder();
  return { temporal: { address, uiUrl }, taskQueue: unique('queue'), root, store: join(root, 'store.db'), ...config };
}

/** The client of a worker that all tests share, which now runs these agents too. Don't close it. */
export async function serve(...added) {
  for (const [id, agent] of familyOf(added)) agents.set(id, agent);
  const catalog = { find: async (id) => agents.get(id), list: async () => [...agents.values()] };
  shared ??= project().then((config) => startWorker(config, { ...WORKER_OPTIONS, catalog }));
  return (await shared).client;
}

/** A worker in this process for a config from `project()`. It stops with the test. */
export async function worker(config) {
  const running = await startWorker(config, WORKER_OPTIONS);
  afterTest(() => running.stop());
  return running;
}

/** A worker in a process of its own, with the agents that `module` exports by default as a config. */
export async function workerProcess(module, { temporal, taskQueue, root, store }, env = {}, later = afterTest) {
  const args = [
    join(import.meta.dirname, 'worker-process.ts'),
    module,
    JSON.stringify({ temporal, taskQueue, root, store }),
  ];
  const child = spawn(process.execPath, args, {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  const exited = once(child, 'exit');
  const handle = { child, output: '', kill: (signal = 'SIGKILL') => (child.kill(signal), exited) };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (handle.output += text));
  later(() => handle.kill());
  await Promise.race([once(child, 'message'), exited.then(() => Promise.reject(new Error(handle.output)))]);
  return handle;
}

/** Resolves with the first truthy value of `condition`. */
export async function until(condition, timeout = 45_000) {
  for (const began = Date.now(); Date.now() - began < timeout;) {
    const value = await condition();
    if (value) return value;
    // A long wait asks less often, which leaves the cores to other tests.
    await sleep(Math.min(15 + (Date.now() - began) / 50, 100));
  }
  throw new Error(`Never came true: ${condition}`);
}

export const eventsOf = (run, options = {}) => Array.fromAsync(run.events({ deltas: false, ...options }));

/** Waits until the run waits for at least `count` things, and returns them. */
export function pendingOf(run, count = 1) {
  return until(async () => {
    const { pending, state, failure } = await run.status();
    if (failure || state === 'completed') throw new Error(`The run is ${state}. ${failure?.message ?? ''}`);
    return pending.length >= count && pending;
  });
}

/** Runs every cleanup, even after one has failed. One that was left would fail a test of another file. */
export async function endTest() {
  const errors = [];
  while (cleanups.length > 0) {
    for (const cleanup of cleanups.splice(0).reverse()) {
      try {
        await cleanup();
      } catch (error) {
        errors.push(error);
      }
    }
  }
  if (errors.length > 0) throw errors[0];
}

export async function endSuite() {
  await endTest();
  await (await shared)?.stop();
  await (await server)?.leave();
}
