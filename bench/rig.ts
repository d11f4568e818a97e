// The processes of one part of the benchmark, and how its figures are reported.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { joinEmbedded } from '../dist/engine/embedded/index.js';
import { connect } from '../dist/entry/client.js';

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];
export const median = (values) => percentile(values, 0.5);
export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(bytes < 1e7 ? 2 : 0)} MB`;
export const ms = (milliseconds) => `${milliseconds.toFixed(milliseconds < 20 ? 1 : 0)} ms`;

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function repeat(count, work) {
  const values = [];
  for (let round = 0; round < count; round++) values.push(await work(round));
  return values;
}

export async function until(condition, every = 10) {
  for (let value; ; await sleep(every)) if ((value = await condition())) return value;
}

export function table(title, header, rows) {
  const line = (cells) => `| ${cells.join(' | ')} |`;
  console.log([`\n### ${title}\n`, line(header), line(header.map(() => '---')), ...rows.map(line)].join('\n'));
}

/** A new embedded server and a loopback model. Everything that is started through it stops with `close`. */
export async function openRig() {
  const folder = mkdtempSync(join(tmpdir(), 'perdure-bench-'));
  const cleanups: (() => unknown)[] = [() => rmSync(folder, { recursive: true, force: true })];
  const server = await joinEmbedded(join(folder, '.perdure'));
  cleanups.push(() => server.leave());

  /** Rejects when a process ends by itself, since a part might wait for its work forever. */
  const { promise: crashed, reject: crash } = Promise.withResolvers();

  async function spawn(file, args = [], env = {}) {
    const child = fork(join(import.meta.dirname, file), args, {
      env: { ...process.env, ...env },
      serialization: 'advanced',
    });
    const exited = once(child, 'exit');
    const kill = () => (child.kill('SIGKILL'), exited);
    cleanups.push(kill);
    const died = exited.then(() => Promise.reject(new Error(`${file} ${args[0]} ended.`)));
    died.catch((error) => child.killed || crash(error));
    const [first] = await Promise.race([once(child, 'message'), died]);
    return { child, first, kill, died };
  }
  const env = { OPENAI_BASE_URL: (await spawn('model.ts')).first, OPENAI_API_KEY: 'sk-bench' };

  /** A task queue and a store of its own, on the embedded server unless another is given. */
  function place(temporal = { address: server.address, embedded: true }) {
    const root = mkdtempSync(join(folder, 'engine-'));
    return {
      root,
      stateFolder: join(folder, '.perdure'),
      store: join(root, 'store.db'),
      taskQueue: crypto.randomUUID(),
      temporal,
    };
  }

  async function engine(name, { config = place(), ...options } = {}) {
    const host = (more) => spawn('engines/host.ts', [name, JSON.stringify({ config, ...options, ...more })], env);
    const bundle = join(config.root, 'bundle.js');
    if (!['perdure', 'flows', 'langgraph'].includes(name)) await (await host({ bundleTo: bundle })).kill();
    const { child, kill, died } = await host({ bundle });
    const asked = [];
    child.on('message', ({ id, value, error }) =>
      error ? asked[id].reject(new Error(error)) : asked[id].resolve(value),
    );
    function call(method, ...args) {
      const id = asked.push(Promise.withResolvers()) - 1;
      child.send({ id, method, args });
      return Promise.race([asked[id].promise, died]);
    }
    return { config, call, kill, pid: child.pid };
  }

  async function client(config = place()) {
    const connected = await connect(config);
    cleanups.push(() => connected.close());
    return connected;
  }

  async function close() {
    while (cleanups.length > 0) await cleanups.pop()();
  }
  return { folder, server, env, place, engine, client, crashed, close, onClose: (cleanup) => cleanups.push(cleanup) };
}

/** Bytes of history in all executions of a run. */
export async function historySize(client, id) {
  const { workflow } = client.backend.engine.temporal;
  let size = 0;
  for (let runId; runId !== '';) {
    const handle = workflow.getHandle(id, runId);
    size += (await handle.describe()).historySize;
    runId =
      (await handle.fetchHistory()).events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId ?? '';
  }
  return size;
}
