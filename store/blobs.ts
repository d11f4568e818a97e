// Large values are stored here as blobs, and events and Temporal's history hold only a small reference (`Ref`) to each.
import { sql } from 'kysely';
import { PerdureError } from '../agents/errors.ts';
import { isRef, preview, type Ref } from '../core/ref.ts';
import { digest } from '../util/hash.ts';
import { isTooDeep, type Json, MAX_DEPTH } from '../util/json.ts';
import { chunks, type Db, type Sql } from './database.ts';
import { ownerOf, tombstonesOf } from './deletion/tombstones.ts';
import { encryptText } from './encryption/keyring.ts';

/**
 * The most bytes of JSON that pass through Temporal as they are. `public` is for values that Temporal's clients read,
 * such as a run's input and output, and `internal` for values that only Perdure reads.
 */
export const INLINE = { public: 32_768, internal: 2048 };
export const MAX_VALUE_BYTES = 32 * 1024 * 1024;

/** Event fields that can be of any size. Above `READER_LIMIT` bytes, readers get a `Ref` in place of the value. */
const BULK_FIELDS = new Set(['input', 'parsed', 'output', 'content', 'value', 'data']);
const READER_LIMIT = 262_144;
/** Saving a blob again updates its time only if it is older than this. */
const FRESH_MS = 600_000;

/** Large values that have been swapped for references, and are yet to be saved. */
export class Stash {
  readonly blobs = new Map<string, string>();
  readonly #digest: typeof digest;

  /** To save the values later, get the stash from `Blobs.stash`, which hashes them the way its store does. */
  constructor(name = digest) {
    this.#digest = name;
  }

  /** Returns the value if it is at most `limit` bytes, and else a reference to it. `what` names the value in errors. */
  keep<T extends Json>(value: T, limit: number, what = 'The value'): T | Ref {
    if (isTooDeep(value)) throw new PerdureError('invalid_input', `${what} is nested more than ${MAX_DEPTH} deep.`);
    const text = JSON.stringify(value);
    const bytes = Buffer.byteLength(text);
    if (bytes > MAX_VALUE_BYTES) {
      throw new PerdureError('invalid_input', `${what} is ${bytes} bytes, and the limit is ${MAX_VALUE_BYTES}.`);
    }
    // A user's value that looks like a reference always becomes a blob, since references inside a blob are never
    // followed.
    if (bytes <= limit && !text.includes('"$blob"')) return value;
    const id = this.#digest(text);
    this.blobs.set(id, text);
    return { $blob: id, bytes, preview: preview(typeof value === 'string' ? value : text, 200) };
  }
}

/** A stash that makes no references. */
export class Inline extends Stash {
  override keep<T extends Json>(value: T): T {
    return value;
  }
}

export class Blobs {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  stash(): Stash {
    return new Stash(this.#sql.codec.digest);
  }

  async save(scope: string, stash: Stash, tx?: Db): Promise<void> {
    if (stash.blobs.size === 0) return;
    if (!tx)
      return this.#sql.write((own) => this.save(scope, stash, own), {
        isQuiet: true,
        isSingle: stash.blobs.size === 1,
      });
    // A step that was under way when its run was deleted must leave nothing behind.
    const tombstones = tombstonesOf(this.#sql, tx, ownerOf(scope));
    const created_at = Date.now();
    // Sorted, or two transactions that save the same values could deadlock.
    for (const id of [...stash.blobs.keys()].sort()) {
      const data = encryptText(this.#sql.codec.keyring, stash.blobs.get(id)!);
      await tx
        .insertInto('blobs')
        .columns(['scope', 'id', 'created_at', 'data'])
        .expression(sql`select ${scope}, ${id}, ${created_at}, ${data} where not exists ${tombstones}`)
        // A blob left by an earlier, failed start is needed again, so renew its time to keep pruning away from it.
        .onConflict((same) =>
          same
            .columns(['scope', 'id'])
            .doUpdateSet({ created_at })
            .where('blobs.created_at', '<', created_at - FRESH_MS),
        )
        .execute();
    }
  }

  /** The value itself, whether it is a reference or not. */
  async load(scope: string, value: Json): Promise<Json> {
    if (!isRef(value)) return value;
    const holder = { value };
    await this.resolve(scope, holder, 'all');
    if (holder.value === value) throw new PerdureError('store_behind', `The store lacks the blob ${value.$blob}.`);
    return holder.value;
  }

  /** Replaces the references inside `holder` with their values. */
  async resolve(scope: string, holder: object, which: 'all' | 'for readers'): Promise<void> {
    const places = [...referencesIn(holder)].filter(
      ({ key, ref }) => which === 'all' || ref.bytes <= READER_LIMIT || !BULK_FIELDS.has(key),
    );
    const values = new Map<string, Json>();
    for (const ids of chunks([...new Set(places.map(({ ref }) => ref.$blob))], 50)) {
      const query = this.#sql.db.selectFrom('blobs').select(['id', 'data']).where('scope', '=', scope);
      for (const { id, data } of await query.where('id', 'in', ids).execute()) {
        values.set(id, this.#sql.codec.decode(data));
      }
    }
    for (const { parent, key, ref } of places) if (values.has(ref.$blob)) parent[key] = values.get(ref.$blob);
  }
}

export function* referencesIn(holder: object): Generator<{ parent: Record<string, unknown>; key: string; ref: Ref }> {
  const parent = holder as Record<string, unknown>;
  for (const [key, value] of Object.entries(parent)) {
    if (isRef(value)) yield { parent, key, ref: value };
    else if (typeof value === 'object' && value !== null) yield* referencesIn(value);
  }
}
