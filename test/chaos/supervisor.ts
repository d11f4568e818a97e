import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Starts a worker again whenever it ends. It may refuse to start in an outage, but once up it must not end by itself. */
export class Supervisor {
  child;
  isUp = false;
  #isWanted = false;
  #supervising;
  #options;

  constructor(options: { file; settings; logFile; onCrash }) {
    this.#options = options;
  }

  start() {
    this.#isWanted = true;
    this.#supervising = this.#supervise();
  }

  async up() {
    for (const deadline = Date.now() + 120_000; !this.isUp; await sleep(20)) {
      if (Date.now() > deadline) throw new Error(`A worker does not start: see ${this.#options.logFile}`);
    }
  }

  /** Returns whether a running worker got it. */
  signal(name) {
    const wasUp = this.isUp;
    if (name === 'SIGKILL') this.isUp = false;
    return this.child?.kill(name) && wasUp;
  }

  pause(milliseconds) {
    const { child } = this;
    setTimeout(() => child.kill('SIGCONT'), milliseconds).unref();
    return this.signal('SIGSTOP');
  }

  stop(signal = 'SIGKILL') {
    this.#isWanted = false;
    this.signal(signal);
    return this.#supervising;
  }

  /** Waits until the worker is awake and has no tool at work on any of these things, or is dead. */
  async settle(names) {
    if (!this.isUp) return;
    const { child } = this;
    const id = crypto.randomUUID();
    const { promise, resolve } = Promise.withResolvers();
    const onMessage = (answer) => answer === id && resolve();
    child.on('message', onMessage).on('exit', resolve);
    child.send({ id, names }, () => {});
    await promise;
    child.off('message', onMessage).off('exit', resolve);
  }

  async #supervise() {
    const { file, settings, logFile, onCrash } = this.#options;
    const log = openSync(logFile, 'a');
    while (this.#isWanted) {
      this.child = spawn(process.execPath, [file, JSON.stringify(settings)], { stdio: ['ignore', log, log, 'ipc'] });
      this.child.setMaxListeners(0).once('message', () => (this.isUp = true));
      const [code, signal] = await once(this.child, 'exit');
      if (this.isUp && (this.#isWanted || code !== 0))
        onCrash(`A worker ended by itself, with ${signal ?? code}: see ${logFile}`);
      this.isUp = false;
    }
  }
}
