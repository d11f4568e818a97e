// Flows on the shared worker, and a way to make that worker lose their functions.
import { flow } from 'perdure';
import { Flows } from '../../engine/flow/cache.ts';
import { afterTest, serve, unique } from './engine.ts';

/** `ran` lists the steps made with `step`, in the order in which their code started. `starts` counts runs from the top. */
export async function staged(run, options = {}) {
  const counts = { ran: [], starts: 0 };
  const defined = flow({
    id: unique('flow'),
    ...options,
    run(input, f) {
      counts.starts++;
      const step = (name, work = () => name, more?) =>
        f.step(name, (context) => (counts.ran.push(name), work(context)), more);
      return run(f, step, input);
    },
  });
  const client = await serve(defined);
  const start = (input = {}, more = {}) => client.start(defined, { input, ...more });
  const output = async (input?, more?) => (await (await start(input, more)).result()).output;
  return Object.assign(counts, { flow: defined, client, start, output });
}

/** Until the test ends, the activity of each step with this name stalls before its claim. The list has what lets each go on. */
export function stallBefore(name) {
  const stalled = [];
  const { requestOf } = Flows.prototype;
  Flows.prototype.requestOf = async function (...args) {
    const request = await requestOf.apply(this, args);
    if (request?.name === name) await new Promise((resolve) => stalled.push(resolve));
    return request;
  };
  afterTest(() => {
    Flows.prototype.requestOf = requestOf;
    for (const goOn of stalled) goOn();
  });
  return stalled;
}

/** Until the test ends, each use of a function finds the cache empty if `when` says so, as on another worker. */
export function dropCache(when = () => true) {
  for (const name of ['use', 'requestOf']) {
    const original = Flows.prototype[name];
    Flows.prototype[name] = function (run, ...rest) {
      if (when()) this.forget(run.id);
      return original.call(this, run, ...rest);
    };
    afterTest(() => (Flows.prototype[name] = original));
  }
}
