import type { Database } from './database.ts';
import { UNSCRUBBED } from './migrations/erasure.ts';

/** Scrubs the store's files of what was overwritten. Only a deletion asks for that by itself. */
export async function scrubOverwritten(database: Database): Promise<void> {
  if (database.kind !== 'sqlite') return;
  const value = crypto.randomUUID();
  await database.write((tx) => {
    const insert = tx.insertInto('meta').values({ key: UNSCRUBBED, value });
    return insert.onConflict((same) => same.column('key').doUpdateSet({ value })).execute();
  });
  await database.scrub();
}
