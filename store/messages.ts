// The messages that were sent with an id. Temporal drops a repeated signal only within one execution, so the store
// remembers which execution each was meant for.
import { PerdureError } from '../agents/errors.ts';
import { digest } from '../util/hash.ts';
import type { Sql } from './database.ts';
import { lockRun } from './lock.ts';
import type { Tables } from './tables.ts';
import { checksumOf } from './unchecked.ts';

export type MessageRow = Tables['messages'];

/**
 * Records a message that is about to be sent. Returns its row, and whether it had been recorded before. Of a
 * message that `isGuarded`, only a checksum is kept.
 */
export function noteMessage(sql: Sql, runId: string, name: string, text: string, isGuarded = false) {
  const id = digest(JSON.stringify([runId, name]));
  return sql.write(async (tx): Promise<MessageRow & { isRepeat: boolean }> => {
    const { run, root } = await lockRun(sql, tx, runId);
    const known = await tx.selectFrom('messages').selectAll().where('id', '=', id).executeTakeFirst();
    if (known) {
      if ([digest(text), checksumOf(text)].includes(sql.codec.decode(known.data))) return { ...known, isRepeat: true };
      throw new PerdureError('conflict', `Run ${runId} has been sent another message with the id "${name}".`);
    }
    const row = {
      id,
      root: root.id,
      seq: root.seq,
      execution: run.writer,
      data: sql.codec.encode(isGuarded ? checksumOf(text) : digest(text)),
    };
    await tx.insertInto('messages').values(row).execute();
    return { ...row, isRepeat: false };
  });
}

/**
 * Points a message at a new execution, after the execution `from` closed without receiving it. Returns the execution
 * that is now recorded, which differs from `to` if another sender redirected the message first.
 */
export function redirectMessage(sql: Sql, id: string, from: string, to: string): Promise<string | undefined> {
  return sql.write(async (tx) => {
    await tx
      .updateTable('messages')
      .set({ execution: to })
      .where('id', '=', id)
      .where('execution', '=', from)
      .execute();
    return (await tx.selectFrom('messages').select('execution').where('id', '=', id).executeTakeFirst())?.execution;
  });
}
