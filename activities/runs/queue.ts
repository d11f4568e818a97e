// The runs of a session take turns.
import { getClient } from '@temporalio/activity';
import type { RunRow } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { sealIfClosed } from './seal.ts';

/** How many places the run is behind the one that holds its session. At 0 it may open. */
export async function runsAhead(store: Store, run: RunRow): Promise<number> {
  if (run.session === null || run.turn === null) return 0;
  for (;;) {
    const current = await store.sessions.current(run.session);
    if (!current || current.turn! >= run.turn) return 0;
    if (!(await sealIfClosed(store, getClient(), current.id, true))) return run.turn - current.turn!;
  }
}
