import assert from 'node:assert/strict';
import { promiseHooks } from 'node:v8';
import { Coroutine } from '../../engine/flow/coroutine.ts';

/** How many promises it takes to start this many functions together. */
async function promisesFor(count) {
  let made = 0;
  const stopCounting = promiseHooks.onInit(() => made++);
  const coroutines = Array.from({ length: count }, () => new Coroutine(() => {}));
  await Promise.all(coroutines.map((own) => own.start(() => own.request({ kind: 'step', name: 'read' }))));
  stopCounting();
  return made;
}

describe("flows' functions whose bursts overlap", () => {
  it('cost no more each than one alone', async () => {
    const [alone, together] = [await promisesFor(1), await promisesFor(12)];
    assert.ok(together <= 12 * alone, `${together} promises for 12, and ${alone} for one`);
  });
});
