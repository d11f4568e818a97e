// Takes notifications from the store and runs their handlers. This happens outside Temporal, so no run waits for it.
import { Runtime } from '@temporalio/worker';
import type { Config } from '../../agents/config.ts';
import { HANDLER_MS, type NotificationType } from '../../agents/notifications.ts';
import type { Engine } from '../../engine/engine.ts';
import { safeMessage } from '../../engine/secrets.ts';
import { type Delivery, LEASE_MS, type NotificationRow } from '../../store/notifications/index.ts';
import type { Subscription } from '../../store/notifications/subscription.ts';
import { orAbort } from '../../util/abort.ts';
import { logError } from '../runtime.ts';
import { deliver } from './deliver.ts';

/** How many calls of one handler a worker has under way at once. */
const CONCURRENCY = 50;
/** How often a worker looks for retries, and for notifications that other processes have queued. */
const POLL_MS = 1000;
/** The pause between attempts doubles from a second up to an hour, so this many take about three days. */
const MAX_ATTEMPTS = 84;
const MAX_PAUSE_MS = 3_600_000;
/** How long a stopping worker goes on delivering. */
const GRACE_MS = 5000;
/** A handler's failures are logged at most this often. */
const LOG_MS = 60_000;

/** Delivers until the function that it returns is called. That function first delivers what is due. */
export function keepNotifying(engine: Engine, config: Config, { queue, types }: Subscription): () => Promise<void> {
  const couriers = types.map((type) => new Courier(engine, config, queue, type));
  engine.store.notifications.onQueued = (type) => couriers[types.indexOf(type)]?.wake();
  return async () => {
    await Promise.all(couriers.map((courier) => courier.stop()));
  };
}

/** Delivers one type of notification. Each type has its own, so that a slow handler holds up no other. */
class Courier {
  readonly #engine: Engine;
  readonly #config: Config;
  readonly #queue: string;
  readonly #type: NotificationType;
  readonly #counter;
  /** For each notification whose handler is running, its id and what aborts the call. */
  readonly #running = new Map<string, AbortController>();
  /** Deliveries that have ended, and that the store does not know of yet. */
  readonly #ended: Delivery[] = [];
  readonly #stopped: Promise<void>;
  #woken = Promise.withResolvers<void>();
  #isStopping = false;
  #isInterrupted = false;
  #renewedAt = 0;
  #loggedAt = 0;

  constructor(engine: Engine, config: Config, queue: string, type: NotificationType) {
    [this.#engine, this.#config, this.#queue, this.#type] = [engine, config, queue, type];
    const meter = config.telemetry?.metricsPort ? Runtime.instance().metricMeter : undefined;
    this.#counter = meter?.createCounter('perdure_notifications_total', undefined, 'Calls of handlers, by outcome');
    this.#stopped = this.#loop();
  }

  wake(): void {
    this.#woken.resolve();
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    this.wake();
    const timer = setTimeout(() => this.#interrupt(), GRACE_MS);
    await this.#stopped.finally(() => clearTimeout(timer));
  }

  #interrupt(): void {
    this.#isInterrupted = true;
    for (const call of this.#running.values()) call.abort(new Error('The worker stopped.'));
  }

  async #loop(): Promise<void> {
    for (;;) {
      this.#woken = Promise.withResolvers();
      const isLast = this.#isStopping;
      await this.#round().catch((error: unknown) => this.#log('cannot be read or stored', safeMessage(error)));
      if (isLast && this.#running.size === 0 && (this.#ended.length === 0 || this.#isInterrupted)) return;
      const timer = setTimeout(() => this.wake(), POLL_MS);
      await this.#woken.promise;
      clearTimeout(timer);
    }
  }

  async #round(): Promise<void> {
    const { notifications } = this.#engine.store;
    const ended = this.#ended.length;
    if (ended > 0) await notifications.settle(this.#ended.slice(0, ended));
    this.#ended.splice(0, ended);

    if (this.#running.size > 0 && Date.now() - this.#renewedAt > LEASE_MS / 4) {
      this.#renewedAt = Date.now();
      await notifications.renew([...this.#running.keys()]);
    }

    const free = this.#isInterrupted ? 0 : CONCURRENCY - this.#running.size;
    for (const row of free > 0 ? await notifications.take(this.#queue, this.#type, free) : []) {
      // After an outage of the store, this worker may take a notification whose handler it is still running.
      if (!this.#running.has(row.id)) void this.#attempt(row);
    }
  }

  async #attempt(row: NotificationRow): Promise<void> {
    const call = new AbortController();
    const { signal } = call;
    this.#running.set(row.id, call);
    if (this.#isInterrupted) this.#interrupt();
    const timer = setTimeout(() => call.abort(new Error('The handler did not return within a minute.')), HANDLER_MS);
    try {
      await orAbort(deliver(this.#engine.store, this.#config, row, signal), signal);
      this.#counter?.add(1, { type: this.#type, outcome: 'delivered' });
      this.#ended.push({ row });
    } catch (error) {
      this.#ended.push(this.#failed(row, safeMessage(error)));
    }
    clearTimeout(timer);
    this.#running.delete(row.id);
    this.wake();
  }

  #failed(row: NotificationRow, error: string): Delivery {
    if (this.#isInterrupted) return { row, error, retryAt: Date.now() };
    const isLast = row.attempts >= MAX_ATTEMPTS;
    this.#counter?.add(1, { type: this.#type, outcome: isLast ? 'given_up' : 'failed' });
    this.#log(isLast ? 'failed, and is given up' : 'failed, and will be tried again', error, row);
    // The random part spreads out the notifications that failed together.
    const pause = Math.min(1000 * 2 ** (row.attempts - 1), MAX_PAUSE_MS) * (0.9 + Math.random() / 5);
    return { row, error, retryAt: isLast ? null : Date.now() + Math.round(pause) };
  }

  #log(what: string, error: string, row?: NotificationRow): void {
    if (Date.now() - this.#loggedAt < LOG_MS) return;
    this.#loggedAt = Date.now();
    logError(`The notification ${this.#type} ${what}`, { run: row?.run, attempt: row?.attempts, error });
  }
}
