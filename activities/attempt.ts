// One attempt of a long activity: its heartbeats, the working time that they report, and how it learns of a stop.
import { Context } from '@temporalio/activity';
import { sealIfClosed } from '../engine/runs/seal.ts';
import { isObject } from '../util/json.ts';
import type { Batch } from '../workflows/contract.ts';
import type { RunContext, WorkerContext } from './context.ts';
import { Stopped } from './stops.ts';

export const HEARTBEAT_MS = 3000;
/** Once its run is stopping, an activity is abandoned after this long. Only a user's hook that hangs takes longer. */
const STOP_MS = 2000;

/**
 * What a heartbeat holds. Temporal gives the last one to the next attempt. `claimed` means that the tool was started.
 */
export type Heartbeat = { worked?: number; claimed?: boolean };

const attempts = new WeakMap<Context, Attempt>();

export class Attempt {
  claimed: boolean;
  readonly #now: () => number;
  #worked: number;
  /** Unset while the attempt only waits. */
  #since: number | undefined;

  constructor({ clock }: WorkerContext, worked: number, earlier: Heartbeat) {
    this.#now = () => clock.now();
    this.#worked = earlier.worked ?? worked;
    this.#since = clock.now();
    this.claimed = earlier.claimed ?? false;
  }

  static get current(): Attempt {
    return attempts.get(Context.current())!;
  }

  /** The run's working time, with that of this activity. */
  get worked(): number {
    return Math.ceil(this.#worked + (this.#since === undefined ? 0 : this.#now() - this.#since));
  }

  /** Runs `wait` with the working clock stopped. */
  async waiting<T>(wait: () => Promise<T>): Promise<T> {
    [this.#worked, this.#since] = [this.worked, undefined];
    try {
      return await wait();
    } finally {
      this.#since = this.#now();
    }
  }
}

export async function attempt<T>(
  worker: WorkerContext,
  time: Batch['time'],
  work: (own: Attempt) => Promise<T>,
): Promise<T> {
  const context = Context.current();
  const { isLocal, workflowExecution } = context.info;
  const earlier: unknown = context.info.heartbeatDetails;
  const own = new Attempt(worker, time?.worked ?? 0, isObject(earlier) ? earlier : {});
  attempts.set(context, own);

  let timer: NodeJS.Timeout | undefined;
  function beatLater(): void {
    const left = (time?.limit ?? Infinity) - own.worked;
    // A heartbeat is timed for the moment that the time limit is reached, so that the run stops promptly.
    const delay = left > 0 && left < HEARTBEAT_MS + 1000 ? Math.max(left + 10, 100) : HEARTBEAT_MS;
    timer = setTimeout(() => {
      context.heartbeat({ worked: own.worked, claimed: own.claimed } satisfies Heartbeat);
      beatLater();
    }, delay);
  }
  if (!isLocal) beatLater();

  const hung = Promise.withResolvers<never>();
  let cancel: (() => void) | undefined;
  const unwatch = worker.stops.watch(workflowExecution!.workflowId, () => {
    cancel ??= worker.clock.after(STOP_MS, () => hung.reject(new Stopped()));
  });
  try {
    return await Promise.race([work(own), hung.promise]);
  } finally {
    clearTimeout(timer);
    unwatch();
    cancel?.();
  }
}

/**
 * Runs `work` with a signal that aborts when the run is stopping. Temporal also cancels an activity for a worker's
 * shutdown or a missed heartbeat, and those do not abort it.
 */
export async function untilStopped<T>({ worker, run }: RunContext, work: (signal: AbortSignal) => Promise<T>) {
  const context = Context.current();
  const controller = new AbortController();
  const stop = () => controller.abort(new Stopped());

  async function onCancel() {
    const details = context.cancellationDetails;
    if (details?.cancelRequested) return stop();
    if (!details?.notFound) return;
    // The activity's client shares the signal that has just aborted, so the check needs another.
    const { client } = context;
    const check = () => sealIfClosed(worker.store, client, run.id);
    if (await client.withAbortSignal(controller.signal, check).catch(() => false)) stop();
  }
  const listener = () => void onCancel();

  if (run.stopping) stop();
  const unwatch = worker.stops.watch(run.id, stop);
  if (context.cancellationSignal.aborted) listener();
  context.cancellationSignal.addEventListener('abort', listener);
  try {
    return await work(controller.signal);
  } finally {
    unwatch();
    context.cancellationSignal.removeEventListener('abort', listener);
  }
}
