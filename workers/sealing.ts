// Termination runs no workflow code. So workers look for terminated runs, to end their logs and to cancel what Temporal
// has left running: a flow's subagents, and tools that are the user's own workflows.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '../engine/engine.ts';
import { sealIfClosed } from '../engine/runs/seal.ts';
import { terminatedIds } from '../engine/temporal/listings.ts';

const PERIOD_MS = 15_000;

/** Looks every `period` milliseconds, until the function that it returns is called. */
export function keepSealing(engine: Engine, period = PERIOD_MS): () => void {
  const stopping = new AbortController();
  async function loop(): Promise<void> {
    for (let since = Date.now(); await sleep(period, true, { signal: stopping.signal }).catch(() => false);) {
      const now = Date.now();
      try {
        // The periods overlap, since Temporal's lists lag.
        for (const id of await terminatedIds(engine, since - PERIOD_MS))
          await sealIfClosed(engine.store, engine.temporal, id);
        since = now;
      } catch {
        // Temporal or the store is down. The next round covers this period too.
      }
    }
  }
  void loop();
  return () => stopping.abort();
}
