// Runs a flow's function in bursts. Each burst hands it one result, and lasts until it can go no further. So the
// function does the same, in the same order, whenever it is given the same results in the same order.
import { AsyncLocalStorage } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';
import type { MapOptions } from '../../agents/flow.ts';
import type { Progress } from '../../core/call-types.ts';
import type { Each, Request, Runner } from './api.ts';

/** The function itself, or one item of a `map`. Each numbers its own requests, so items do not depend on each other. */
type Branch = { owner: Coroutine; parent?: Branch; place: string; requests: number; lastBurst: number };

/** A request that the function waits for. `place` is its number, after those of the maps and items around it. */
export type Awaited = Pick<PromiseWithResolvers<unknown>, 'resolve' | 'reject'> & {
  request: Request;
  place: string;
  branch: Branch;
};

const AWAITS_OTHER = 'The flow awaits something other than f. Do that inside f.step(), or use f.sleep().';
const MOST_MAPS_SHOWN = 20;

const branches = new AsyncLocalStorage<Branch>();

export class Coroutine implements Runner {
  /** What the function returned or threw, once it has. */
  outcome: { value: unknown } | { error: unknown } | undefined;
  /** The number of the latest burst. */
  bursts = 0;
  readonly #onRequest: (awaited: Awaited) => void;
  readonly #root: Branch = { owner: this, place: '', requests: 0, lastBurst: 0 };
  readonly #maps = new Set<Progress & { ended?: boolean }>();
  #isRunning = false;
  #waitsFor = 0;
  #interruption: { error: unknown } | undefined;

  constructor(onRequest: (awaited: Awaited) => void) {
    this.#onRequest = onRequest;
  }

  start(run: () => unknown): Promise<void> {
    // Between bursts, only something other than `f` can have woken the function, and a rerun would end differently.
    const end = (outcome: Coroutine['outcome']) =>
      (this.outcome ??= this.#isRunning ? outcome : { error: new TypeError(AWAITS_OTHER) });
    return this.resume(() => {
      branches
        .run(this.#root, async () => run())
        .then(
          (value) => end({ value }),
          (error: unknown) => end({ error }),
        );
    });
  }

  /** Calls `act`, which settles requests, and resolves when the function has done all that follows from that. */
  async resume(act: () => void): Promise<void> {
    // From here on this runs in a microtask, so the tick below comes after all the microtasks that `act` leads to.
    await Promise.resolve();
    this.bursts++;
    this.#isRunning = true;
    const stopWatching = watchPromises();
    act();
    await new Promise((resolve) => process.nextTick(resolve));
    stopWatching();
    this.#isRunning = false;
    if (this.#waitsFor === 0) this.outcome ??= { error: new TypeError(AWAITS_OTHER) };
  }

  /** Rejects all these requests in one burst. The maps under way start no more items, even if an item catches the error. */
  interrupt(all: Awaited[], error: unknown): Promise<void> {
    this.#interruption = { error };
    return this.resume(() => all.forEach(({ reject }) => reject(error)));
  }

  request(request: Request): Promise<unknown> {
    const { branch, place } = this.#next();
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    if (!this.#isRunning) return promise;
    this.#waitsFor++;
    this.#onRequest({ request, place, branch, resolve, reject });
    return promise.finally(() => this.#waitsFor--);
  }

  async map(items: unknown[], each: Each, { concurrency, name }: Required<MapOptions>): Promise<unknown[]> {
    const { branch: parent, place } = this.#next();
    const progress = { place, name, done: 0, total: items.length, ended: false };
    if (parent === this.#root) this.#maps.add(progress);
    const earlier = this.#interruption;
    const results: unknown[] = Array.from({ length: items.length });
    let failure: { error: unknown } | undefined;
    let started = 0;

    const work = async () => {
      while (!failure && started < items.length) {
        const index = started++;
        const branch = { owner: this, parent, place: `${place}.${index + 1}.`, requests: 0, lastBurst: 0 };
        try {
          results[index] = await branches.run(branch, each, items[index], index);
          progress.done++;
        } catch (error) {
          failure ??= { error };
        }
        if (this.#interruption !== earlier) failure = this.#interruption;
      }
    };
    await Promise.all(Array.from({ length: Math.min(concurrency, items.length) }, work));
    progress.ended = true;
    if (failure) throw failure.error;
    return results;
  }

  /** The outermost maps that are under way, or that have ended since `forgetEndedMaps`. */
  get progress(): Progress[] {
    return [...this.#maps].slice(-MOST_MAPS_SHOWN).map(({ ended: _, ...shown }) => shown);
  }

  forgetEndedMaps(): void {
    for (const map of this.#maps) if (map.ended) this.#maps.delete(map);
  }

  /** Whether the code that waited for this request, or the code around that, has asked for anything since that burst. */
  wentOn({ branch }: Pick<Awaited, 'branch'>, burst: number): boolean {
    return branch.lastBurst >= burst || (branch.parent !== undefined && this.wentOn({ branch: branch.parent }, burst));
  }

  #next(): Pick<Awaited, 'branch' | 'place'> {
    const branch = branches.getStore();
    if (branch?.owner !== this)
      throw new TypeError('f cannot be used inside a step. Return a value, and go on from it.');
    // The function cannot catch this, since a rerun might not get here at the same moment.
    if (!this.#isRunning) this.outcome ??= { error: new TypeError(AWAITS_OTHER) };
    branch.lastBurst = this.bursts;
    return { branch, place: `${branch.place}${++branch.requests}` };
  }
}

const watched = { bursts: 0, promises: [] as Promise<unknown>[], stopHook: () => {} };

/**
 * Gives a handler to each promise that is made until the returned function is called. One that rejects before the flow
 * awaits it would be an unhandled rejection, and crash each worker that takes the run.
 *
 * Bursts that overlap share one hook. With a hook each, they would watch each other's handlers, whose number would then
 * double with each burst.
 */
function watchPromises(): () => void {
  if (watched.bursts++ === 0)
    watched.stopHook = promiseHooks.onInit((promise) => watched.promises.push(promise)) as () => void;
  return () => {
    if (--watched.bursts > 0) return;
    watched.stopHook();
    for (const promise of watched.promises.splice(0)) promise.catch(() => {});
  };
}
