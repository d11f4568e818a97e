/** The things that the plan lets go wrong, at the bank or the provider, with no fault in any machine. */
export class Mishaps {
  /** Off while the release runs, since it repeats an effect after some of them. */
  enabled = false;
  /** The names of the things that have met theirs. */
  happened = new Set();
  #planned = new Map();

  plan(things) {
    for (const { name, mishap } of things) this.#planned.set(name, mishap);
  }

  /** Whether this mishap is to happen to the thing now. It does so once. */
  take(name, mishap) {
    const isDue = this.enabled && this.#planned.get(name) === mishap && !this.happened.has(name);
    if (isDue) this.happened.add(name);
    return isDue;
  }
}
