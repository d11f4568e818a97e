// Counts, logs and the spans of runs are views of the events, taken where each is first stored.
import type { Db, RunRow, Sql } from '../../store/database.ts';
import type { Store } from '../../store/index.ts';
import { lockRun } from '../../store/lock.ts';
import { link, Log, type Writer } from '../../store/log.ts';
import type { Batch } from '../../workflows/contract.ts';
import type { TimedFact } from '../../workflows/events.ts';
import { evolve, type State } from '../../workflows/state.ts';

/** `before` is the run's state up to the event. */
export type Watcher = (event: TimedFact, run: RunRow, before: State) => void;

/** A name that the model made up could hold anything, and there is no end of them. */
export function toolName({ calls }: State, id: string): string {
  const call = calls.find((open) => open.id === id);
  return !call || call.problem ? '(invalid)' : call.name;
}

/** Tells the watchers of each event once, however often its batch is sent and to whichever worker. */
export class WatchedLog extends Log {
  readonly #sql: Sql;
  readonly #watchers: Watcher[];

  constructor({ sql, blobs }: Store, watchers: Watcher[]) {
    super(sql, blobs);
    this.#sql = sql;
    this.#watchers = watchers;
  }

  override async append(writer: Writer, batch: Batch, tx?: Db) {
    const work = async (own: Db) => {
      const { run: before } = await lockRun(this.#sql, own, writer.run);
      return { before, appended: await super.append(writer, batch, own) };
    };
    const { before, appended } = await (tx ? work(tx) : this.#sql.write(work));
    if (appended.run.head === before.head) return appended;

    const known = link(writer.run, batch.after, batch.events).findIndex(({ id }) => id === before.head);
    let state = this.#sql.codec.decode<State>(before.state);
    for (const event of batch.events.slice(known + 1)) {
      for (const watch of this.#watchers) watch(event, appended.run, state);
      state = evolve(state, event);
    }
    return appended;
  }
}
