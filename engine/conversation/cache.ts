import { LRUCache } from 'lru-cache';
import { type Conversation, emptyConversation, extend } from '../../core/conversation/fold.ts';
import { lengthOf } from '../../core/conversation/size.ts';
import { type EventData, FORMAT, type StampedEvent } from '../../core/events.ts';
import { upgradeEvent } from '../../core/upgrade.ts';
import type { RunRow } from '../../store/database.ts';
import type { Link } from '../../store/log/events.ts';
import type { Store } from '../../store/index.ts';

type Known = { head: string | null; conversation: Conversation };
/** A snapshot of format 1 has no `v`. */
type Snapshot = Known & { v?: number };

/** The most events that `note` keeps for a conversation. With more, the next fold reads them from the store. */
const MAX_AHEAD = 100;

/** Identifies a conversation. The runs of a session share it, unless they see different windows of its history. */
export function conversationKey(run: RunRow): string {
  return `${run.scope} ${run.parent ? run.id : (run.since ?? '')}`;
}

/** Folds conversations from the log, reading only the events that it has not seen. */
export class Conversations {
  readonly #store: Store;
  readonly #cache = new LRUCache<string, Known & { ahead?: Link[] }>({
    max: 5000,
    maxSize: 128 * 1024 * 1024,
    sizeCalculation: ({ conversation }) => lengthOf(conversation),
    // The expiry is also how a deleted session leaves every worker's memory.
    ttl: 60_000,
    ttlAutopurge: true,
  });

  constructor(store: Store) {
    this.#store = store;
  }

  /** The conversation up to the event `head`, and on through events that are not in the log yet. */
  async at(run: RunRow, head: string | null, unstored: StampedEvent[] = []): Promise<Conversation> {
    const conversation = head ? await this.#load(run, head) : emptyConversation();
    if (unstored.length === 0) return conversation;
    const events = unstored.map((event) => ({ ...upgradeEvent(structuredClone(event)), id: '' }));
    await this.#store.blobs.resolve(run.scope, events, 'all');
    return extend(conversation, events as (EventData & { id: string })[]);
  }

  /** Keeps events that this worker has just stored, so that the next fold need not read them back. */
  note(run: RunRow, stored: Link[]): void {
    const known = this.#cache.peek(conversationKey(run));
    const ahead = known?.ahead ?? [];
    if (!known || stored[0]?.parent !== (ahead.at(-1)?.id ?? known.head) || ahead.length > MAX_AHEAD) return;
    known.ahead = [...ahead, ...stored.map(({ id, parent, event }) => ({ id, parent, event }))];
  }

  forget(run: RunRow): void {
    this.#cache.delete(conversationKey(run));
  }

  /** Saves the fold, so that a worker with nothing cached need not read all the events before `head`. */
  snapshot(run: RunRow, head: string | null, conversation: Conversation): Promise<void> {
    return this.#store.snapshots.put(run.scope, conversationKey(run), {
      v: FORMAT,
      head,
      conversation,
    } satisfies Snapshot);
  }

  async #load(run: RunRow, head: string): Promise<Conversation> {
    const key = conversationKey(run);
    const cached = this.#cache.get(key);
    const known = cached ?? upgraded(await this.#store.snapshots.get<Snapshot>(key));
    if (known?.head === head) return known.conversation;
    const { log } = this.#store;
    const pages =
      cached?.ahead?.at(-1)?.id === head
        ? log.pages(
            run.scope,
            cached.ahead.map(({ event, ...ids }) => ({ ...upgradeEvent(structuredClone(event)), ...ids })),
          )
        : log.chain(run.scope, head, { since: run.since, known: known?.head });

    let conversation: Conversation | undefined;
    for await (const events of pages) {
      // After a reset or a `clear`, the events do not follow on from the cached fold, so it starts again.
      conversation ??= known && events[0]?.parent === known.head ? known.conversation : emptyConversation();
      conversation = extend(conversation, events as (EventData & { id: string })[]);
    }
    conversation ??= emptyConversation();
    this.#cache.set(key, { head, conversation });
    return conversation;
  }
}

/** A snapshot from a newer release is ignored. The log has everything that it was made from. */
function upgraded(snapshot: Snapshot | undefined): Known | undefined {
  if (!snapshot || (snapshot.v ?? 1) > FORMAT) return undefined;
  return { head: snapshot.head, conversation: { ...emptyConversation(), ...snapshot.conversation } };
}
